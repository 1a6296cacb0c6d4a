"""Pearson's correlation as a scorer, which sends each template down the cheapest path."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.matching import sweep, tiled, tiling
from patchbench.matching.blocks import Best, Table
from patchbench.matching.geometry import Templates
from patchbench.matching.scorers import SameSize
from patchbench.matching.sweep import Sweep
from patchbench.matching.vectors import LANES

_FEWEST_ON_A_LATTICE = 8


@dataclass(frozen=True)
class Correlation:
    cells: int | None
    threads: int

    def best(
        self, templates: Templates, encodings: Sequence[Floats], sizes: list[SameSize]
    ) -> tuple[Floats, Ints]:
        best = Best(len(templates), len(encodings))
        if not best.scores.size:
            return best.scores, best.cells
        planes, windows, rest = Table(templates.planes), templates.windows, np.arange(len(templates))
        # A second lattice may take what the first left, such as patches of two sizes with their own grids.
        while lattice := self._lattice(windows, rest, encodings, sizes):
            tiled.find(planes, windows, lattice, Table(encodings), self.threads, best)
            rest = np.setdiff1d(rest, lattice.members, assume_unique=True)
        for members, bounds in sizes if len(rest) else ():
            images = Table([encodings[k] for k in members.tolist()])
            Sweep(planes, images, self.cells, self.threads).find(windows, bounds, rest, members, best)
        return best.scores, best.cells

    def maps(self, templates: Templates, encodings: Sequence[Floats], bounds: Ints) -> Iterator[Floats]:
        if len(templates):
            swept = Sweep(Table(templates.planes), Table(encodings), self.cells, self.threads)
            yield from swept.maps(templates.windows, bounds)

    def _lattice(
        self, windows: Ints, which: Ints, encodings: Sequence[Floats], sizes: list[SameSize]
    ) -> tiling.Lattice | None:
        if self.cells or len(which) < _FEWEST_ON_A_LATTICE:
            return None
        windows, channels = windows[which], encodings[0].shape[2]
        bounds = [each[which] for _, each in sizes]
        limits = [encodings[members[0]].shape[:2] for members, _ in sizes]
        otherwise = np.zeros(len(which))
        for (members, _), each in zip(sizes, bounds, strict=True):
            otherwise += sweep.estimate(windows, each, len(members), channels)
        found = tiling.cheapest_lattice(
            windows, bounds, limits, otherwise, channels, -(-len(encodings) // LANES)
        )
        return found and tiling.Lattice(found.side, which[found.members], found.reach)
