"""The rectified oriented channels of Ferencz, Learned-Miller and Malik."""

from dataclasses import dataclass

import numpy as np

import patchbench
from patchbench.arrays import Floats


def oriented_channels(image: Floats, sigma: float = 1.0) -> Floats:
    """``(height, width, 8)`` from a grey image in [0, 1].

    Channels 0 to 3 are the positive parts of the Gaussian derivatives at 0°, 45°, 90° and 135°, turning from
    rightwards to downwards. Channels 4 to 7 are their negative parts.
    """
    from patchbench_plugins.similarities._filters import gradient

    right, down = gradient(np.ascontiguousarray(image, dtype=np.float32), sigma)
    half = np.float32(np.sqrt(0.5))
    derivatives = [right, half * (down + right), down, half * (down - right)]
    channels = np.stack([*derivatives, *(-each for each in derivatives)], axis=-1)
    np.maximum(channels, 0, out=channels)
    return channels


@patchbench.similarity
@dataclass(frozen=True)
class Oriented:
    """One correlation over eight rectified Gaussian derivatives."""

    sigma: float = 1.0
    stride: int = 2

    def encode(self, image: Floats) -> Floats:
        from patchbench_plugins.similarities._filters import shrunk

        return shrunk(oriented_channels(image, self.sigma), self.stride)
