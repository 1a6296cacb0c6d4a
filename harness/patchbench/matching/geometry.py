"""Boxes and regions in pixels, and their counterparts in the cells of a strided encoding.

Cell ``i`` of an encoding stands for the pixels from ``i * stride`` up to ``(i + 1) * stride``. A fragment's
template is the block of cells nearest its box, and it moves by whole cells. So its positions are its own
place plus multiples of the stride, whether or not the box is on the lattice.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.errors import UsageError

FAR = 2**30
"""Further than any image is wide."""


@dataclass(frozen=True, eq=False)
class Templates:
    """Many templates, as windows on a few arrays, so that none needs an object of its own."""

    planes: Sequence[Floats]
    windows: Ints
    """``(n, 5)``: the index of a plane, then top, left, height and width in cells."""

    def __len__(self) -> int:
        return len(self.windows)

    def __getitem__(self, index: int) -> Floats:
        plane, top, left, height, width = self.windows[index].tolist()
        return np.asarray(self.planes[plane][top : top + height, left : left + width])


@dataclass(frozen=True, eq=False)
class Search:
    """Where each of n fragments may lie in images of one size."""

    regions: Ints
    """``(n, 4)``: inclusive bounds on the top-left corner, in pixels."""
    bounds: Ints
    """``(n, 4)``: the same in cells. None is empty."""
    phases: Ints
    """``(n, 2)``: the pixel at which a fragment starts when its template starts at cell 0."""
    stride: int

    def to_pixels(self, places: Ints, images: Ints) -> None:
        """Turn the columns `images` of ``(n, all images, 2)`` places from cells to pixels."""
        everything = len(images) == places.shape[1]
        some = places if everything else places[:, images]
        regions, phases = self.regions.astype(places.dtype), self.phases.astype(places.dtype)
        for axis in range(2):  # NumPy is slow on a last axis of two.
            pixels = some[..., axis] * self.stride + phases[:, axis, None]
            np.clip(pixels, regions[:, axis, None], regions[:, axis + 2, None], out=some[..., axis])
        if not everything:
            places[:, images] = some

    def axis(self, fragment: int, axis: int) -> Ints:
        """Every position of one fragment along the rows (0) or the columns (1), in pixels."""
        first, last = self.bounds[fragment, axis::2]
        pixels = np.arange(first, last + 1) * self.stride + self.phases[fragment, axis]
        return np.asarray(np.clip(pixels, *self.regions[fragment, axis::2]))


def cells_of(boxes: Ints, stride: int) -> Ints:
    """The block of cells for each ``(top, left, height, width)``: those wholly inside it, or at least one."""
    if stride == 1:
        return boxes
    stop = np.maximum((boxes[:, :2] + boxes[:, 2:]) // stride, 1)
    start = np.minimum(-(-boxes[:, :2] // stride), stop - 1)
    return np.hstack([start, stop - start])


def search_in(shape: tuple[int, int], boxes: Ints, regions: Ints, stride: int) -> Search:
    """Clip `regions` to an image. One that holds no position of the lattice takes the nearest one's score."""
    room = shape - boxes[:, 2:]
    if room.min(initial=0) < 0:
        index = int(np.argmin(room.min(axis=1)))
        raise UsageError(
            f"Fragment {index} is {boxes[index, 2]}×{boxes[index, 3]} pixels, "
            f"which does not fit in an image of {shape[0]}×{shape[1]}."
        )
    regions = np.minimum(np.maximum(regions, 0), np.concatenate([room, room], axis=1))
    if stride == 1:
        return Search(regions, regions, np.zeros_like(room), stride)
    cells = cells_of(boxes, stride)
    phases = boxes[:, :2] - cells[:, :2] * stride
    most = np.array(shape) // stride - cells[:, 2:]
    first, last = -((phases - regions[:, :2]) // stride), (regions[:, 2:] - phases) // stride
    nearest = (regions[:, :2] + regions[:, 2:] - 2 * phases + stride) // (2 * stride)
    first, last = (np.clip(np.where(first > last, nearest, each), 0, most) for each in (first, last))
    return Search(regions, np.hstack([first, last]), phases, stride)


def checked_boxes(boxes: Any, shapes: Sequence[tuple[int, int]]) -> Ints:
    """`boxes` as ``(n, 5)`` integers, each inside the source whose shape it indexes."""
    rows = _integer_rows(boxes, "boxes", ("source index", "top", "left", "height", "width"))
    source = rows[:, 0]
    if (bad := (source < 0) | (source >= len(shapes))).any():
        index = int(bad.argmax())
        raise UsageError(f"Box {index} names source {source[index]}, but there are {len(shapes)} sources.")
    limits = np.array(shapes, dtype=np.int64).reshape(-1, 2)[source]
    if (bad := (rows[:, 3:] < 1) | (rows[:, 1:3] < 0) | (rows[:, 1:3] + rows[:, 3:] > limits)).any():
        index = int(bad.any(axis=1).argmax())
        raise UsageError(
            f"Box {index} has (top, left, height, width) = {tuple(rows[index, 1:].tolist())}, which is "
            f"empty or not inside source {source[index]}, of {limits[index, 0]}×{limits[index, 1]} pixels."
        )
    return rows


def checked_regions(regions: Any, count: int) -> Ints:
    """`regions` as ``(count, 4)`` integers. None means everywhere."""
    if regions is None:
        return np.tile([-FAR, -FAR, FAR, FAR], (count, 1))
    rows = _integer_rows(regions, "regions", ("least top", "least left", "most top", "most left"))
    if len(rows) != count:
        raise UsageError(f"There are {count} fragments but {len(rows)} regions.")
    if (bad := rows[:, :2] > rows[:, 2:]).any():
        index = int(bad.any(axis=1).argmax())
        raise UsageError(f"Region {index} is empty: its bounds are {tuple(rows[index].tolist())}.")
    return rows


def checked_radius(radius: Any) -> tuple[int, int]:
    """`radius` as ``(rows, columns)``. None means everywhere."""
    if radius is None:
        return FAR, FAR
    pair = np.asarray(radius)
    if pair.shape not in ((), (2,)) or not _whole(pair) or pair.min() < 0:
        raise UsageError(f"radius must be None, a whole number of pixels or a pair of them, not {radius!r}.")
    rows, columns = pair.tolist() if pair.ndim else [pair.item()] * 2
    return int(min(rows, FAR)), int(min(columns, FAR))


def regions_around(boxes: Ints, radius: tuple[int, int], shapes: Sequence[tuple[int, int]]) -> Ints:
    """The positions within `radius` of each box's own, some of which must lie in an image of each shape."""
    least, most = boxes[:, :2] - radius, boxes[:, :2] + radius
    for shape in shapes:
        room = shape - boxes[:, 2:]
        if (bad := (least > room) & (room >= 0)).any():
            index = int(bad.any(axis=1).argmax())
            raise UsageError(
                f"Box {index}, with (top, left, height, width) = {tuple(boxes[index].tolist())}, has no "
                f"place within the radius {radius} in an image of {shape[0]}×{shape[1]} pixels. "
                "Give a larger radius, or None."
            )
    return np.concatenate([least, most], axis=1)


def _integer_rows(value: Any, name: str, columns: tuple[str, ...]) -> Ints:
    expected = f"{name} must have one row of integers ({', '.join(columns)}) for each fragment"
    try:
        rows = np.asarray(value)
    except ValueError:
        raise UsageError(f"{expected}, but the rows differ in length.") from None
    if rows.shape == (0,):
        rows = rows.reshape(0, len(columns))
    if rows.ndim != 2 or rows.shape[1] != len(columns):
        raise UsageError(f"{expected}, but the shape is {rows.shape}.")
    if not _whole(rows):
        raise UsageError(f"{expected}, but some values, of type {rows.dtype}, are not whole numbers.")
    return np.asarray(np.minimum(np.maximum(rows, np.int64(-FAR)), np.int64(FAR)), dtype=np.int64)


def _whole(array: Floats) -> bool:
    kind = array.dtype.kind
    return kind in "iu" or (kind == "f" and bool((np.isfinite(array) & (array == np.rint(array))).all()))
