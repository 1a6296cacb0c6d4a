"""Correlation of templates that need have nothing in common, each by the cheaper of `direct` and `fourier`.

They still share the interleaving of a block and its transform, and those of one shape share the moments of
their windows.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.matching import costs, direct, fourier, moments
from patchbench.matching.blocks import Best, Block, Leaders, Table, in_blocks
from patchbench.matching.direct import Sought, Windows
from patchbench.matching.moments import Area, Sampling
from patchbench.matching.vectors import LANES, allocate

_ROOM = 2**24
"""The float32 values that one batch of templates may take, with their spectra or their maps."""
_LARGEST_BLOCK = 2**16
"""Vectors. Larger images are cut into pieces, unless the templates are nearly as large."""
_EXACT = allocate(0)


@dataclass(frozen=True)
class Pieces:
    """How the places to search are cut up among lanes, and the size of block that this needs."""

    lanes: Ints
    """``(image, top, left)``."""
    rows: int
    columns: int
    height: int
    width: int

    @classmethod
    def of(cls, shapes: Ints, bounds: Ints, images: int, channels: int) -> "Pieces":
        top, left = bounds[:, :2].min(axis=0).tolist()
        bottom, right, far_y, far_x, tall, wide = (
            np.hstack([bounds[:, 2:], bounds[:, 2:] + shapes, shapes]).max(axis=0).tolist()
        )
        down = across = 1
        while True:
            rows, columns = (bottom - top) // down + 1, (right - left) // across + 1
            height, width = min(rows + tall - 1, far_y - top), min(columns + wide - 1, far_x - left)
            idle_lanes = 2 * images * down * across <= LANES and rows * columns > direct.BATCH
            too_large = height * width * channels > _LARGEST_BLOCK and max(rows / tall, columns / wide) > 4
            if not (idle_lanes or too_large):
                break
            if columns == 1 or (rows > 1 and rows / tall >= columns / wide):
                down *= 2
            else:
                across *= 2
        origins = [(y, x) for y in range(top, bottom + 1, rows) for x in range(left, right + 1, columns)]
        lanes = np.array([(image, *origin) for origin in origins for image in range(images)], np.int64)
        return cls(lanes, rows, columns, height, width)

    @property
    def blocks(self) -> int:
        return -(-len(self.lanes) // LANES)

    def areas(self, bounds: Ints, origins: Ints) -> Ints:
        """For each row of `bounds`, the places of a block that some lane needs. They may be none."""
        least = np.maximum(bounds[:, None, :2] - origins, 0)
        most = np.minimum(bounds[:, None, 2:] - origins, (self.rows - 1, self.columns - 1))
        used = (least <= most).all(axis=2, keepdims=True)
        return np.hstack(
            [least.min(axis=1, where=used, initial=2**30), most.max(axis=1, where=used, initial=-1)]
        )

    def costs(self, shapes: Ints, bounds: Ints, channels: int, cells: int | None) -> tuple[Floats, Floats]:
        """Each template's cost in a block: directly, and by transform."""
        extent = np.minimum(bounds[:, 2:] - bounds[:, :2] + 1, (self.rows, self.columns))
        samples = np.minimum(shapes, cells) if cells else shapes
        places, values = extent[:, 0] * extent[:, 1], samples[:, 0] * samples[:, 1] * channels
        transformed = costs.fourier(self.height, self.width, channels, self.blocks, places, values)
        return costs.direct(places, values), transformed + (np.inf if cells else 0)


@dataclass(frozen=True)
class _Group:
    """Templates of one shape, near enough each other to share the moments of the windows in `area`."""

    sampling: Sampling
    taps: Ints
    area: Area
    parts: list[tuple[Sought, Floats | None]]
    """Some to be scored directly, or one with its spectrum."""


def estimate(windows: Ints, bounds: Ints, images: int, channels: int) -> Floats:
    """What each template would cost here, over all the images."""
    pieces = Pieces.of(windows[:, 3:], bounds, images, channels)
    return np.asarray(np.minimum(*pieces.costs(windows[:, 3:], bounds, channels, None)) * pieces.blocks)


