"""Which fragments have their corners on one lattice, and whether `tiled` is the cheaper way to match them."""

from dataclasses import dataclass

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.matching.engine import costs
from patchbench.matching.engine.shapes import Shapes, parts_of
from patchbench.matching.engine.vectors import LANES
from patchbench.matching.geometry import Shape

FEWEST = 8
"""Members."""
_STEPS = (32, 24, 20, 16, 14, 12, 10, 8, 7, 6, 5, 4, 3, 2, 1)
_PANEL = 48, 24
"""Corners down and across. A row of a wider panel's nodes would not stay in the cache."""
_LARGEST = 2**23
"""The vectors of working memory that a panel may need."""


@dataclass(frozen=True, eq=False)
class Lattice:
    """Corners ``shapes.step`` cells apart, and the `members` that start on one."""

    shapes: Shapes
    members: Ints
    reach: Ints
    """How far a member may move from its own place: ``(least down, least across, most down, most across)``."""
    shifts: Shape
    """Where images are few, each fills this many lanes, down and across, shifted by one cell from each other."""

    @property
    def panel(self) -> Ints:
        """Members are matched in groups whose corners lie within this many cells, down and across."""
        return np.asarray(
            np.maximum(np.multiply(_PANEL, self.shapes.step), 3 * self.shapes.table[:, :2].max(axis=0))
        )


def cheapest(
    windows: Ints, bounds: list[Ints], limits: list[Shape], otherwise: Floats, channels: int, images: int
) -> Lattice | None:
    """The lattice that saves the most, where template k would `otherwise` cost ``otherwise[k]``.

    `bounds` and `limits` have one entry for each size of encoding.
    """
    reach, regular = _common_reach(windows, bounds, limits)
    # Sources mostly repeat each other's boxes, so each step is priced on the distinct ones.
    sources, (boxes, kind) = len(np.unique(windows[:, 0])), _distinct(windows[regular, 1:])
    repeats, worth = np.bincount(kind), np.bincount(kind, otherwise[regular])
    best, most_saved, limit = None, 0.0, tuple(np.max(limits, axis=0))
    for step in _STEPS if len(boxes) else ():
        phases = boxes[:, 0] % step * step + boxes[:, 1] % step
        on = phases == np.bincount(phases, worth).argmax()
        if repeats[on].sum() < FEWEST or worth[on].sum() - costs.tiled_plan(0, 0) <= most_saved:
            continue
        sizes, corners = _distinct(boxes[on, 2:])[0], (np.ptp(boxes[on, :2], axis=0) // step + 1).prod()
        if worth[on].sum() - costs.tiled_plan(corners * len(sizes), 0) <= most_saved:
            continue  # Finding the parts of many shapes would itself take long.
        shapes = parts_of(tuple(map(tuple, sizes.tolist())), step)
        lattice = Lattice(shapes, regular[on[kind]], reach, _shifts(reach, step, images))
        cost = _cost(lattice, boxes[on], repeats[on], sources, limit, channels, images)
        if (saved := worth[on].sum() - cost) > most_saved:
            best, most_saved = lattice, saved
    return best


def _common_reach(windows: Ints, bounds: list[Ints], limits: list[Shape]) -> tuple[Ints, Ints]:
    """The farthest that any template moves, and the templates that move so far, or else to the image's edge."""
    reach, regular = np.empty(4, np.int64), np.ones(len(windows), bool)
    for axis in range(2):
        own, length = windows[:, 1 + axis], windows[:, 3 + axis]
        least = reach[axis] = min((each[:, axis] - own).min() for each in bounds)
        most = reach[axis + 2] = max((each[:, axis + 2] - own).max() for each in bounds)
        for each, limit in zip(bounds, limits, strict=True):
            regular &= each[:, axis] == np.maximum(own + least, 0)
            regular &= each[:, axis + 2] == np.minimum(own + most, limit[axis] - length)
    return reach, np.flatnonzero(regular)


def _distinct(rows: Ints) -> tuple[Ints, Ints]:
    """As ``np.unique(rows, axis=0, return_inverse=True)``, which is far slower."""
    codes = np.ravel_multi_index(tuple(rows.T), [column.max(initial=0) + 1 for column in rows.T])
    _, examples, inverse = np.unique(codes, return_index=True, return_inverse=True)
    return rows[examples], inverse


def _shifts(reach: Ints, step: int, images: int) -> Shape:
    rows, columns = int(reach[2] - reach[0]) + 1, int(reach[3] - reach[1]) + 1
    divisors = [k for k in range(1, min(step, LANES) + 1) if step % k == 0]

    def work(shifts: Shape) -> float:
        blocks = -(-images * shifts[0] * shifts[1] // LANES)
        offsets = -(-rows // shifts[0]) * -(-columns // shifts[1])
        return blocks * (offsets + 40)  # A block costs about 40 offsets to fill and to merge.

    return min(
        ((down, across) for down in divisors for across in divisors if down <= rows and across <= columns),
        key=work,
    )


def _cost(
    lattice: Lattice, boxes: Ints, repeats: Ints, sources: int, limit: Shape, channels: int, images: int
) -> float:
    shapes, step, lanes = lattice.shapes, lattice.shapes.step, lattice.shifts[0] * lattice.shifts[1]
    extent = (boxes[:, :2] + boxes[:, 2:]).max(axis=0) - boxes[:, :2].min(axis=0)
    moves = lattice.reach[2:] - lattice.reach[:2] + 1
    values, kinds = int(shapes.areas[: shapes.tiles].sum()) * channels, len(shapes.listed)
    held = np.minimum(np.minimum(extent, 2 * lattice.panel) + moves, limit).prod()
    if held * (channels + (values + 5 * kinds) / step**2) > _LARGEST:
        return np.inf
    spans, corners = -(-boxes[:, 2:] // step), sources * int((-(-extent // step)).prod())
    covered = min(corners, int(spans[:, 0] * spans[:, 1] @ repeats))
    nodes = min(covered * kinds, covered * (shapes.tiles + 2) + 2 * int(repeats.sum()))
    offsets, cells = float(np.minimum(moves, limit).prod()), float(np.minimum(extent + moves, limit).prod())
    cuts = cells * min(1, offsets / step**2)
    per_block = costs.tiled(offsets / lanes, covered, values, nodes, cuts / lanes, kinds)
    return per_block * -(-images * lanes // LANES) + costs.tiled_plan(corners * kinds, nodes)
