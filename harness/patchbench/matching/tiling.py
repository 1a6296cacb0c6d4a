"""The plan for `tiled`: which fragments lie on a lattice, and how each is joined from the lattice's tiles.

A **node** is a rectangle of tiles in one source. It is the union of two halves, cut across its longer side,
and fragments that overlap share their halves. With Δ for the difference between the halves' means,

    product(A ∪ B) = product(A) + product(B) + Δ_source · Δ_image · |A| |B| / (|A| + |B|)

where a product is taken about the rectangle's own means (the pairwise update of Chan, Golub and LeVeque).
Nothing large is ever subtracted, so float32 is enough for the faintest window.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from patchbench.arrays import Bools, Floats, Ints
from patchbench.matching import costs, moments
from patchbench.matching.blocks import Table
from patchbench.matching.jit import kernel

CHUNK = 7
"""Offsets are taken at most 7×7 at a time, so that the nodes in use stay in the cache."""
RING = CHUNK + 1
"""Rows of tiles whose products are held at once."""
_SIDES = (2, 3, 4, 5, 6, 8, 12, 16)
_LARGEST = 2**23
"""The vectors of working memory that a lattice may need."""

Shape = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Lattice:
    """Square tiles of `side` cells, and the `members` that are made of whole ones."""

    side: int
    members: Ints
    reach: Ints
    """How far a member may move from its own place: ``(least down, least across, most down, most across)``."""


class Plan(NamedTuple):
    """Everything that the kernel needs of the sources. The nodes come in the order in which it joins them."""

    tiles: Ints
    """``(sources, rows, columns)``: each tile's row in `weights`, or -1."""
    weights: Floats
    shapes: Ints
    """``(height, width, first half, second half, the second's row, its column)``. Shape 0 is a tile."""
    starts: Ints
    """The first node of each ``source * rows + row`` in which nodes end."""
    nodes: Ints
    """``(shape, row, column, the slots of its halves, its own slot or -1, its leader or -1)``."""
    contrasts: Floats
    """The source's part of each node's last term."""
    slots: int


def cheapest_lattice(
    windows: Ints, bounds: list[Ints], limits: list[Shape], otherwise: Floats, channels: int, blocks: int
) -> Lattice | None:
    """The lattice that saves the most, where template k would `otherwise` cost ``otherwise[k]``.

    `bounds` and `limits` have one entry for each size of encoding.
    """
    own, shapes = windows[:, 1:3], windows[:, 3:]
    least = np.min([(each[:, :2] - own).min(axis=0) for each in bounds], axis=0)
    most = np.max([(each[:, 2:] - own).max(axis=0) for each in bounds], axis=0)
    regular = np.ones(len(windows), bool)
    for each, limit in zip(bounds, limits, strict=True):
        wanted = np.hstack([np.maximum(own + least, 0), np.minimum(own + most, limit - shapes)])
        regular &= ~(each != wanted).any(axis=1)
    best, most_saved = None, 0.0
    common = np.gcd(shapes[:, 0], shapes[:, 1])
    for side in sorted({*_SIDES, int(np.gcd.reduce(common))}, reverse=True):
        members = np.flatnonzero(regular & (common % side == 0))
        if otherwise[members].sum() <= most_saved:
            continue
        phases = own[members, 0] % side * side + own[members, 1] % side
        members = members[phases == np.bincount(phases).argmax()]
        lattice = Lattice(side, members, np.concatenate([least, most]))
        saved = otherwise[members].sum() - blocks * _cost(
            lattice, windows[members], max(limits), channels, blocks
        )
        if saved > most_saved:
            best, most_saved = lattice, saved
    return best


def _cost(lattice: Lattice, windows: Ints, limit: Shape, channels: int, blocks: int) -> float:
    side = lattice.side
    sizes = windows[:, 3:] // side
    extent = np.array([(windows[:, k] + windows[:, k + 2]).max() - windows[:, k].min() for k in (1, 2)])
    room = int(np.count_nonzero(np.bincount(windows[:, 0]))) * int(extent.prod()) // side**2
    shapes = len(_closure(_distinct_shapes(sizes)[0]))
    covered = int((sizes[:, 0] * sizes[:, 1]).sum())
    tiles, nodes = min(room, covered), min(room * shapes, covered, 2 * room + 3 * len(windows))
    moves = lattice.reach[2:] - lattice.reach[:2] + 1
    cells = int(np.minimum(extent + moves, limit).prod())
    if cells * (2 * channels + 8 * shapes / side**2) > _LARGEST or room > _LARGEST:
        return np.inf
    offsets = float(np.minimum(moves, limit).prod())
    return costs.tiled(offsets, tiles, side * side * channels, nodes, cells, shapes, blocks)


def _distinct_shapes(sizes: Ints) -> tuple[list[Shape], list[Bools]]:
    codes = sizes[:, 0] << 32 | sizes[:, 1]
    distinct = np.unique(codes).tolist()
    return [divmod(code, 1 << 32) for code in distinct], [codes == code for code in distinct]


