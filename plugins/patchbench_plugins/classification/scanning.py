"""A fragment's best match in every window of a scene, from one score map."""

import numpy as np

from patchbench.arrays import Floats


def window_counts(scene: tuple[int, ...], window: tuple[int, int], step: int) -> tuple[int, int]:
    """How many rows and columns of windows, `step` pixels apart, fit in a scene."""
    return (scene[0] - window[0]) // step + 1, (scene[1] - window[1]) // step + 1


def window_maxima(maps: Floats, height: int, width: int) -> Floats:
    """The maximum of each whole `height` × `width` window of ``(images, rows, columns)``, by its top left."""
    import cv2

    rows, columns = maps.shape[1:]
    if (height, width) == (rows, columns):
        return np.asarray(maps.max(axis=(1, 2), keepdims=True))
    # The images are filtered as one tall strip. Windows that run from one into the next are cut off afterwards.
    strip = np.ascontiguousarray(maps).reshape(-1, columns)
    dilated = cv2.dilate(strip, np.ones((height, width), np.uint8), anchor=(0, 0))
    return dilated.reshape(maps.shape)[:, : rows - height + 1, : columns - width + 1]
