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
        turn = np.arctan2(down, right)[..., None] * np.float32(4 / np.pi) - np.arange(8, dtype=np.float32)
        share = np.maximum(1 - np.abs((turn + 4) % 8 - 4), 0)
        return shrunk(np.hypot(right, down)[..., None] * share, self.stride)