def _halves(shape: Shape) -> tuple[Shape, Shape, Shape]:
    """The two halves' shapes, and where the second starts."""
    height, width = shape
    if height >= width:
        return (height - height // 2, width), (height // 2, width), (height - height // 2, 0)
    return (height, width - width // 2), (height, width // 2), (0, width - width // 2)


def _closure(shapes: list[Shape]) -> list[Shape]:
    """`shapes` and all their parts, each after its halves."""
    known, pending = {(1, 1)}, list(shapes)
    while pending:
        if (shape := pending.pop()) not in known:
            known.add(shape)
            pending += _halves(shape)[:2]
    return sorted(known)


def plan(planes: Table, windows: Ints, side: int) -> tuple[Plan, Ints, Floats]:
    """The plan for `windows` on one lattice, with each window's leader and scale."""
    sources, source = np.unique(windows[:, 0], return_inverse=True)
    origin = windows[:, 1:3].min(axis=0)
    corners, sizes = (windows[:, 1:3] - origin) // side, windows[:, 3:] // side
    rows, columns = (corners + sizes).max(axis=0).tolist()
    key = (source * rows + corners[:, 0]) * columns + corners[:, 1]
    asked = dict(zip(*_distinct_shapes(sizes), strict=True))
    shapes = _closure(list(asked))

    # From the largest shape down, list the corners at which it is needed.
    needed = defaultdict(list, {shape: [key[mask]] for shape, mask in asked.items()})
    keys = {}
    for shape in reversed(shapes):
        keys[shape] = np.unique(np.concatenate(needed[shape]))
        if shape != (1, 1):
            first, second, (down, across) = _halves(shape)
            needed[first].append(keys[shape])
            needed[second].append(keys[shape] + down * columns + across)
    base = dict(zip(shapes, np.cumsum([0, *(len(keys[shape]) for shape in shapes)]).tolist(), strict=False))

    def numbers(shape: Shape, wanted: Ints) -> Ints:
        return np.asarray(base[shape] + np.searchsorted(keys[shape], wanted))

    every_key = np.concatenate([keys[shape] for shape in shapes])
    line, column = np.divmod(every_key, columns)
    count, leaves = len(every_key), len(keys[1, 1])
    tiles = np.full((len(sources), rows, columns), -1)
    tiles.flat[keys[1, 1]] = np.arange(leaves)
    cut = np.full((leaves, 5), side)
    cut[:, 0], cut[:, 1], cut[:, 2] = (
        sources[line[:leaves] // rows],
        line[:leaves] % rows * side + origin[0],
        column[:leaves] * side + origin[1],
    )
    means, spreads, contrasts = np.zeros((3, count))
    weights, means[:leaves], spreads[:leaves] = moments.centred(planes, cut, moments.Sampling(side, side))

    # From the smallest up, join the sources' moments as the kernel will join the images'.
    table = np.zeros((len(shapes), 6), np.int64)
    table[:, :2] = shapes
    kinds = np.repeat(np.arange(len(shapes)), [len(keys[shape]) for shape in shapes])
    halves = np.full((count, 2), -1)
    for index, shape in enumerate(shapes[1:], 1):
        first, second, (down, across) = _halves(shape)
        table[index, 2:] = shapes.index(first), shapes.index(second), down, across
        these = slice(base[shape], base[shape] + len(keys[shape]))
        a, b = numbers(first, keys[shape]), numbers(second, keys[shape] + down * columns + across)
        share, difference = second[0] * second[1] / (shape[0] * shape[1]), means[b] - means[a]
        contrasts[these] = difference * share * first[0] * first[1] * weights.shape[1]
        means[these] = means[a] + share * difference
        spreads[these] = spreads[a] + spreads[b] + contrasts[these] * difference
        halves[these, 0], halves[these, 1] = a, b

    node = np.empty(len(windows), np.int64)
    for shape, mask in asked.items():
        node[mask] = numbers(shape, key[mask])
    scales = moments.scales_of(means[node], spreads[node], sizes[:, 0] * sizes[:, 1] * weights.shape[1])
    wanted = np.zeros(count, bool)
    wanted[node] = True
    # A node is joined as soon as its last tile is there. A tile is a node only if it is a fragment itself.
    order = np.flatnonzero(wanted | (kinds > 0))
    last = every_key[order] + (table[kinds[order], 0] - 1) * columns + table[kinds[order], 1] - 1
    order = order[np.argsort(last, kind="stable")]
    starts = np.searchsorted(np.sort(last), np.arange(len(sources) * rows + 1) * columns)
    leader = np.full(count, -1)
    leader[order[wanted[order]]] = np.arange(np.count_nonzero(wanted))

    nodes = np.empty((len(order), 7), np.int32)
    nodes[:, 0], nodes[:, 1], nodes[:, 2], nodes[:, 6] = (
        kinds[order],
        line[order] % rows,
        column[order],
        leader[order],
    )
    slot = line % rows % RING * columns + column
    uses = np.bincount(halves[leaves:].ravel(), minlength=count)
    slots = _assign_slots(order, halves, leaves, RING * columns, uses, slot, np.empty(count, np.int64), nodes)
    return (
        Plan(tiles, weights, table, starts, nodes, contrasts[order].astype(np.float32), slots),
        leader[node],
        scales,
    )


@kernel
def _assign_slots(
    order: Ints, halves: Ints, leaves: int, nothing: int, uses: Ints, slot: Ints, free: Ints, nodes: Ints
) -> int:
    """Give each node the slot that was freed last, which is the likeliest to be in the cache.

    The tiles have their slots already, below the slot `nothing`, which holds zeros.
    """
    slots, spare = nothing + 1, 0
    for k in range(len(order)):
        node = order[k]
        nodes[k, 3], nodes[k, 4], nodes[k, 5] = slot[node], nothing, -1
        if node < leaves:
            continue
        for side in range(2):
            half = halves[node, side]
            nodes[k, 3 + side] = slot[half]
            uses[half] -= 1
            if uses[half] == 0 and half >= leaves:
                free[spare] = slot[half]
                spare += 1
        if uses[node] and spare:
            spare -= 1
            nodes[k, 5] = slot[node] = free[spare]
        elif uses[node]:
            nodes[k, 5] = slot[node] = slots
            slots += 1
    return slots
