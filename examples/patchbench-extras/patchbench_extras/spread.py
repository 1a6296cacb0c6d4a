"""A selector that spreads its choices over the image."""

from collections.abc import Iterator

import numpy as np
from pydantic import PositiveFloat

import patchbench
from patchbench.contracts import Information


@patchbench.selector
def spread(information: Information, reach: PositiveFloat = 1.0) -> Iterator[tuple[int, float]]:
    """The most information, discounted near what is chosen already.

    The discount fades over `reach` times the median side of a candidate.
    """
    boxes, bits = information.boxes, information.alone()
    centres, scale = boxes[:, :2] + boxes[:, 2:] / 2, reach * np.median(boxes[:, 2:])
    nearest, taken = np.full(len(boxes), np.inf), np.zeros(len(boxes), bool)
    for _ in range(len(boxes)):
        gains = bits * (1 - np.exp(-np.square(nearest / scale)))
        best = int(np.where(taken, -np.inf, gains).argmax())
        yield best, gains[best]
        taken[best] = True
        nearest = np.minimum(nearest, np.linalg.norm(centres - centres[best], axis=1))
