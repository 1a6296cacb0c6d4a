"""The plan for `sweep`: which templates share a block, how images are cut to fill it, and what is transformed.

Templates that are near each other, or sought everywhere, are best taken **together**. Scattered ones with small regions
are best taken apart, each with a block no larger than its own search window.
"""

from typing import NamedTuple

import numpy as np

from patchbench.matching.engine import costs
from patchbench.matching.engine.fourier import fast_length
from patchbench.matching.engine.moments import Area
from patchbench.matching.engine.vectors import LANES, Pointer
from patchbench.matching.jit import subroutine

FIELDS = 10


class Search(NamedTuple):
    """What is sought. Templates of one shape follow each other, and among them those of the same bounds."""

    templates: Pointer
    """Rows of `FIELDS`: the window, the bounds, and where the result goes."""
    total: int
    images: int
    channels: int
    cells: int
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
def shape_of(search: Search, k: int) -> tuple[int, int]:
    return search.templates[FIELDS * k + 3], search.templates[FIELDS * k + 4]


@subroutine
def bounds_of(search: Search, k: int) -> Area:
    row = search.templates
    return row[FIELDS * k + 5], row[FIELDS * k + 6], row[FIELDS * k + 7], row[FIELDS * k + 8]


@subroutine
def alike(search: Search, k: int, fields: int) -> bool:
    """Whether template k repeats the one before: in its shape (2 `fields`), or in its bounds too (6)."""
    different = 0
    for field in range(FIELDS * k + 3, FIELDS * k + 3 + fields):
        different |= search.templates[field] ^ search.templates[field - FIELDS]
    return different == 0


@subroutine
def price(search: Search, pieces: Pieces, k: int) -> tuple[float, float, int, int]:
    """Template k's cost in one block, directly and by transform; its values; and the cells that its windows cover."""
    (height, width), (top, left, bottom, right) = shape_of(search, k), bounds_of(search, k)
    rows, columns = min(bottom - top + 1, pieces.rows), min(right - left + 1, pieces.columns)
    values = min(height, search.cells) * min(width, search.cells) * search.channels
    directly = transformed = costs.direct(rows * columns, values, search.product)
    if pieces.grid_height and max(height, width) <= search.cells:
        transformed = costs.inverse(
            pieces.grid_height * pieces.grid_width, search.channels, rows * columns, values
        )
    return directly, transformed, values, (rows + height - 1) * (columns + width - 1)


@subroutine
def better_together(search: Search) -> bool:
    start, apart = 0, 0.0
    while start < search.total:
        _, start, cost = cheapest(search, start, False)
        apart += cost
    return cheapest(search, 0, True)[2] < apart


@subroutine
def cheapest(search: Search, start: int, together: bool) -> tuple[Pieces, int, float]:
    """The pieces for the templates that go with `start`, where these stop, and their cost in all the images."""
    top, left, bottom, right = bounds_of(search, start)
    stop, tall, wide, far_y, far_x = start, 0, 0, 0, 0
    while stop < search.total and (together or stop == start or alike(search, stop, 6)):
        (height, width), (y0, x0, y1, x1) = shape_of(search, stop), bounds_of(search, stop)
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
        if height * width * search.channels <= search.largest or (rows <= 4 * tall and columns <= 4 * wide):
            tries += 1
            pieces = Pieces(
                top, left, down, across, rows, columns, height, width, fast_length(height), fast_length(width)
            )
            blocks = (search.images * down * across + LANES - 1) // LANES
            cost, transforms = _cost(search, pieces, start, stop, blocks)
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
def _cost(search: Search, pieces: Pieces, start: int, stop: int, blocks: int) -> tuple[float, bool]:
    """The cost in all the `blocks`, and whether that is with transforms."""
    cells, measured, covered, transformed = pieces.height * pieces.width, 0, 0, 0
    without = saved = 0.0
    for k in range(start, stop):
        directly, otherwise, _, own = price(search, pieces, k)
        without, saved = without + directly, saved + max(directly - otherwise, 0.0)
        transformed += otherwise < directly
        if k == start or not alike(search, k, 2):
            measured, covered = measured + covered, own
        elif not alike(search, k, 6):
            covered = min(covered + own, cells)
    shared = costs.windows(cells + measured + covered, search.channels)
    transforms = blocks + (transformed + LANES - 1) // LANES
    saved = saved * blocks - transforms * costs.transform(
        pieces.grid_height * pieces.grid_width, search.channels
    )
    return (shared + without) * blocks - max(saved, 0.0), saved > 0
