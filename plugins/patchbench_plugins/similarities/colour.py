"""Oriented edges together with the colour between them."""

from dataclasses import dataclass

import numpy as np

import patchbench
from patchbench.arrays import Floats
from patchbench_plugins.similarities.oriented import oriented_channels


@patchbench.similarity(colour=True)
@dataclass(frozen=True)
class Colour:
    """One correlation over the oriented channels and each primary's departure from grey.

    The correlation has one mean for all channels, so a patch's hue counts, and not only its changes.
    `weight` sets colour against edges, which are far fainter. A grey image has only its edges.
    """

    weight: float = 0.3
    sigma: float = 1.0
    stride: int = 2

    def encode(self, image: Floats) -> Floats:
        from patchbench_plugins.similarities._filters import shrunk

        grey = (image[..., 0] + image[..., 1] + image[..., 2]) / 3
        chroma = self.weight * (image - grey[..., None])
        return shrunk(np.concatenate([oriented_channels(grey, self.sigma), chroma], axis=-1), self.stride)
