"""Edges and colours in the form that changes least between cameras."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat

import patchbench
from patchbench.arrays import Floats
from patchbench_plugins.similarities.oriented import oriented_channels

_SURROUND = 2.0
"""The σ, in cells, over which contrast is measured."""
_FAINT = 0.02
"""The gradient, per pixel, below which a surround counts as flat and is not amplified."""


def log_colours(image: Floats, balance: float) -> tuple[Floats, Floats]:
    """Two opponent colours and the lightness, from RGB in [0, 1].

    In logarithms a camera's gains are offsets, and a share `balance` of the image's median is taken off as an
    estimate of them. Colours are compressed, so that two greys can differ by nearly as much as two reds.
    """
    red, green, blue = np.moveaxis(np.log(image + np.float32(0.1)), -1, 0)
    planes = np.stack([red - green, (red + green) / 2 - blue, (red + green + blue) / 3 + 0.6])
    planes -= np.float32(balance) * np.median(planes[:, ::2, ::2], axis=(1, 2), keepdims=True)
    opponents = planes[:2] / np.sqrt(np.hypot(*planes[:2]) + np.float32(0.05))
    return np.moveaxis(opponents, 0, -1), planes[2, ..., None]


@patchbench.similarity(colour=True)
@dataclass(frozen=True)
class EdgeColour:
    """Eight narrow orientations, divided by the contrast around them, with opponent colours and lightness.

    `colour` and `lightness` weigh those against the edges. `balance` is how much of each image's own cast is removed.
    """

    sigma: float = 0.7
    colour: NonNegativeFloat = 1.5
    lightness: NonNegativeFloat = 0.3
    balance: Annotated[float, Field(ge=0, le=1)] = 0.5
    stride: int = 2

    def encode(self, image: Floats) -> Floats:
        from patchbench_plugins.similarities._filters import blurred, shrunk

        wide = oriented_channels((image[..., 0] + image[..., 1] + image[..., 2]) / 3, self.sigma)
        length = np.hypot(wide[..., 0] + wide[..., 4], wide[..., 2] + wide[..., 6])[..., None]
        # What exceeds cos 45° of the gradient's length: each direction then reaches only to its neighbours.
        cut = np.float32(np.sqrt(0.5))
        narrow = shrunk(np.maximum(wide - cut * length, 0), self.stride) / (1 - cut)
        contrast = np.atleast_3d(blurred(shrunk(length, self.stride), _SURROUND))
        opponents, lightness = log_colours(shrunk(image, self.stride), self.balance)
        edges = np.sqrt(narrow / (contrast + _FAINT))
        return np.dstack([edges, self.colour * opponents, self.lightness * lightness])
