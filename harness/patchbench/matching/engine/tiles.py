"""A block cut into tiles, with the moments of every shape at every corner of the lattice.

With Δ for the difference between the means of two halves A and B,

    product(A ∪ B) = product(A) + product(B) + Δ_source · Δ_image · |A| |B| / (|A| + |B|)

where a product is taken about the rectangle's own means (the pairwise update of Chan, Golub and LeVeque). A spread
is a rectangle's product with itself. Nothing large is ever subtracted, so float32 is enough for the faintest window.

Each tile is centred, scaled to the greatest norm whose products fit in int32, and rounded to int16, which a processor
multiplies twice as fast as float32. The scale is the tile's own, so a faint tile is as accurate as any. Dither keeps
the rounding errors of equal values from adding up: the correlation of two tiles errs by about 1e-5, and less near 1.

Whatever lies outside an image is NaN, which spreads to every score that depends on it and never wins.
"""

from typing import NamedTuple

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.matching.engine.blocks import Block
from patchbench.matching.engine.memory import allocate, item, load, store
from patchbench.matching.engine.moments import scale_of
from patchbench.matching.engine.shapes import Shapes, part_of
from patchbench.matching.engine.vectors import (
    Vector,
    add_products,
    double,
    paired,
    single,
    sqrt,
    where,
    whole,
)
from patchbench.matching.jit import kernel, subroutine

MARGIN = 4
"""Corners of NaN around the moments, so that several neighbours can be read unchecked."""
_GOLDEN = (5**0.5 - 1) / 2


class Tiles(NamedTuple):
    """The first five have the axes ``(row, column, shape)``, by the end of each rectangle."""

    pairs: Ints
    """The rounded values of the tiles, two to an element."""
    grains: Floats
    """What a rounded 1 is worth."""
    means: Floats
    spreads: Floats
    factors: Floats
    """Δ and the scale, with a `MARGIN`."""
    counts: Ints
    """The values in each shape."""
    taps: Ints
    dither: Floats
    centred: Floats
    """Room for one tile."""

    @classmethod
    def of(cls, shapes: Shapes, block: Block) -> "Tiles":
        """Room for `cut`."""
        counts = shapes.areas * block.channels
        most = (int(counts[: shapes.tiles].max()) + 1) // 2
        taps = np.zeros((shapes.tiles, 2 * most), np.int64)
        for k, (_, width) in enumerate(shapes.listed[: shapes.tiles]):
            row, place = np.divmod(np.arange(counts[k]), width * block.channels)
            taps[k, : counts[k]] = row * block.width * block.channels + place
        rows, columns = -(-block.height // shapes.step), -(-block.width // shapes.step)
        tiles = cls(
            pairs=allocate(rows, columns, shapes.tiles, most, dtype=np.int32),
            grains=allocate(rows, columns, shapes.tiles),
            means=allocate(rows, columns, len(counts), dtype=np.float64),
            spreads=allocate(rows, columns, len(counts)),
            factors=allocate(rows + 2 * MARGIN, columns + 2 * MARGIN, len(counts), 2),
            counts=counts,
            taps=taps,
            dither=(np.arange(2 * most) * _GOLDEN % 1 * 0.98 - 0.49).astype(np.float32),
            centred=allocate(2 * most + 1),
        )
        tiles.factors[:] = np.nan
        return tiles

    def cut(self, shapes: Shapes, block: Block, top: int, left: int) -> None:
        """Take the lattice whose first corner is at (`top`, `left`) in the block."""
        start, room = top * block.width + left, (block.height - top, block.width - left)
        _cut(self, block.values, start, block.width, block.channels, room, shapes.step, shapes.table)


@kernel
def _cut(
    tiles: Tiles,
    block: Floats,
    start: int,
    width: int,
    channels: int,
    room: tuple[int, int],
    step: int,
    shapes: Ints,
) -> None:
    means, spreads, factors = tiles.means, tiles.spreads, tiles.factors
    rows, columns, leaves = tiles.grains.shape[:3]
    for i in range(rows):
        for j in range(columns):
            for shape in range(len(shapes)):
                count, here = tiles.counts[shape], (i * columns + j) * len(shapes)
                factor = 2 * (((i + MARGIN) * factors.shape[1] + j + MARGIN) * len(shapes) + shape)
                part = part_of(shapes, shape)
                top, left = (i - (part.height - 1) // step) * step, (j - (part.width - 1) // step) * step
                if not (0 <= top <= room[0] - part.height and 0 <= left <= room[1] - part.width):
                    store(factors, factor + 1, np.nan)
                    continue
                if shape < leaves:
                    first = (start + top * width + left) * channels
                    mean, spread = _round(tiles, block, first, shape, (i * columns + j) * leaves + shape)
                    difference = single(0.0)
                else:
                    a, b = part.first - (part.up * columns + part.left) * len(shapes), part.second
                    share = tiles.counts[part.second] / count
                    precise = load(means, here, b) - load(means, here, a)
                    mean, difference = load(means, here, a) + precise * share, single(precise)
                    between = difference * difference * (share * tiles.counts[part.first])
                    spread = load(spreads, here, a) + load(spreads, here, b) + between
                store(means, here + shape, mean)
                store(spreads, here + shape, spread)
                store(factors, factor, difference)
                store(factors, factor + 1, scale_of(single(mean), spread, count))


@subroutine
def _round(tiles: Tiles, block: Floats, first: int, shape: int, tile: int) -> tuple[Vector, Vector]:
    """Write the pairs and the grain of the tile at `first`, and return its mean and spread."""
    count, taps, centred = tiles.counts[shape], shape * tiles.taps.shape[1], tiles.centred
    anchor = load(block, first)
    shift = spread = peak = single(0.0)
    for t in range(count):
        value = load(block, first, item(tiles.taps, taps, t)) - anchor
        shift += value
        store(centred, t, value)
    shift *= 1 / count
    store(centred, count, shift)  # An odd count ends in a zero.
    for t in range(0, count, 2):
        low, high = load(centred, t) - shift, load(centred, t + 1) - shift
        both = low * low + high * high
        spread += both
        peak = where(both > peak, both, peak)
    by_norm, by_peak = spread * (1 / (46340 - count**0.5) ** 2), peak * (1 / 32760**2)
    gain = 1.0 / sqrt(where(by_norm > by_peak, by_norm, by_peak) + 1e-36)
    squares = whole(0)
    for t in range((count + 1) // 2):
        low = (load(centred, 2 * t) - shift) * gain + item(tiles.dither, 2 * t, 0)
        high = (load(centred, 2 * t + 1) - shift) * gain + item(tiles.dither, 2 * t, 1)
        pair = paired(low, high)
        squares = add_products(squares, pair, pair)
        store(tiles.pairs, tile * tiles.pairs.shape[3] + t, pair)
    store(tiles.grains, tile, sqrt(spread / (single(squares) + 1e-9)))
    return double(anchor) + shift, spread