@dataclass(frozen=True)
class Sweep:
    planes: Table
    images: Table
    cells: int | None
    threads: int

    def find(self, windows: Ints, bounds: Ints, which: Ints, columns: Ints, best: Best) -> None:
        """Add to `best` the matches of the templates `which`. Image k is its column ``columns[k]``."""
        which = which[np.lexsort(windows[which, 3:].T)]
        sizes = windows[which, 3] * windows[which, 4] * self.images.channels
        for part in _batches(sizes + self._spectrum_sizes(windows[which], bounds[which])):
            self._find(windows[which[part]], bounds[which[part]], which[part], columns, best)

    def maps(self, windows: Ints, bounds: Ints) -> Iterator[Floats]:
        extents = bounds[:, 2:] - bounds[:, :2] + 1
        sizes = extents.prod(axis=1) * len(self.images)
        room = (
            sizes + windows[:, 3:].prod(axis=1) * self.images.channels + self._spectrum_sizes(windows, bounds)
        )
        for part in _batches(room):
            starts = np.array([0, *accumulate(sizes[part].tolist())])
            out = self._maps(windows[part], bounds[part], starts)
            for k, extent in enumerate(extents[part]):
                yield out[starts[k] : starts[k + 1]].reshape(-1, *extent)

    def _find(self, windows: Ints, bounds: Ints, which: Ints, columns: Ints, best: Best) -> None:
        rows, ones = np.arange(len(windows)), np.ones(len(windows))

        def score(block: Block, lanes: Ints, work: Iterator[tuple[Windows, Sought, Floats]]) -> None:
            leaders = Leaders.none(len(rows))
            origins = np.full((2, LANES), np.inf, np.float32)
            origins[:, : len(lanes)] = lanes[:, 1:].T
            for shaped, sought, noise in work:
                direct.find_best(shaped, sought, origins, noise, leaders.scores, leaders.places)
            renamed = lanes.copy()
            renamed[:, 0] = columns[lanes[:, 0]]
            best.add(which, leaders, rows, ones, renamed, block.width)

        _Batch(self, windows, bounds, rows).run(score)

    def _maps(self, windows: Ints, bounds: Ints, starts: Ints) -> Floats:
        out = np.empty(starts[-1], np.float32)

        def score(block: Block, lanes: Ints, work: Iterator[tuple[Windows, Sought, Floats]]) -> None:
            for shaped, sought, noise in work:
                direct.write_maps(shaped, sought, lanes, noise, block.stage, out)

        _Batch(self, windows, bounds, starts).run(score)
        return out

    def _spectrum_sizes(self, windows: Ints, bounds: Ints) -> Ints | int:
        if len(windows) == 1:
            return 0
        channels = self.images.channels
        pieces = Pieces.of(windows[:, 3:], bounds, len(self.images), channels)
        directly, transformed = pieces.costs(windows[:, 3:], bounds, channels, self.cells)
        return np.asarray((transformed < directly) * (pieces.height * pieces.width * channels))


def _batches(sizes: Ints) -> list[slice]:
    starts, used = [0], 0
    for index, size in enumerate(sizes.tolist()):
        if used and used + size > _ROOM:
            starts.append(index)
            used = 0
        used += size
    return list(map(slice, starts, [*starts[1:], len(sizes)]))


