"""Boxes and regions in pixels, and their counterparts in the cells of a strided encoding.

Cell ``i`` of an encoding stands for the pixels from ``i * stride`` up to ``(i + 1) * stride``. A fragment's
template is the block of cells nearest its box, and it moves by whole cells. So its positions are its own
place plus multiples of the stride, whether or not the box is on the lattice.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from patchbench.arrays import Floats, Ints

Shape = tuple[int, int]
FAR = 2**30
"""Further than any image is wide."""
TWICE = np.array([0, 1, 0, 1])


@dataclass(frozen=True, eq=False)
class Templates:
    """Many templates, as windows on a few arrays, so that none needs an object of its own."""

    planes: Sequence[Floats]
    windows: Ints
    """``(n, 5)``: the index of a plane, then top, left, height and width in cells."""

    @classmethod
    def of(cls, encodings: Sequence[Floats], rows: Ints, stride: int) -> "Templates":
        """From rows of ``(source index, top, left, height, width)`` in pixels."""
        return cls(
            encodings, rows if stride == 1 else np.hstack([rows[:, :1], cells_of(rows[:, 1:], stride)])
        )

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


def search_in(shape: Shape, boxes: Ints, regions: Ints, stride: int) -> Search:
    """Clip `regions` to an image. One that holds no position of the lattice takes the nearest one's score."""
    regions = np.minimum(np.maximum(regions, 0), (shape - boxes[:, 2:]).take(TWICE, axis=1))
    if stride == 1:
        return Search(regions, regions, np.zeros((len(boxes), 2), np.int64), stride)
    cells = cells_of(boxes, stride)
    phases = boxes[:, :2] - cells[:, :2] * stride
    most = np.array(shape) // stride - cells[:, 2:]
    first, last = -((phases - regions[:, :2]) // stride), (regions[:, 2:] - phases) // stride
    nearest = (regions[:, :2] + regions[:, 2:] - 2 * phases + stride) // (2 * stride)
    first, last = (np.clip(np.where(first > last, nearest, each), 0, most) for each in (first, last))
    return Search(regions, np.hstack([first, last]), phases, stride)
