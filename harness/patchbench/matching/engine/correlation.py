"""Pearson's correlation as a scorer, which sends each template down the cheapest path."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.matching.engine import costs, lattices, tiled
from patchbench.matching.engine.blocks import NO_MATCH, Table, in_threads
from patchbench.matching.engine.sweep import sweep
from patchbench.matching.engine.vectors import LANES
from patchbench.matching.geometry import FAR, Templates
from patchbench.matching.scorers import SameSize
from patchbench.matching.types import Matches

_LARGEST_BLOCK = 2**16
"""Vectors. Larger images are cut into pieces, unless the templates are nearly as large."""
_ROOM = 2**24
"""The scores that are computed at once, unless one template has more."""
_WORTH_A_THREAD = 2e6
"""Processor cycles."""


@dataclass(frozen=True)
class Correlation:
    bins: int | None
    """The similarity's ``cells``."""
    threads: int

    def best(self, templates: Templates, encodings: Sequence[Floats], sizes: list[SameSize]) -> Matches:
        count = len(templates), len(encodings)
        best = Matches(np.full(count, NO_MATCH, np.float32), np.zeros((*count, 2), np.int32))
        if not best.scores.size:
            return best
        planes, images = Table(templates.planes), Table(encodings)
        windows, rest = templates.windows, np.arange(len(templates))
        # A second lattice may take what the first left, such as patches of two sizes with their own grids.
        while lattice := self._lattice(windows, rest, images, sizes):
            tiled.find(planes, windows, lattice, images, self.threads, best)
            rest = np.setdiff1d(rest, lattice.members, assume_unique=True)
        for members, bounds in sizes if len(rest) else ():
            starts = np.arange(0, best.scores.size, len(images))
            rows = np.concatenate([windows, bounds, starts[:, None]], axis=1)
            rows = rows if len(rest) == len(rows) else rows[rest]
            self._sweep(planes, rows, images, members, best.scores.ravel(), best.positions.ravel())
        return best

    def maps(self, templates: Templates, encodings: Sequence[Floats], bounds: Ints) -> Iterator[Floats]:
        if not len(templates):
            return
        planes, images = Table(templates.planes), Table(encodings)
        extents = bounds[:, 2:] - bounds[:, :2] + 1
        starts = np.concatenate([[0], np.cumsum(extents[:, 0] * extents[:, 1] * len(images))])
        first = 0
        while first < len(templates):
            stop = max(int(np.searchsorted(starts, starts[first] + _ROOM, "right")) - 1, first + 1)
            places = starts[first : stop + 1] - starts[first]
            rows = np.column_stack([templates.windows[first:stop], bounds[first:stop], places[:-1]])
            out = np.empty(places[-1], np.float32)
            self._sweep(planes, rows, images, np.arange(len(images)), out, np.empty(0, np.int32))
            for k, extent in enumerate(extents[first:stop].tolist()):
                yield out[places[k] : places[k + 1]].reshape(-1, *extent)
            first = stop

    def _sweep(
        self, planes: Table, rows: Ints, images: Table, which: Ints, scores: Floats, positions: Ints
    ) -> None:
        """Each of `rows` is a `pieces.Template`."""
        threads = 1
        if len(rows) > 1:
            rows = rows[np.lexsort(rows[:, 3:9].T[::-1])]  # By shape, and then by bounds.
        if self.threads > 1 and len(rows) * len(which) > 1:
            cost = _estimates(rows[:, :5], rows[:, 5:9], len(which), images.channels).sum()
            threads = min(self.threads, int(cost // _WORTH_A_THREAD) + 1)
        settings = images.channels, self.bins or FAR, costs.PRODUCT, _LARGEST_BLOCK

        def work(parts: list[int]) -> None:
            sweep(
                planes.entries, rows, images.entries, which, settings, (parts[0], threads), scores, positions
            )

        in_threads(list(range(threads)), threads, work)

    def _lattice(
        self, windows: Ints, which: Ints, images: Table, sizes: list[SameSize]
    ) -> lattices.Lattice | None:
        if self.bins or len(which) < lattices.FEWEST:
            return None
        some = which if len(which) < len(windows) else slice(None)
        windows, bounds = windows[some], [each[some] for _, each in sizes]
        limits = [images.arrays[members[0]].shape[:2] for members, _ in sizes]
        otherwise = np.zeros(len(which))
        for (members, _), each in zip(sizes, bounds, strict=True):
            otherwise += _estimates(windows, each, len(members), images.channels)
        if otherwise.sum() < costs.tiled_plan(0, 0):
            return None
        found = lattices.cheapest(windows, bounds, limits, otherwise, images.channels, len(images))
        return found and replace(found, members=which[found.members])


def _estimates(windows: Ints, bounds: Ints, images: int, channels: int) -> Floats:
    """About what each template would cost in `sweep`, over all the images."""
    rows, columns = bounds[:, 2] - bounds[:, 0] + 1, bounds[:, 3] - bounds[:, 1] + 1
    places, values = rows * columns, windows[:, 3] * windows[:, 4] * channels
    cells = (rows + windows[:, 3]) * (columns + windows[:, 4])
    transformed = costs.inverse(cells, channels, places, values) + costs.transform(cells, channels) * 0.75
    directly = costs.direct(places, values, costs.PRODUCT)
    return np.asarray(np.minimum(directly * images / LANES, transformed * max(images / LANES, 0.5)))
