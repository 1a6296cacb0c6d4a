"""The sources' side of `tiled`: their tiles, and the order in which these join into fragments.

A **node** is one shape at one corner of one source. Its products with a block wait in a **slot** until the last node
that it is a half of has been joined. A node that is a fragment has a **leader**: its best score so far in each lane,
and where that was. Equal fragments are one node, and share it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from patchbench.arrays import Bools, Floats, Ints
from patchbench.matching.engine.blocks import Block, Table, blocks_of
from patchbench.matching.engine.shapes import Shapes, part_of
from patchbench.matching.engine.tiles import MARGIN, Tiles
from patchbench.matching.engine.vectors import LANES
from patchbench.matching.jit import kernel

_CACHE = 300
"""The slots that stay in the processor's second-level cache."""
_NODE = np.dtype(
    [
        ("factors", np.int32),  # Where the image's are, at no offset.
        ("top", np.int32),  # With "left", its first corner.
        ("left", np.int32),
        ("first", np.int32),  # With "second", the slots of its halves.
        ("second", np.int32),
        ("slot", np.int32),  # Or -1, if it is a half of nothing.
        ("leader", np.int32),  # Or -1.
        ("contrast", np.float32),  # The source's part of the last term of its product.
    ]
)


class Plan(NamedTuple):
    """Everything that the kernel needs of some sources. A **band** of them is matched together."""

    tiles: Ints
    """``(band, row, column, source, shape)``, with a `MARGIN`: the number of each tile, or 0 if it is not needed."""
    pairs: Ints
    grains: Floats
    homes: Ints
    """The slot of each tile."""
    starts: Ints
    """The first node to end at each ``(band * rows + row) * columns + column``."""
    nodes: NDArray[np.void]
    slots: int


