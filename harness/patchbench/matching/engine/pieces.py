"""The plan for `sweep`: which templates share a block, how images are cut to fill it, and what is transformed.

Templates that are near each other, or sought everywhere, are best taken **together**. Scattered ones with small regions
are best taken apart, each with a block no larger than its own search window.
"""

from typing import NamedTuple

import numpy as np

from patchbench.matching.engine import costs
from patchbench.matching.engine.fourier import fast_length
from patchbench.matching.engine.memory import Pointer, skip
from patchbench.matching.engine.moments import Area
from patchbench.matching.engine.vectors import LANES
from patchbench.matching.jit import subroutine


class Template(NamedTuple):
    plane: int
    corner: tuple[int, int]
    shape: tuple[int, int]
    bounds: Area
    result: int
    """Where its results start."""


class Sought(NamedTuple):
    """What is sought. Templates of one shape follow each other, and among them those of the same bounds."""

    templates: Pointer
    """The ten numbers of each `Template`."""
    total: int
    images: int
    channels: int
    bins: int
    """The most samples along a side of a window."""
    product: float
    """`costs.PRODUCT`."""
    largest: int
    """Vectors. Larger blocks are cut up, unless the templates are nearly as large."""


class Pieces(NamedTuple):
    """The places from (`top`, `left`) on, cut into `down` × `across` pieces of `rows` × `columns`, one to a lane."""

    top: int
    left: int
    down: int
    across: int
    rows: int
    columns: int
    height: int
    """With `width`, the block that a piece needs."""
    width: int
    grid_height: int
    """With `grid_width`, the lengths of its transform. They are 0 if no template is worth one."""
    grid_width: int


@subroutine
def template_of(sought: Sought, k: int) -> Template:
    row = skip(sought.templates, 10 * k)
    return Template(row[0], (row[1], row[2]), (row[3], row[4]), (row[5], row[6], row[7], row[8]), row[9])


@subroutine
def repeats(sought: Sought, k: int) -> tuple[bool, bool]:
    """Whether template k has the shape of the one before, and whether it has its bounds too."""
    this, last = template_of(sought, k), template_of(sought, max(k - 1, 0))
    return this.shape == last.shape, this.shape == last.shape and this.bounds == last.bounds


@subroutine
def price(sought: Sought, pieces: Pieces, k: int) -> tuple[float, float, int, int]:
    """Template k's cost in one block, directly and by transform; its values; and the cells that its windows cover."""
    _, _, (height, width), (top, left, bottom, right), _ = template_of(sought, k)
    rows, columns = min(bottom - top + 1, pieces.rows), min(right - left + 1, pieces.columns)
    values = min(height, sought.bins) * min(width, sought.bins) * sought.channels
    directly = transformed = costs.direct(rows * columns, values, sought.product)
    if pieces.grid_height and max(height, width) <= sought.bins:
        transformed = costs.inverse(
            pieces.grid_height * pieces.grid_width, sought.channels, rows * columns, values
        )
    return directly, transformed, values, (rows + height - 1) * (columns + width - 1)


@subroutine
def better_together(sought: Sought) -> bool:
    start, apart = 0, 0.0
    while start < sought.total:
        _, start, cost = cheapest(sought, start, False)
        apart += cost
    return cheapest(sought, 0, True)[2] < apart


@subroutine
def cheapest(sought: Sought, start: int, together: bool) -> tuple[Pieces, int, float]:
    """The pieces for the templates that go with `start`, where these stop, and their cost in all the images."""
    top, left, bottom, right = template_of(sought, start).bounds
    stop, tall, wide, far_y, far_x = start, 0, 0, 0, 0
    while stop < sought.total and (together or stop == start or repeats(sought, stop)[1]):
        _, _, (height, width), (y0, x0, y1, x1), _ = template_of(sought, stop)
        top, left, bottom, right = min(top, y0), min(left, x0), max(bottom, y1), max(right, x1)
        tall, wide, far_y, far_x = (
            max(tall, height),
            max(wide, width),
            max(far_y, y1 + height),
            max(far_x, x1 + width),
        )
        stop += 1
    best, least, down, across, tries = Pieces(top, left, 1, 1, 1, 1, 1, 1, 0, 0), np.inf, 1, 1, 0
    while 1 << tries <= LANES:
        rows, columns = (bottom - top) // down + 1, (right - left) // across + 1
        height, width = min(rows + tall - 1, far_y - top), min(columns + wide - 1, far_x - left)
        if height * width * sought.channels <= sought.largest or (rows <= 4 * tall and columns <= 4 * wide):
            tries += 1
            pieces = Pieces(
                top, left, down, across, rows, columns, height, width, fast_length(height), fast_length(width)
            )
            blocks = (sought.images * down * across + LANES - 1) // LANES
            cost, transforms = _cost(sought, pieces, start, stop, blocks)
            if cost < least:
                grid = pieces.grid_height * transforms, pieces.grid_width * transforms
                best, least = (
                    Pieces(top, left, down, across, rows, columns, height, width, grid[0], grid[1]),
                    cost,
                )
        if columns == 1 or (rows > 1 and rows * wide >= columns * tall):
            down *= 2
        else:
            across *= 2
    return best, stop, least


@subroutine
def _cost(sought: Sought, pieces: Pieces, start: int, stop: int, blocks: int) -> tuple[float, bool]:
    """The cost in all the `blocks`, and whether that is with transforms."""
    cells, measured, covered, transformed = pieces.height * pieces.width, 0, 0, 0
    without = saved = 0.0
    for k in range(start, stop):
        directly, otherwise, _, own = price(sought, pieces, k)
        without, saved = without + directly, saved + max(directly - otherwise, 0.0)
        transformed += otherwise < directly
        same_shape, same_windows = repeats(sought, k)
        if k == start or not same_shape:
            measured, covered = measured + covered, own
        elif not same_windows:
            covered = min(covered + own, cells)
    shared = costs.windows(cells + measured + covered, sought.channels)
    transforms = blocks + (transformed + LANES - 1) // LANES
    saved = saved * blocks - transforms * costs.transform(
        pieces.grid_height * pieces.grid_width, sought.channels
    )
    return (shared + without) * blocks - max(saved, 0.0), saved > 0
