"""The linear filters that the built-in similarities share."""

import cv2
import numpy as np

from patchbench.arrays import Floats
from patchbench.errors import UsageError

ROUNDING = 3e-7
"""What float32 filtering can leave behind on a flat image in [0, 1]."""
WIDEST = 100


def blurred(image: Floats, sigma: float) -> Floats:
    """Each channel under a Gaussian of `sigma` pixels, with the border reflected."""
    if not 0 <= sigma <= WIDEST:
        raise UsageError(f"A similarity's σ must be from 0 to {WIDEST} pixels, not {sigma}.")
    return cv2.GaussianBlur(image, (0, 0), sigma, borderType=cv2.BORDER_REFLECT) if sigma else image


def denoised(response: Floats) -> Floats:
    """A filter's response without its rounding noise, so that what was flat stays exactly flat."""
    return np.where(np.abs(response) > ROUNDING, response, np.float32(0))


def gradient(image: Floats, sigma: float) -> tuple[Floats, Floats]:
    """The Gaussian derivatives of a grey image, rightwards and downwards."""
    smooth = blurred(image, sigma)
    rightwards, downwards = (
        denoised(cv2.Sobel(smooth, cv2.CV_32F, dx, 1 - dx, ksize=1, scale=0.5, borderType=cv2.BORDER_REFLECT))
        for dx in (1, 0)
    )
    return rightwards, downwards


def shrunk(planes: Floats, stride: int) -> Floats:
    """The mean of each whole block of `stride` × `stride` pixels."""
    if stride == 1:
        return planes
    rows, columns = planes.shape[0] // stride, planes.shape[1] // stride
    strips = sum(
        (planes[i : rows * stride : stride] for i in range(1, stride)), planes[: rows * stride : stride]
    )
    blocks = strips[:, : columns * stride].reshape(rows, columns, stride, -1)
    return np.asarray(np.einsum("ijkc->ijc", blocks) / np.float32(stride**2))
