"""Edge and ridge channels, normalised for local contrast."""

import cv2
import numpy as np

from patchbench.arrays import Floats
from patchbench_plugins.similarities._filters import blurred, denoised, shrunk
from patchbench_plugins.similarities.sift import Sift

_POOLING = 0.7
"""The σ, in cells, over which a response is spread."""
_SURROUND = 2
"""The σ, in cells, over which contrast is measured."""
_FAINTEST_EDGE, _FAINTEST_RIDGE = 0.01, 0.005
"""Contrast below these is noise, and is not amplified."""


def contour_channels(image: Floats, stride: int, sigmas: tuple[float, ...], ridges: bool) -> Floats:
    """``(height // stride, width // stride, channels)``: eight edge directions for each σ, then eight ridges."""
    # Pooling at twice the final resolution is nearly as smooth as at the image's own, and much cheaper.
    rest = 2 - stride % 2
    families = [(Sift(sigma, stride // rest).encode(image), _FAINTEST_EDGE) for sigma in sigmas]
    if ridges:
        families.append((shrunk(ridge_planes(image), stride // rest), _FAINTEST_RIDGE))
    pooled = [(shrunk(blurred(planes, _POOLING * rest), rest), faintest) for planes, faintest in families]
    return np.concatenate([_normalised(planes, faintest) for planes, faintest in pooled], axis=-1)


def ridge_planes(image: Floats) -> Floats:
    """Second derivatives at 0°, 90°, 45° and 135°: their positive parts (dark lines), then their negative."""
    smooth = blurred(image, 1)
    across, down, mixed = (
        denoised(cv2.Sobel(smooth, cv2.CV_32F, dx, dy, ksize=size, scale=scale))
        for dx, dy, size, scale in ((2, 0, 1, 1), (0, 2, 1, 1), (1, 1, 3, 0.25))
    )
    mean = (across + down) / 2
    curvatures = [across, down, mean + mixed, mean - mixed]
    return np.maximum(cv2.merge([*curvatures, *(-each for each in curvatures)]), 0)


def _normalised(planes: Floats, faintest: float) -> Floats:
    energy = blurred(np.einsum("ijc,ijc->ij", planes, planes), _SURROUND)
    return np.asarray(planes / np.sqrt(energy + faintest**2)[..., None])
