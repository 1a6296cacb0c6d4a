"""What the tasks have in common."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from patchbench.arrays import Floats, Ints

DEFAULT_AXES: dict[str, Sequence[Any]] = {
    "similarity": ["ncc", "dncc", "sift", "oriented"],
    "selector": ["random", "mi", "cmi", "max-min"],
    "classifier": ["likelihood-ratio", "naive-bayes", "linear-svm", "logistic"],
    "budget": [3, 10, 50, "all"],
}

Side = Annotated[int, Field(ge=8, le=2048)]
"""One side of a working size, in pixels."""


def grid_boxes(size: tuple[int, int], height: int, width: int, step: int) -> Ints:
    """Every ``(top, left, height, width)`` on the grid that lies wholly inside an image of `size`."""
    tops, lefts = np.mgrid[: size[0] - height + 1 : step, : size[1] - width + 1 : step].reshape(2, -1)
    return np.column_stack([tops, lefts, np.full_like(tops, height), np.full_like(tops, width)])


def common_area(boxes: Floats, others: Floats) -> Floats:
    """What each ``(top, left, height, width)`` shares with the corresponding one of `others`, or with the only one."""
    ends = np.minimum(boxes[..., :2] + boxes[..., 2:], others[..., :2] + others[..., 2:])
    sides = np.maximum(ends - np.maximum(boxes[..., :2], others[..., :2]), 0)
    return np.asarray(sides[..., 0] * sides[..., 1])


def blocks(count: int, size: int) -> list[slice]:
    """Consecutive slices of `size` that cover `count` items."""
    return [slice(first, first + size) for first in range(0, count, size)]
