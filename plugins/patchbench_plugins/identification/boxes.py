"""Where patches lie. A box is ``(top, left, height, width)``."""

import numpy as np

from patchbench.arrays import Floats, Ints


def centres(boxes: Ints) -> Floats:
    return boxes[:, :2] + boxes[:, 2:] / 2


def places(boxes: Ints) -> Floats:
    """The centres, from 0 to 1 across what the boxes cover."""
    return np.asarray(centres(boxes) / (boxes[:, :2] + boxes[:, 2:]).max(axis=0))


def shifted(boxes: Ints, offsets: Ints) -> Ints:
    return np.hstack([boxes[:, :2] + offsets, boxes[:, 2:]])
