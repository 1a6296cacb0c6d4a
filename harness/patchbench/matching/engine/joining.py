"""The inner loops of `tiled`: the products of tiles, and their joining into fragments.

They take a **chunk** of offsets at a time, few enough for the nodes in use to stay in the cache: ``(first down, how
many down, first across, how many across)``, in steps of the lattice.
"""

from typing import NamedTuple

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.matching.engine.blocks import NO_MATCH
from patchbench.matching.engine.direct import BATCH
from patchbench.matching.engine.memory import allocate, item, load, prefetch, store
from patchbench.matching.engine.nodes import Plan
from patchbench.matching.engine.tiles import MARGIN, Tiles
from patchbench.matching.engine.vectors import add_products, single, where, whole
from patchbench.matching.jit import kernel, subroutine

LONGEST_RUN = MARGIN + 1
"""The most offsets along one side of a chunk."""


class Scratch(NamedTuple):
    """One thread's working memory."""

    slots: Floats
    """Each has a vector for each offset of the chunk."""
    offsets: Ints
    """How far each offset leads in the image's factors."""
    partners: Ints
    """For each source of a band and each offset: how far it leads back in the sources' tiles, and the offset."""
    moves: Floats
    """Each offset as a place in the block."""
    queue: Ints
    """The tiles to multiply, and their offsets."""

    @classmethod
    def of(cls, plan: Plan) -> "Scratch":
        most, sources = LONGEST_RUN**2, plan.tiles.shape[3]
        slots = allocate(plan.slots, most)
        slots[:] = 0
        partners, queue = np.zeros((2, 2, most * sources + BATCH), np.int64)
        return cls(slots, np.empty(most, np.int64), partners, np.empty(most, np.float32), queue)


@kernel
def join(
    plan: Plan,
    tiles: Tiles,
    last: tuple[int, int],
    chunk: tuple[int, int, int, int],
    phase: int,
    width: int,
    step: int,
    scratch: Scratch,
    leaders: Floats,
) -> None:
    """Score every node at each offset of `chunk`, and update the leaders. The image's tiles end at `last`."""
    down, tall, across, wide = chunk
    slots, offsets, partners, moves, _ = scratch
    bands, rows, columns, together, leaves = plan.tiles.shape
    factors, count = tiles.factors, tall * wide
    for k in range(count):
        u, v = down + k // wide, across + k % wide
        offsets[k] = 2 * ((u + MARGIN) * factors.shape[1] + v + MARGIN) * factors.shape[2]
        moves[k] = phase + (u * width + v) * step
        back = (MARGIN - u) * columns + MARGIN - v
        for source in range(together):
            partners[0, source * count + k] = (back * together + source) * leaves
            partners[1, source * count + k] = k
        store(slots, k, 0.0)
    rows, columns = rows - 2 * MARGIN, columns - 2 * MARGIN
    start, stop = min(max(1 - wide - across, 0), columns), max(min(last[1] + 1 - across, columns), 0)
    for band in range(bands):
        for row in range(1 - tall - min(down, 0), min(last[0] + 1 - down, rows)):
            # This row of the image is the last that the sources' row meets.
            if row + down + tall - 1 <= last[0]:
                for column in range(max(across, 0), min(last[1] + 1, columns + across + wide - 1)):
                    _multiply(plan, band, tiles, row + down + tall - 1, column, count, scratch)
            if row < 0:
                continue
            line = (band * rows + row) * columns
            for n in range(plan.starts[line + start], plan.starts[line + stop]):
                node = plan.nodes[np.uintp(n)]
                if node.top <= -down - tall or node.left <= -across - wide:
                    continue
                here, leader, contrast = node.factors, node.leader, node.contrast
                a, b, own = node.first * count, node.second * count, node.slot * count
                if leader < 0:
                    for k in range(count):
                        between = contrast * load(factors, here, item(offsets, 0, k))
                        store(slots, own + k, load(slots, a, k) + load(slots, b, k) + between)
                    continue
                prefetch(leaders, 2 * leader + 16)  # They are too many for the cache.
                prefetch(leaders, 2 * leader + 17)
                best = move = single(NO_MATCH)
                for k in range(count):
                    offset = item(offsets, 0, k)
                    joined = load(slots, a, k) + load(slots, b, k) + contrast * load(factors, here, offset)
                    if own >= 0:
                        store(slots, own + k, joined)
                    score = joined * load(factors, here + 1, offset)
                    move = where(score > best, item(moves, 0, k), move)
                    best = where(score > best, score, best)
                held, held_place = load(leaders, 2 * leader), load(leaders, 2 * leader + 1)
                better = (best > held) | ((best == held) & (move < held_place))
                store(leaders, 2 * leader, where(better, best, held))
                store(leaders, 2 * leader + 1, where(better, move, held_place))


@subroutine
def _multiply(
    plan: Plan, band: int, tiles: Tiles, row: int, column: int, offsets: int, scratch: Scratch
) -> None:
    """Multiply the tiles at one corner of the image with all the sources' that the chunk brings to it."""
    slots, _, partners, _, queue = scratch
    _, rows, columns, together, leaves = plan.tiles.shape
    pairs, pitch = plan.pairs, plan.pairs.shape[1]
    for shape in range(leaves):
        here, queued = ((band * rows + row) * columns + column) * together * leaves + shape, 0
        for k in range(together * offsets):
            tile = item(plan.tiles, here, item(partners, 0, k))
            queue[0, np.uintp(queued)], queue[1, np.uintp(queued)] = (
                tile,
                item(partners, partners.shape[1], k),
            )
            queued += tile > 0
        own, count = (row * tiles.grains.shape[1] + column) * leaves + shape, (tiles.counts[shape] + 1) // 2
        for k in range(0, queued, BATCH):
            w0, w1, w2, w3 = item(queue, k, 0), item(queue, k, 1), item(queue, k, 2), item(queue, k, 3)
            w4, w5, w6, w7 = item(queue, k, 4), item(queue, k, 5), item(queue, k, 6), item(queue, k, 7)
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = whole(0)
            for t in range(count):
                pair = load(tiles.pairs, own * pitch, t)
                s0 = add_products(s0, pair, item(pairs, w0 * pitch, t))
                s1 = add_products(s1, pair, item(pairs, w1 * pitch, t))
                s2 = add_products(s2, pair, item(pairs, w2 * pitch, t))
                s3 = add_products(s3, pair, item(pairs, w3 * pitch, t))
                s4 = add_products(s4, pair, item(pairs, w4 * pitch, t))
                s5 = add_products(s5, pair, item(pairs, w5 * pitch, t))
                s6 = add_products(s6, pair, item(pairs, w6 * pitch, t))
                s7 = add_products(s7, pair, item(pairs, w7 * pitch, t))
            sums = (s0, s1, s2, s3, s4, s5, s6, s7)
            for j in range(BATCH):
                if k + j < queued:
                    tile, offset = item(queue, k, j), item(queue, queue.shape[1] + k, j)
                    grain = load(tiles.grains, own) * item(plan.grains, 0, tile)
                    store(slots, item(plan.homes, 0, tile) * offsets + offset, single(sums[j]) * grain)