class _Batch:
    """As many templates as fit in memory, ready for any block."""

    def __init__(self, sweep: Sweep, windows: Ints, bounds: Ints, rows: Ints) -> None:
        self._sweep, self._bounds, self._rows = sweep, bounds, rows
        channels = sweep.images.channels
        self._pieces = pieces = Pieces.of(windows[:, 3:], bounds, len(sweep.images), channels)
        directly, transformed = pieces.costs(windows[:, 3:], bounds, channels, sweep.cells)
        savings = np.maximum(directly - transformed, 0)
        savings *= savings.sum() > costs.fourier_shared(pieces.height, pieces.width, channels)
        by_shape = defaultdict(list)
        for index, (height, width) in enumerate(windows[:, 3:].tolist()):
            by_shape[height, width].append(index)
        self._shapes = []
        self._spectra: dict[int, Floats] = {}
        for shape, members in by_shape.items():
            sampling = Sampling.of(*shape, sweep.cells)
            units, means, spreads = moments.centred(sweep.planes, windows[members], sampling)
            units *= moments.scales_of(means, spreads, units.shape[1])[:, None]
            self._shapes.append((shape, sampling, sampling.taps(pieces.width, channels), members, units))
            for index, unit in zip(members, units, strict=True):
                if savings[index]:
                    self._spectra[index] = fourier.spectrum_of(
                        unit.reshape(*shape, -1), pieces.height, pieces.width
                    )

    def run(self, score: Callable[[Block, Ints, Iterator[tuple[Windows, Sought, Floats]]], None]) -> None:
        """For each block, call `score` with its lanes and with the arguments for `direct`."""
        pieces = self._pieces

        def work(blocks: list[Ints]) -> None:
            block = Block(self._sweep.images, pieces.height, pieces.width)
            scratch = _Scratch(block, bool(self._sweep.cells), bool(self._spectra))
            planned = None
            for lanes in blocks:
                origins = sorted(set(map(tuple, lanes[:, 1:].tolist())))
                if origins != planned:
                    planned, (groups, spans) = origins, self._plan(np.array(origins))
                if groups:
                    block.fill(lanes, 0.0, spans)
                    score(block, lanes, scratch.prepared(groups))

        in_blocks(pieces.lanes, self._sweep.threads, work)

    def _plan(self, origins: Ints) -> tuple[list[_Group], Ints | None]:
        """The groups to score in a block whose lanes start at `origins`, and the spans that they read."""
        areas = self._pieces.areas(self._bounds, origins)
        listed = areas.tolist()
        groups = []
        spans = np.full((self._pieces.height, 2), (self._pieces.width, 0))
        for (height, width), sampling, taps, members, units in self._shapes:
            for area, cluster in _clusters([listed[index] for index in members], height, width):
                plain = [k for k in cluster if members[k] not in self._spectra]
                parts = []
                for part in [plain] * bool(plain) + [[k] for k in cluster if members[k] in self._spectra]:
                    indices = np.array([members[k] for k in part])
                    sought = Sought(units[part], areas[indices], self._bounds[indices], self._rows[indices])
                    parts.append((sought, self._spectra.get(members[part[0]])))
                groups.append(_Group(sampling, taps, area, parts))
                read = spans[area[0] : area[2] + height]
                read[:, 0], read[:, 1] = (
                    np.minimum(read[:, 0], area[1]),
                    np.maximum(read[:, 1], area[3] + width),
                )
        return groups, None if self._spectra else spans


def _clusters(areas: list[list[int]], height: int, width: int) -> list[tuple[Area, list[int]]]:
    """All the areas that are not empty as one, or each alone, whichever leaves less to measure."""

    def size(area: Area) -> int:
        return (area[2] - area[0] + height) * (area[3] - area[1] + width)

    alone = [
        ((top, left, bottom, right), [k]) for k, (top, left, bottom, right) in enumerate(areas) if bottom >= 0
    ]
    if len(alone) < 2:
        return alone
    tops, lefts, bottoms, rights = zip(*(area for area, _ in alone), strict=True)
    union = min(tops), min(lefts), max(bottoms), max(rights)
    if size(union) > sum(size(area) for area, _ in alone):
        return alone
    return [(union, [k for _, (k,) in alone])]


class _Scratch:
    """One thread's working memory."""

    def __init__(self, block: Block, pools: bool, transforms: bool) -> None:
        self._block = block
        places = block.height * block.width
        self._means, self._scales, self._scores = allocate(3, places + LANES)
        self._queue = np.empty(places + direct.BATCH, np.int64)
        self._sums = allocate(2 * block.width, dtype=np.float64)
        self._pooled = allocate(len(block.values)) if pools else block.values
        self._spectra = fourier.Spectra(block) if transforms else None

    def prepared(self, groups: list[_Group]) -> Iterator[tuple[Windows, Sought, Floats]]:
        """Each part of each group, with the moments and any estimate in place until the next is asked for."""
        block = self._block
        if self._spectra:
            self._spectra.update()
        for group in groups:
            values, size = block.values, (block.width, block.channels)
            if group.sampling.pools:
                moments.pool(values, *size, group.sampling, group.area, self._pooled)
                values = self._pooled
            moments.measure(
                values, *size, group.sampling, group.taps, group.area, self._sums, self._means, self._scales
            )
            windows = Windows(values, *size, group.taps, self._means, self._scales, self._scores, self._queue)
            for sought, spectrum in group.parts:
                if self._spectra and spectrum is not None:
                    area = tuple(sought.areas[0].tolist())
                    yield windows, sought, self._spectra.multiply(spectrum, area, self._scores)
                else:
                    yield windows, sought, _EXACT
