"""From an array of any ordinary type to what a similarity is handed: float32 in [0, 1]."""

from typing import Any

import numpy as np

from patchbench.arrays import Floats, Pixels
from patchbench.errors import DataError

LUMA = (0.299, 0.587, 0.114)
"""The weights of red, green and blue in grey (ITU-R BT.601), as in OpenCV."""


def checked(image: Any, name: str) -> Pixels:
    """`image` as ``(height, width)`` or ``(height, width, 3)``, without its alpha channel."""
    array = np.asarray(image)
    if array.dtype.kind not in "buif":
        raise DataError(f"{name} must be an array of real numbers, not of {array.dtype}.")
    if array.ndim == 3 and array.shape[2] in (1, 3, 4):
        array = array[..., 0] if array.shape[2] == 1 else array[..., :3]
    elif array.ndim != 2:
        raise DataError(
            f"{name} must have the shape (height, width), or (height, width, 3 or 4) for RGB or RGBA, "
            f"not {array.shape}."
        )
    if array.size == 0:
        raise DataError(f"{name} is empty: its shape is {array.shape}.")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise DataError(f"{name} holds NaN or infinity, at {np.argwhere(~np.isfinite(array))[0].tolist()}.")
    return array


def unit_range(image: Pixels) -> Floats:
    """A float32 copy in [0, 1].

    8-bit and 16-bit unsigned integers are divided by their type's maximum. Anything else is kept if it lies
    in [0, 1], and otherwise stretched to it, which changes no correlation.
    """
    if _has_own_range(image):
        unit = image.astype(np.float32, order="C")
        unit /= 256**image.itemsize - 1
        return unit
    low, high = float(image.min()), float(image.max())
    if low < 0 or high > 1:
        half_range = high / 2 - low / 2  # Halves cannot overflow.
        image = (image.astype(np.float64) / 2 - low / 2) / (half_range or 1)
    return image.astype(np.float32, order="C")


def cropped(image: Pixels, top: int, left: int, bottom: int, right: int) -> Pixels:
    """A part of an image that has the same `unit_range` alone as it has in the whole."""
    return (image if _has_own_range(image) else unit_range(image))[top:bottom, left:right]


def _has_own_range(image: Pixels) -> bool:
    return image.dtype.kind == "u" and image.itemsize <= 2


def for_similarity(image: Pixels, colour: bool) -> Floats:
    """A fresh float32 copy in [0, 1]: RGB if `colour`, or else grey."""
    if not colour:
        return grey(image)
    unit = unit_range(image)
    return unit if unit.ndim == 3 else np.stack([unit] * 3, axis=-1)


def grey(image: Pixels) -> Floats:
    """A fresh float32 copy in [0, 1], from grey or RGB."""
    unit = unit_range(image)
    if unit.ndim == 2:
        return unit
    red, green, blue = np.moveaxis(unit, -1, 0)
    # Written about green, so that three equal channels give exactly their value.
    luma: Floats = green + LUMA[0] * (red - green) + LUMA[2] * (blue - green)
    return luma


def eight_bit(image: Pixels) -> Pixels:
    return image if image.dtype == np.uint8 else np.rint(unit_range(image) * 255).astype(np.uint8)
