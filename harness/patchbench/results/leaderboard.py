"""Everything that ran for one task, data set and target, gathered over the splits."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import fsum

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.errors import UsageError, unknown_name
from patchbench.evaluation import FOLDS, GRIDS, IGNORED, Design, Measurement, MetricInfo, Truth
from patchbench.results.ranking import Ranking
from patchbench.results.records import COSTS, FAULTS, Cell, Combination, Problem, Run, Status


@dataclass(frozen=True, eq=False)
class Entry:
    """One combination over all the splits. Costs are means over the splits that it completed."""

    combination: Combination
    baseline: bool
    cells: tuple[Cell | None, ...]
    """One for each split; None where it was not part of that split."""
    status: Status
    """The worst of its cells'."""
    reason: str
    train_seconds: float | None
    query_seconds: float | None
    features: float | None

    @cached_property
    def name(self) -> str:
        return str(self.combination)


@dataclass(frozen=True)
class Counts:
    """Sizes in one split, averaged over the splits, except `units`."""

    splits: int
    train: int
    rows: int
    """Test images, or queries."""
    gallery: int | None
    positives: int
    negatives: int
    unmatched: int
    """Queries with no match in the gallery, which ranking metrics leave out."""
    units: int
    """The identities, groups or lone images tested in any split: what the intervals rest on."""


class Leaderboard:
    """`key` is the target's name in each of `problems`, which are its splits in order."""

    def __init__(self, problems: Sequence[Problem], key: str) -> None:
        self.problems, self.key = tuple(problems), key
        self.task, self.dataset, self.target = (
            problems[0].task,
            problems[0].dataset,
            problems[0].target_name(key),
        )
        self.metrics = tuple({each.name: each for problem in problems for each in problem.metrics}.values())
        self.truths = tuple(problem.truths[key] for problem in problems)
        cells: dict[Combination, list[Cell | None]] = defaultdict(lambda: [None] * len(problems))
        for split, problem in enumerate(problems):
            for cell in problem.cells:
                cells[cell.combination][split] = cell
        self.entries = tuple(_entry(combination, each) for combination, each in cells.items())
        self._places = {
            name: index for index, each in enumerate(self.entries) for name in (each.combination, each.name)
        }
        self._designs: dict[tuple[int, ...], Design] = {}
        self._rankings: dict[str, Ranking] = {}

    def __repr__(self) -> str:
        return f"<Leaderboard of {self.title}: {len(self.entries)} combinations>"

    @property
    def title(self) -> str:
        return f"{self.task} on {self.dataset}" + ("" if self.target == "all" else f", {self.target}")

    def deciding(self, metric: str | None = None) -> MetricInfo:
        """`metric` if this task has it, and otherwise the task's first."""
        return next((each for each in self.metrics if each.name == metric), self.metrics[0])

    def ranking(self, metric: str | None = None) -> Ranking:
        """The statistics of one metric, by default the task's first."""
        info = self.deciding(metric)
        if metric not in (None, info.name):
            raise unknown_name(f"metric of {self.task}", str(metric), (each.name for each in self.metrics))
        if info.name not in self._rankings:
            self._rankings[info.name] = Ranking(self, info)
        return self._rankings[info.name]

    def find(self, which: Combination | str) -> list[int]:
        """The places in `entries` that fit a combination, a whole name, or some labels: ``"dncc cmi 10"``."""
        if which in self._places:
            return [self._places[which]]
        words = set(which.replace("·", " ").split()) if isinstance(which, str) else {None}
        return [index for index, each in enumerate(self.entries) if words <= set(each.name.split())]

    def index(self, which: Combination | str) -> int:
        """The one place that `find` finds."""
        found = self.find(which)
        if len(found) != 1:
            examples = "; ".join(
                self.entries[index].name for index in (found or range(len(self.entries)))[:3]
            )
            raise UsageError(
                f"{str(which)!r} names {len(found) or 'none'} of the combinations of {self.title}, not one. "
                f"They include: {examples}."
            )
        return found[0]

    @cached_property
    def statuses(self) -> Mapping[Status, int]:
        """How many cells have each status."""
        return Counter(cell.status for problem in self.problems for cell in problem.cells)

    @cached_property
    def counts(self) -> Counts:
        sizes = []
        for problem, truth in zip(self.problems, self.truths, strict=True):
            labels = truth.labels.reshape(len(truth.labels), -1)
            counted, matches = labels != IGNORED, labels == 1
            unmatched = 0 if truth.columns is None else (counted.any(1) & ~matches.any(1)).sum()
            shape = counted.any(1).sum(), counted.any(0).sum()
            sizes.append((len(problem.split.train), *shape, matches.sum(), (labels == 0).sum(), unmatched))
        *means, unmatched = np.mean(sizes, 0).tolist()
        train, rows, columns, positives, negatives = map(round, means)
        gallery = None if self.truths[0].columns is None else columns
        units = self.design(range(len(self.problems))).units
        return Counts(len(sizes), train, rows, gallery, positives, negatives, int(np.ceil(unmatched)), units)

    def design(self, splits: Iterable[int]) -> Design:
        splits = tuple(splits)
        if splits not in self._designs:
            trained = [self.problems[each].split.train for each in splits]
            self._designs[splits] = Design.of([self._tested[each] for each in splits], trained)
        return self._designs[splits]

    @cached_property
    def measurements(self) -> list[list[Measurement]]:
        """For each entry and split. A cell that is not ``ok`` has an empty one."""
        empty = Measurement({})
        return [
            [
                cell.measurements.get(self.key, empty) if cell and cell.status == "ok" else empty
                for cell in each.cells
            ]
            for each in self.entries
        ]

    def values(self, metric: str) -> Floats:
        """``(entries, splits)``, NaN where there is none."""
        values = [each.values.get(metric, np.nan) for row in self.measurements for each in row]
        return np.array(values, float).reshape(len(self.entries), len(self.problems))

    def deviations(self, metric: str) -> Floats:
        """``(entries, splits, FOLDS)``, NaN where there are none."""
        blank = np.full(FOLDS, np.nan, np.float32)
        deviations = [each.deviations.get(metric, blank) for row in self.measurements for each in row]
        return np.array(deviations).reshape(len(self.entries), len(self.problems), FOLDS)

    def curves(self, kind: str) -> tuple[Floats, Floats] | None:
        """The grid of ``roc``, ``precision-recall`` or ``cmc``, and ``(entries, grid)`` heights.

        Heights are averaged over the splits, and NaN for an entry that has none. None if no entry has any.
        """
        if kind not in GRIDS:
            raise unknown_name("curve", kind, GRIDS)
        grid, heights = GRIDS[kind], np.full((len(self.entries), len(GRIDS[kind])), np.nan)
        for index, row in enumerate(self.measurements):
            if found := [each.curves[kind] for each in row if kind in each.curves]:
                heights[index] = np.add.reduce(found) / len(found)
        shown = grid <= ((self.counts.gallery or 0) if kind == "cmc" else 1)
        return None if np.isnan(heights).all() else (grid[shown], heights[:, shown])

    @cached_property
    def _tested(self) -> list[Ints]:
        return [_units(truth) for truth in self.truths]


