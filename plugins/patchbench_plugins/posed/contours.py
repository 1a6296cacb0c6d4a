"""The similarity ``contours``."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

import patchbench
from patchbench.arrays import Floats
from patchbench_plugins.posed.whitening import Whitening

_ENOUGH = 100
"""Training images from which to estimate a covariance."""


@patchbench.similarity
@dataclass
class Contours:
    """Edges at two scales and ridges, normalised for contrast and whitened on the training images.

    `cell` is the stride: by default 4 pixels, or 2 where the training images' shorter side is under 64.
    Responses are raised to `power`. The less `shrinkage`, the fuller the whitening; None turns it off.
    """

    sigmas: Annotated[tuple[float, ...], Field(min_length=1)] = (0, 1.5)
    ridges: bool = True
    power: Annotated[float, Field(gt=0, le=2)] = 0.4
    shrinkage: PositiveFloat | None = 1.5
    cell: PositiveInt | None = None

    def __post_init__(self) -> None:
        self.stride = self.cell or 4
        self.whitening: Whitening | None = None

    def fit(self, images: Sequence[Floats]) -> None:
        self.stride = self.cell or (4 if np.median([min(each.shape) for each in images]) >= 64 else 2)
        sample = [each for each in images[:: -(-len(images) // _ENOUGH)] if min(each.shape) >= self.stride]
        if self.shrinkage and sample:
            self.whitening = Whitening.fit([self._channels(each) for each in sample], self.shrinkage)

    def encode(self, image: Floats) -> Floats:
        channels = self._channels(image)
        return self.whitening(channels) if self.whitening else channels

    def _channels(self, image: Floats) -> Floats:
        from patchbench_plugins.posed._channels import contour_channels

        return contour_channels(image, self.stride, self.sigmas, self.ridges) ** np.float32(self.power)
