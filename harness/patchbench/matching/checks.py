"""Boxes, regions and radii as callers give them, checked once, since the kernels check no index.

The tests are few and quick, because a small match takes only microseconds. Finding the row at fault may be slow.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from patchbench.arrays import Bools, Floats, Ints
from patchbench.errors import UsageError
from patchbench.matching.geometry import FAR, TWICE, Shape

EVERYWHERE = np.array([[-FAR, -FAR, FAR, FAR]])
_BOX = "source index", "top", "left", "height", "width"
_LEAST_BOX = np.array([0, 0, 0, 1, 1])


def checked_boxes(boxes: Any, shapes: Sequence[Shape]) -> Ints:
    """`boxes` as ``(n, 5)`` integers, each inside the source whose shape it indexes."""
    rows = _integer_rows(boxes, "boxes", _BOX)
    # No box fits in the last shape, which stands for every source that there is not.
    limits = np.array([*shapes, (0, 0)]).take(rows[:, 0], axis=0, mode="clip")
    small, large = rows < _LEAST_BOX, rows[:, 3:] > limits - rows[:, 1:3]
    if np.count_nonzero(small) or np.count_nonzero(large):
        index = _first(np.hstack([small, large]))
        source, *box = rows[index].tolist()
        if not 0 <= source < len(shapes):
            raise UsageError(f"Box {index} names source {source}, but there are {len(shapes)} sources.")
        raise UsageError(
            f"Box {index} has (top, left, height, width) = {tuple(box)}, which is "
            f"empty or not inside source {source}, of {limits[index, 0]}×{limits[index, 1]} pixels."
        )
    return rows


def checked_regions(regions: Any, boxes: Ints, shapes: Sequence[Shape]) -> Ints:
    """`regions` as a row of four integers for each of `boxes`, which must fit in images of `shapes`.

    None means everywhere.
    """
    for shape in set(shapes):
        _check_fit(boxes, shape)
    if regions is None:
        return EVERYWHERE.repeat(len(boxes), axis=0)
    rows = _integer_rows(regions, "regions", ("least top", "least left", "most top", "most left"))
    if len(rows) != len(boxes):
        raise UsageError(f"There are {len(boxes)} fragments but {len(rows)} regions.")
    if np.count_nonzero(empty := rows[:, :2] > rows[:, 2:]):
        raise UsageError(
            f"Region {_first(empty)} is empty: its bounds are {tuple(rows[_first(empty)].tolist())}."
        )
    return rows.clip(-FAR, FAR)


def checked_radius(radius: Any) -> tuple[int, int]:
    """`radius` as ``(rows, columns)``. None means everywhere."""
    if radius is None:
        return FAR, FAR
    pair = np.asarray(radius)
    if pair.shape not in ((), (2,)) or not _whole(pair) or min(both := pair.ravel().tolist()) < 0:
        raise UsageError(f"radius must be None, a whole number of pixels or a pair of them, not {radius!r}.")
    return int(min(both[0], FAR)), int(min(both[-1], FAR))


def regions_around(boxes: Ints, radius: tuple[int, int], shapes: Sequence[Shape]) -> Ints:
    """The positions within `radius` of each box's own, some of which must lie in an image of each shape."""
    down, across = radius
    regions = boxes.take(TWICE, axis=1) + np.array((-down, -across, down, across))
    nearest_ends = np.maximum(regions[:, :2], 0) + boxes[:, 2:]
    for shape in set(shapes):
        if np.count_nonzero(beyond := nearest_ends > shape):
            _check_fit(boxes, shape)
            raise UsageError(
                f"Box {_first(beyond)}, with (top, left, height, width) = {tuple(boxes[_first(beyond)].tolist())}, "
                f"has no place within the radius {radius} in an image of {shape[0]}×{shape[1]} pixels. "
                "Give a larger radius, or None."
            )
    return np.asarray(regions)


def _check_fit(boxes: Ints, shape: Shape) -> None:
    if np.count_nonzero(large := boxes[:, 2:] > shape):
        height, width = boxes[_first(large), 2:].tolist()
        raise UsageError(
            f"Fragment {_first(large)} is {height}×{width} pixels, "
            f"which does not fit in an image of {shape[0]}×{shape[1]}."
        )


def _first(faults: Bools) -> int:
    return int(faults.any(axis=1).argmax())


def _integer_rows(value: Any, name: str, columns: tuple[str, ...]) -> Ints:
    def fault(what: str) -> UsageError:
        return UsageError(
            f"{name} must have one row of integers ({', '.join(columns)}) for each fragment, but {what}."
        )

    try:
        rows = np.asarray(value)
    except ValueError:
        raise fault("the rows differ in length") from None
    if rows.shape == (0,):
        rows = rows.reshape(0, len(columns))
    if rows.ndim != 2 or rows.shape[1] != len(columns):
        raise fault(f"the shape is {rows.shape}")
    if not _whole(rows):
        raise fault(f"some values, of type {rows.dtype}, are not whole numbers")
    return np.asarray(
        rows if rows.dtype.kind == "i" else rows.astype(float).clip(-FAR, FAR), np.int64, order="C"
    )


def _whole(array: Floats) -> bool:
    kind = array.dtype.kind
    return kind in "iu" or (kind == "f" and bool((np.isfinite(array) & (array == np.rint(array))).all()))
