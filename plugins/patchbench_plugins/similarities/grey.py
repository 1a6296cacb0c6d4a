"""Stored images as the grey planes that filters take."""

import numpy as np

from patchbench.arrays import Floats, Pixels


def grey(pixels: Pixels) -> Floats:
    """float32 in [0, 1], from 8-bit grey or RGB."""
    import cv2

    scaled = pixels.astype(np.float32) / np.float32(255)
    return scaled if scaled.ndim == 2 else cv2.cvtColor(scaled, cv2.COLOR_RGB2GRAY)
