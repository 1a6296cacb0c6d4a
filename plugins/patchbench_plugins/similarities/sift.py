"""Dense SIFT, as eight orientation planes that the engine pools 4×4 over each patch."""

from dataclasses import dataclass

import numpy as np

import patchbench
from patchbench.arrays import Floats


@patchbench.similarity(cells=4)
@dataclass(frozen=True)
class Sift:
    """Correlation of upright SIFT descriptors, one for the whole patch."""

    sigma: float = 1.0
    stride: int = 2

    def encode(self, image: Floats) -> Floats:
        from patchbench_plugins.similarities._filters import gradient, shrunk

        right, down = gradient(image, self.sigma)
        # Each gradient is shared between the two nearest of eight directions, in proportion to its nearness.
        turn, length = (
            np.arctan2(down, right).ravel() * np.float32(4 / np.pi),
            np.sqrt(right**2 + down**2).ravel(),
        )
        below = np.floor(turn)
        share, direction, first = (
            (turn - below) * length,
            below.astype(np.intp),
            np.arange(0, 8 * image.size, 8),
        )
        planes = np.zeros(8 * image.size, np.float32)
        planes[first + (direction & 7)] = length - share
        planes[first + ((direction + 1) & 7)] = share
        return shrunk(planes.reshape(*image.shape, 8), self.stride)