def leaderboards(run: Run) -> list[Leaderboard]:
    """One for each task, data set and target, in the order of the run."""
    groups: dict[tuple[str, str, str, str], list[Problem]] = defaultdict(list)
    for problem in run.problems:
        for key in problem.truths:
            groups[problem.task, problem.dataset, problem.name, key].append(problem)
    return [
        Leaderboard(sorted(each, key=lambda problem: problem.number), where[3])
        for where, each in groups.items()
    ]


def _units(truth: Truth) -> Ints:
    counted = truth.labels.reshape(len(truth.labels), -1) != IGNORED
    units = truth.row_units[counted.any(1)]
    return np.unique(
        units if truth.column_units is None else np.r_[units, truth.column_units[counted.any(0)]]
    )


_GRAVEST_FIRST = [*FAULTS, "ok"]


def _entry(combination: Combination, cells: Sequence[Cell | None]) -> Entry:
    present = [cell for cell in cells if cell]
    worst = min(present, key=lambda cell: _GRAVEST_FIRST.index(cell.status))
    done = [cell for cell in present if cell.status == "ok"]
    costs = ([cost for cell in done if (cost := getattr(cell, name)) is not None] for name in COSTS)
    train, query, features = (fsum(each) / len(each) if each else None for each in costs)
    return Entry(
        combination, worst.baseline, tuple(cells), worst.status, worst.reason, train, query, features
    )
