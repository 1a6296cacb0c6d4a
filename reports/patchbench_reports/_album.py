"""The images of a page. Each is stored once, however many panels show it."""

import io
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

import numpy as np
from markupsafe import Markup
from PIL import Image

from patchbench.arrays import Pixels
from patchbench.errors import PluginError

_LONGEST_SIDE = 256
_LOSSLESS_PIXELS = 40 * 40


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
    if pixels.dtype != np.uint8:
        white = np.iinfo(np.uint16).max if pixels.dtype == np.uint16 else 1
        pixels = np.rint(np.clip(np.nan_to_num(pixels / white), 0, 1) * 255).astype(np.uint8)
    image, content = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    kind = "png" if image.width * image.height <= _LOSSLESS_PIXELS or image.mode == "RGBA" else "jpeg"
    image.save(content, kind, quality=75, optimize=kind == "jpeg")
    return f"data:image/{kind};base64,{b64encode(content.getvalue()).decode()}"
