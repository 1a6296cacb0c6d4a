"""Correlation of many overlapping fragments on a lattice, for a few additions each whatever their area.

Each tile of a source is multiplied once with the image at every offset, and `nodes` says how to join these products
into fragments. The offsets are taken one **phase** at a time: those that are equal modulo the lattice's step. Within a
phase the image is a lattice of `tiles` too, which is cut once for all sources, and each tile that is loaded meets
many of the other's. The images of a block may differ in size.
"""

from collections import defaultdict
from itertools import groupby, pairwise, product
from operator import itemgetter
from threading import Lock

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.matching.engine import nodes
from patchbench.matching.engine.blocks import NO_MATCH, Block, Table, blocks_of, in_threads, offer
from patchbench.matching.engine.joining import LONGEST_RUN, Scratch, join
from patchbench.matching.engine.lattices import Lattice
from patchbench.matching.engine.memory import allocate, at
from patchbench.matching.engine.tiles import Tiles
from patchbench.matching.jit import kernel
from patchbench.matching.types import Matches

_MOST_NODES = 2**17
"""Sources are taken in parts of about this many possible nodes, which bounds the memory."""


def find(planes: Table, windows: Ints, lattice: Lattice, images: Table, threads: int, best: Matches) -> None:
    """Offer `best` the matches of the lattice's members."""
    by_size = np.lexsort(images.entries[:, 1:].T).tolist()
    blocks = blocks_of(np.array(list(product(by_size, *map(range, lattice.shifts)))))
    parts, lock = _parts(windows, lattice, -(-threads // len(blocks))), Lock()
    flat: list[Ints] = []

    def work(jobs: list[tuple[int, Ints]]) -> None:
        for index, its_jobs in groupby(jobs, key=itemgetter(0)):
            part = _Part(planes, windows, parts[index], lattice, images)
            flat.append(parts[index][part.scales == 0])
            for _, lanes in its_jobs:
                part.match(lanes, best, lock)

    in_threads(list(product(range(len(parts)), blocks)), threads, work)
    # Whatever is left of a flat template's products is rounding, and must not choose a place.
    which = np.concatenate(flat)
    best.positions[which] = np.maximum(windows[which, 1:3] + lattice.reach[:2], 0)[:, None]


def _parts(windows: Ints, lattice: Lattice, fewest: int) -> list[Ints]:
    """The members, by panel and then by runs of sources: at least `fewest` parts, if there are sources enough."""
    source, top, left = windows[lattice.members, :3].T
    down, across = (
        (own - own.min()) * -(-(np.ptp(own) + 1) // side) // (np.ptp(own) + 1)
        for own, side in zip((top, left), lattice.panel, strict=True)
    )
    sources, rank = np.unique(source, return_inverse=True)
    corners = np.minimum((np.ptp(top), np.ptp(left)), lattice.panel) // lattice.shapes.step + 1
    runs = max(-(-len(sources) * len(lattice.shapes.listed) * corners.prod() // _MOST_NODES), fewest)
    part = (down * (across.max() + 1) + across) * runs + rank * runs // len(sources)
    order = np.argsort(part, kind="stable")
    return np.split(lattice.members[order], np.flatnonzero(np.diff(part[order])) + 1)


class _Part:
    """Some members of a lattice, ready for any block of images."""

    def __init__(self, planes: Table, windows: Ints, members: Ints, lattice: Lattice, images: Table) -> None:
        self._members, self._shapes, own = members, lattice.shapes, windows[members]
        _, top, left, tall, wide = own.T
        origin, far = np.array([top.min(), left.min()]), np.array([(top + tall).max(), (left + wide).max()])
        least, most = lattice.reach.reshape(2, 2)
        self._corner = np.maximum(origin + least, np.subtract(1, lattice.shifts))
        size = np.minimum(far + most, images.entries[:, 1:].max(axis=0)) - self._corner
        self._block = Block(images, *size.tolist())
        self._tiles = Tiles.of(self._shapes, self._block)
        # Offsets are counted as the place of the sources' origin in the block.
        reach = zip(
            (origin + least - self._corner).tolist(),
            (origin + most - self._corner).tolist(),
            lattice.shifts,
            strict=True,
        )
        self._phases = [_phases(*axis, self._shapes.step) for axis in reach]
        self._starts = (top - origin[0]) * self._block.width + left - origin[1]
        pitch = self._tiles.factors.shape[1]
        self._plan, self._leader, self.scales = nodes.plan(planes, own, origin, self._shapes, pitch)
        self._scratch, self._leaders = Scratch.of(self._plan), allocate(self._leader.max() + 1, 2)

    def match(self, lanes: Ints, best: Matches, lock: Lock) -> None:
        """`lanes` are ``(image, shift down, shift across)``."""
        block, tiles, leaders, step = self._block, self._tiles, self._leaders, self._shapes.step
        lanes = np.add(lanes, (0, *self._corner))
        tall, wide = self._shapes.table[:, :2].min(axis=0).tolist()
        block.fill(lanes)
        leaders[:] = NO_MATCH
        for (y, downs), (x, acrosses) in product(*self._phases):
            tiles.cut(self._shapes, block, y, x)
            last = (block.height - y - tall) // step, (block.width - x - wide) // step
            phase = y * block.width + x
            for down, across in product(downs, acrosses):
                join(self._plan, tiles, last, down + across, phase, block.width, step, self._scratch, leaders)
        with lock:
            _merge(
                self._members,
                self._leader,
                self.scales,
                self._starts,
                leaders,
                lanes,
                block.width,
                best.scores,
                best.positions,
            )


def _phases(least: int, most: int, shifts: int, step: int) -> list[tuple[int, list[tuple[int, int]]]]:
    """The offsets that cover `least` to `most` when the lanes add less than `shifts`: for each phase, its runs."""
    by_phase = defaultdict(list)
    for offset in sorted({*range(least, most - shifts + 1, shifts), most - shifts + 1}):
        by_phase[offset % step].append(offset // step)
    return [(phase, _runs(offsets[0], len(offsets))) for phase, offsets in by_phase.items()]


def _runs(first: int, count: int) -> list[tuple[int, int]]:
    """``(first, count)``. Runs of four fill whole batches of products, and a last one goes with the four before it."""
    starts = range(0, max(count - 1, 1), LONGEST_RUN - 1)
    return [(first + start, end - start) for start, end in pairwise([*starts, count])]


@kernel
def _merge(
    templates: Ints,
    rows: Ints,
    scales: Floats,
    starts: Ints,
    leaders: Floats,
    lanes: Ints,
    width: int,
    scores: Floats,
    positions: Ints,
) -> None:
    """Template ``templates[k]`` has the leader ``rows[k]``, whose place is counted from ``starts[k]``."""
    origins = at(lanes.ctypes.data, np.int64)
    for k in range(len(templates)):
        leader = at(leaders.ctypes.data + rows[k] * leaders.strides[0], np.float32)
        own_scores = at(scores.ctypes.data + templates[k] * scores.strides[0], np.float32)
        own_places = at(positions.ctypes.data + templates[k] * positions.strides[0], np.int32)
        offer(leader, scales[k], starts[k], origins, len(lanes), width, own_scores, own_places)
