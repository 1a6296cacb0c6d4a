"""Correlation of many overlapping fragments on a lattice, for a few additions each whatever their area.

Each tile of a source is multiplied once with the image at every offset, and `tiling` says how to join these
products into fragments. The offsets are taken one **phase** at a time: those that are equal modulo the side of
a tile. Within a phase the image is a lattice of tiles too, whose moments are joined in the same way, once
for all sources, and each tile that is loaded meets many of the other's.

Whatever lies outside an image is NaN, which spreads to every score that depends on it and never wins. So the
images of a block may differ in size.
"""

from itertools import pairwise, product

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.matching import tiling
from patchbench.matching.blocks import NO_MATCH, Best, Block, Leaders, Table, in_blocks
from patchbench.matching.direct import BATCH
from patchbench.matching.jit import kernel, subroutine
from patchbench.matching.moments import Sampling, scale_of
from patchbench.matching.tiling import CHUNK, RING, Lattice, Plan
from patchbench.matching.vectors import allocate, double, item, load, single, store, where

_SLOT = CHUNK * CHUNK
"""Vectors to a node: one for each offset of a chunk."""
_MARGIN = CHUNK - 1
"""Tiles of NaN around the moments of an image, so that a node can take every offset of a chunk unchecked."""


def find(planes: Table, windows: Ints, lattice: Lattice, images: Table, threads: int, best: Best) -> None:
    """Add to `best` the matches of the lattice's members."""
    side, windows = lattice.side, windows[lattice.members]
    plan, leader, scales = tiling.plan(planes, windows, side)
    origin = windows[:, 1:3].min(axis=0)
    corner = np.maximum(origin + lattice.reach[:2], 0)
    far = (windows[:, 1:3] + windows[:, 3:]).max(axis=0) + lattice.reach[2:]
    height, width = (np.minimum(far, images.entries[:, 1:].max(axis=0)) - corner).tolist()
    # Where the sources' first tile may lie in the block.
    top, left, bottom, right = (lattice.reach + np.tile(origin - corner, 2)).tolist()
    by_size = np.lexsort(images.entries[:, 1:].T)
    lanes = np.column_stack([by_size, np.tile(corner, (len(images), 1))])
    taps = Sampling(side, side).taps(width, images.channels)

    def work(blocks: list[Ints]) -> None:
        block = Block(images, height, width)
        tiles = allocate(height // side, width // side, len(taps))
        grid = len(plan.shapes), height // side + 2 * _MARGIN, width // side + 2 * _MARGIN
        means, spreads, factors = allocate(*grid, dtype=np.float64), allocate(*grid), allocate(*grid, 2)
        slots = allocate(plan.slots, _SLOT)
        means[:], spreads[:], factors[:], slots[:] = np.nan, np.nan, np.nan, 0
        steps, moves, queue = (
            np.empty(_SLOT, np.int64),
            np.empty(_SLOT, np.float32),
            np.empty((2, _SLOT + BATCH), np.int64),
        )
        for some in blocks:
            block.fill(some, np.nan)
            leaders = Leaders.none(leader.max() + 1)
            for y, x in product(range(side), repeat=2):
                chunks = list(product(_chunks(top - y, bottom - y, side), _chunks(left - x, right - x, side)))
                if not chunks:
                    continue
                size = (height - y) // side, (width - x) // side
                phase = y * width + x
                _measure(
                    block.values, phase, width, side, taps, size, plan.shapes, tiles, means, spreads, factors
                )
                for down, across in chunks:
                    _join(
                        plan,
                        tiles,
                        size,
                        factors,
                        (*down, *across),
                        phase,
                        width,
                        side,
                        steps,
                        moves,
                        queue,
                        slots,
                        leaders.scores,
                        leaders.places,
                    )
            best.add(lattice.members, leaders, leader, scales, some, width)

    in_blocks(lanes, threads, work)
    flat = scales == 0  # Whatever is left of their products is rounding, and must not choose a place.
    best.cells[lattice.members[flat]] = np.maximum(windows[flat, 1:3] + lattice.reach[:2], 0)[:, None]


def _chunks(least: int, most: int, side: int) -> list[tuple[int, int]]:
    """The multiples of `side` from `least` to `most`, in tiles, as runs ``(first, count)``."""
    first, stop = -(-least // side), most // side + 1
    # Runs of four fill whole batches of products. The last takes what is left, up to `CHUNK` in all.
    starts = [first, *range(first + 4, stop - 3, 4)] if first < stop else []
    return [(start, end - start) for start, end in pairwise([*starts, stop])]


@kernel
def _measure(
    block: Floats,
    phase: int,
    width: int,
    side: int,
    taps: Ints,
    size: tuple[int, int],
    shapes: Ints,
    tiles: Floats,
    means: Floats,
    spreads: Floats,
    factors: Floats,
) -> None:
    """Cut the block into `size` centred `tiles` from the place `phase` on, and join their moments.

    For each shape and corner, `factors` gets the difference between the halves' means, and the scale.
    """
    rows, columns, count = tiles.shape[:3]
    pitch, plane = means.shape[2], means.shape[1] * means.shape[2]
    for i in range(rows):
        for j in range(columns):
            mean, spread = double(np.nan), single(np.nan)
            if i < size[0] and j < size[1]:
                first, tile = (phase + (i * width + j) * side) * (count // side**2), (i * columns + j) * count
                anchor, shift, spread = load(block, first), single(0.0), single(0.0)
                for t in range(count):
                    shift += load(block, first, item(taps, 0, t)) - anchor
                shift *= 1 / count
                for t in range(count):
                    value = load(block, first, item(taps, 0, t)) - anchor - shift
                    spread += value * value
                    store(tiles, tile + t, value)
                mean = double(anchor) + shift
            here = (i + _MARGIN) * pitch + j + _MARGIN
            store(means, here, mean)
            store(spreads, here, spread)
            store(factors, 2 * here, 0.0)
            store(factors, 2 * here + 1, scale_of(single(mean), spread, count))
    for shape in range(1, len(shapes)):
        tall, wide, a, b = shapes[shape, 0], shapes[shape, 1], shapes[shape, 2], shapes[shape, 3]
        share = shapes[b, 0] * shapes[b, 1] / (tall * wide)
        weight = share * shapes[a, 0] * shapes[a, 1] * count
        a, b = a * plane, b * plane + shapes[shape, 4] * pitch + shapes[shape, 5]
        for i in range(_MARGIN, _MARGIN + rows - tall + 1):
            for k in range(i * pitch + _MARGIN, i * pitch + _MARGIN + columns - wide + 1):
                precise = load(means, b + k) - load(means, a + k)
                mean, difference = load(means, a + k) + precise * share, single(precise)
                spread = load(spreads, a + k) + load(spreads, b + k) + difference * difference * weight
                here = shape * plane + k
                store(means, here, mean)
                store(spreads, here, spread)
                store(factors, 2 * here, difference)
                store(factors, 2 * here + 1, scale_of(single(mean), spread, tall * wide * count))


@kernel
def _join(
    plan: Plan,
    tiles: Floats,
    size: tuple[int, int],
    factors: Floats,
    chunk: tuple[int, int, int, int],
    phase: int,
    width: int,
    side: int,
    steps: Ints,
    moves: Floats,
    queue: Ints,
    slots: Floats,
    leaders: Floats,
    places: Floats,
) -> None:
    """Score every node at each offset of `chunk`, and update the leaders."""
    down, tall, across, wide = chunk
    sources, rows, _ = plan.tiles.shape
    nodes, pitch, plane = plan.nodes, factors.shape[2], factors.shape[1] * factors.shape[2]
    for u in range(tall):
        for v in range(wide):
            steps[u * wide + v], moves[u * wide + v] = 2 * (u * pitch + v), (u * width + v) * side
    for source in range(sources):
        for row in range(1 - tall, rows):
            # This row of the image is the last that the source's row meets.
            if 0 <= row + down + tall - 1 < size[0]:
                _multiply(plan, source, tiles, row + down + tall - 1, size[1], chunk, queue, slots)
            if row < 0:
                continue
            for n in range(plan.starts[source * rows + row], plan.starts[source * rows + row + 1]):
                shape, i, j = (
                    item(nodes, 7 * n, 0),
                    item(nodes, 7 * n, 1) + down,
                    item(nodes, 7 * n, 2) + across,
                )
                if (
                    i <= -tall
                    or j <= -wide
                    or i > size[0] - item(plan.shapes, 6 * shape, 0)
                    or j > size[1] - item(plan.shapes, 6 * shape, 1)
                ):
                    continue
                a, b = item(nodes, 7 * n, 3) * _SLOT, item(nodes, 7 * n, 4) * _SLOT
                own, leader = item(nodes, 7 * n, 5) * _SLOT, item(nodes, 7 * n, 6)
                contrast, here = (
                    item(plan.contrasts, 0, n),
                    2 * (shape * plane + (i + _MARGIN) * pitch + j + _MARGIN),
                )
                if leader < 0:
                    for k in range(tall * wide):
                        between = contrast * load(factors, here, item(steps, 0, k))
                        store(slots, own + k, load(slots, a, k) + load(slots, b, k) + between)
                    continue
                best = move = single(NO_MATCH)
                for k in range(tall * wide):
                    step = item(steps, 0, k)
                    joined = load(slots, a, k) + load(slots, b, k) + contrast * load(factors, here, step)
                    if own >= 0:
                        store(slots, own + k, joined)
                    score = joined * load(factors, here + 1, step)
                    move = where(score > best, item(moves, 0, k), move)
                    best = where(score > best, score, best)
                place = move + (phase + (i * width + j) * side)
                held, held_place = load(leaders, leader), load(places, leader)
                better = (best > held) | ((best == held) & (place < held_place))
                store(leaders, leader, where(better, best, held))
                store(places, leader, where(better, place, held_place))


@subroutine
def _multiply(
    plan: Plan,
    source: int,
    tiles: Floats,
    row: int,
    length: int,
    chunk: tuple[int, int, int, int],
    queue: Ints,
    slots: Floats,
) -> None:
    """Multiply each tile in one row of the image with the source's tiles that the chunk brings to it."""
    down, tall, across, wide = chunk
    _, rows, columns = plan.tiles.shape
    weights, count = plan.weights, tiles.shape[2]
    for column in range(max(across, 0), min(length, columns + across + wide - 1)):
        queued = 0
        for i in range(max(row - down - tall + 1, 0), min(row - down + 1, rows)):
            for j in range(max(column - across - wide + 1, 0), min(column - across + 1, columns)):
                tile = item(plan.tiles, (source * rows + i) * columns, j)
                queue[0, np.uintp(queued)] = tile * count
                queue[1, np.uintp(queued)] = (
                    (i % RING * columns + j) * _SLOT + (row - down - i) * wide + column - across - j
                )
                queued += tile >= 0
        for k in range(queued, queued + BATCH):
            queue[0, np.uintp(k)] = 0
        first = (row * tiles.shape[1] + column) * count
        for k in range(0, queued, BATCH):
            w0, w1, w2, w3 = item(queue, k, 0), item(queue, k, 1), item(queue, k, 2), item(queue, k, 3)
            w4, w5, w6, w7 = item(queue, k, 4), item(queue, k, 5), item(queue, k, 6), item(queue, k, 7)
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = single(0.0)
            for t in range(count):
                value = load(tiles, first, t)
                s0 += item(weights, w0, t) * value
                s1 += item(weights, w1, t) * value
                s2 += item(weights, w2, t) * value
                s3 += item(weights, w3, t) * value
                s4 += item(weights, w4, t) * value
                s5 += item(weights, w5, t) * value
                s6 += item(weights, w6, t) * value
                s7 += item(weights, w7, t) * value
            products = (s0, s1, s2, s3, s4, s5, s6, s7)
            for j in range(BATCH):
                if k + j < queued:
                    store(slots, item(queue, queue.shape[1] + k, j), products[j])
