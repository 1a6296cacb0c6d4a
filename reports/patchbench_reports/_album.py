"""The images of a page. Each is stored once, however many panels show it."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

import numpy as np
from markupsafe import Markup

from patchbench.arrays import Pixels
from patchbench.errors import PluginError
from patchbench.results import encoded_image

_LONGEST_SIDE = 256


@dataclass(frozen=True)
class Print:
    """`name` is the id of its ``<image>``, or empty if the page had no room for it."""

    name: str
    height: int
    width: int


class Album:
    def __init__(self) -> None:
        self.size, self.limit = 0, inf
        self._elements: list[str] = []
        self._prints: dict[object, Print] = {}

    def add(self, image: int | Pixels, samples: Sequence[Pixels]) -> Print:
        if isinstance(image, np.ndarray):
            key: object = (image.shape, image.dtype, image.tobytes())
        elif 0 <= image < len(samples):
            key = (id(samples), int(image))
        else:
            raise PluginError(f"A panel shows sample {image}, but there are {len(samples):,} images here.")
        if key not in self._prints:
            pixels = image if isinstance(image, np.ndarray) else samples[image]
            height, width = pixels.shape[:2]
            if self.size > self.limit:
                return Print("", height, width)
            name = f"i{len(self._elements)}"
            self._elements.append(
                f'<image id="{name}" width="{width}" height="{height}" preserveAspectRatio="none" '
                f'href="{_address(pixels)}"/>'
            )
            self.size += len(self._elements[-1])
            self._prints[key] = Print(name, height, width)
        return self._prints[key]

    def definitions(self) -> Markup:
        return Markup(f"<defs>{''.join(self._elements)}</defs>")


def _address(pixels: Pixels) -> str:
    content = encoded_image(pixels, quality=75, longest=_LONGEST_SIDE)
    return f"data:image/{'png' if content.startswith(b'PNG', 1) else 'jpeg'};base64,{b64encode(content).decode()}"