def plan(planes: Table, windows: Ints, origin: Ints, shapes: Shapes, pitch: int) -> tuple[Plan, Ints, Floats]:
    """The plan for `windows` on the lattice that starts at `origin`, with each window's leader and scale.

    `pitch` is the number of columns in the images' factors.
    """
    sources, source = np.unique(windows[:, 0], return_inverse=True)
    bottom, right = (windows[:, 1 + axis] + windows[:, 3 + axis] - origin[axis] for axis in range(2))
    block = Block(planes, int(bottom.max()), int(right.max()))
    rows, columns = -(-block.height // shapes.step), -(-block.width // shapes.step)
    ring = MARGIN + 1 + int(shapes.waits[: shapes.tiles].max())  # The rows of tiles that are held at once.
    held = columns * (ring * shapes.tiles + int(shapes.waits[shapes.tiles :].sum()))
    bands = -(-len(sources) // max(_CACHE // held, 1))
    together = -(-len(sources) // bands)

    # Arrays over all possible nodes have these five axes.
    ends = (bottom - 1) // shapes.step, (right - 1) // shapes.step
    asked = source // together, *ends, source % together, shapes.numbers(windows[:, 3], windows[:, 4])
    wanted = np.zeros((bands, rows, columns, together, len(shapes.listed)), bool)
    wanted[asked] = True
    uses = _uses(wanted, shapes)
    needed = wanted | (uses > 0)

    leaves = band, row, column, source, shape = np.nonzero(needed[..., : shapes.tiles])
    tiles = np.zeros((bands, rows + 2 * MARGIN, columns + 2 * MARGIN, together, shapes.tiles), np.int32)
    tiles[band, row + MARGIN, column + MARGIN, source, shape] = np.arange(1, len(band) + 1)
    slot = np.zeros(wanted.shape, np.int32)  # Slot 0 holds zeros.
    slot[leaves] = 1 + ((row % ring * columns + column) * together + source) * shapes.tiles + shape
    homes = np.concatenate([[0], slot[leaves]])

    lanes = np.column_stack([np.resize(sources, bands * together), np.tile(origin, (bands * together, 1))])
    pairs, grains, factors = _measured(block, lanes, shapes, band * together + source, (row, column, shape))
    differences, scales = np.moveaxis(factors.reshape(2, bands, together, rows, columns, -1), 2, 4)
    counts = shapes.areas * planes.channels
    weights = counts[shapes.table[:, 2]] * counts[shapes.table[:, 3]] / counts
    weighted = np.multiply(differences, weights, dtype=np.float32, order="C")

    starts, nodes = np.empty(bands * rows * columns + 1, np.int64), np.empty(needed.sum(), _NODE)
    result = Plan(tiles, pairs, grains, homes, starts, nodes, int(homes.max()) + 1)
    leader, free = np.empty(wanted.shape, np.int32), np.empty(len(nodes), np.int32)
    slots = _schedule(result, shapes.table, shapes.step, pitch, wanted, uses, weighted, slot, free, leader)
    return result._replace(slots=slots), leader[asked], scales[asked]


def _uses(wanted: Bools, shapes: Shapes) -> Ints:
    """How many nodes each is a half of, from the largest shape down."""
    uses = np.zeros(wanted.shape, np.int32)
    for whole in reversed(range(shapes.tiles, len(shapes.listed))):
        first, second, up, left = shapes.table[whole, 2:].tolist()
        needed = wanted[..., whole] | (uses[..., whole] > 0)
        uses[:, : -up or None, : -left or None, :, first] += needed[:, up:, left:]
        uses[..., second] += needed
    return uses


def _measured(
    block: Block, lanes: Ints, shapes: Shapes, owners: Ints, leaves: tuple[Ints, Ints, Ints]
) -> tuple[Ints, Floats, Floats]:
    """The pairs and grains of the tiles `leaves` of the lanes `owners`, after a row of zeros; and all factors."""
    tiles = Tiles.of(shapes, block)
    pairs = np.zeros((len(owners) + 1, tiles.pairs.shape[3]), np.int32)
    grains = np.zeros(len(pairs), np.float32)
    inner = tiles.factors[MARGIN:-MARGIN, MARGIN:-MARGIN]
    factors = np.empty((2, len(lanes), *inner.shape[:3]), np.float32)
    for k, some in enumerate(blocks_of(lanes)):
        block.fill(some)
        tiles.cut(shapes, block, 0, 0)
        these = np.flatnonzero(owners // LANES == k)
        (row, column, shape), lane = (each[these] for each in leaves), owners[these] % LANES
        pairs[these + 1] = tiles.pairs[row, column, shape, :, lane]
        grains[these + 1] = tiles.grains[row, column, shape, lane]
        factors[:, k * LANES : (k + 1) * LANES] = inner[..., : len(some)].transpose(3, 4, 0, 1, 2)
    return pairs, grains, factors


@kernel
def _schedule(
    plan: Plan,
    shapes: Ints,
    step: int,
    pitch: int,
    wanted: Bools,
    uses: Ints,
    weighted: Floats,
    slot: Ints,
    free: Ints,
    leader: Ints,
) -> int:
    """Fill in the plan's nodes, in the order of their ends, and return how many slots they and the tiles need.

    A node gets the slot that was freed last, which is the likeliest to be in the cache. A tile is listed only if it
    is a fragment itself.
    """
    bands, rows, columns, together, _ = wanted.shape
    tiles, slots = plan.tiles.shape[4], plan.slots
    spare = n = leaders = 0
    for end in range(bands * rows * columns):
        band, i, j = end // columns // rows, end // columns % rows, end % columns
        plan.starts[end] = n
        for source in range(together):
            for shape in range(len(shapes)):
                here, joined = (band, i, j, source, shape), shape >= tiles
                if not (wanted[here] or (joined and uses[here])):
                    continue
                node, part = plan.nodes[n], part_of(shapes, shape)
                node.factors, node.contrast = 2 * ((i * pitch + j) * len(shapes) + shape), weighted[here]
                node.top, node.left = i - (part.height - 1) // step, j - (part.width - 1) // step
                node.first, node.second, node.slot = slot[here], 0, -1
                node.leader = leader[here] = leaders if wanted[here] else -1
                if joined:
                    halves = (
                        (band, i - part.up, j - part.left, source, part.first),
                        (band, i, j, source, part.second),
                    )
                    node.first, node.second = slot[halves[0]], slot[halves[1]]
                    for half in halves:
                        uses[half] -= 1
                        free[spare] = slot[half]
                        spare += uses[half] == 0 and half[4] >= tiles
                if joined and uses[here]:
                    node.slot = slot[here] = free[spare - 1] if spare else slots
                    slots, spare = slots + (spare == 0), max(spare - 1, 0)
                n, leaders = n + 1, leaders + wanted[here]
    plan.starts[bands * rows * columns] = n
    return slots
