"""Several runs as one. Cells are paired only where the images, the labels and the splits are the same."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import TypeAlias

import numpy as np

from patchbench.evaluation import ALPHA
from patchbench.results.leaderboard import Leaderboard
from patchbench.results.pooling import Pool, pools_of
from patchbench.results.ranking import Comparison
from patchbench.results.records import Cell, Combination, Problem, Run, Shown

_Names: TypeAlias = dict[str, dict[Combination, Combination]]
"""For each run, what the joined run calls its combinations."""


@dataclass(frozen=True)
class Change:
    """One combination in a later run against itself in the first that it can be paired with."""

    where: str
    combination: Combination
    earlier: str
    later: str
    metric: str
    comparison: Comparison | None
    """Later less earlier, with a p-value that allows for every change. None if they share no value."""
    broke: bool
    """It failed on a split that it used to complete."""

    @property
    def regression(self) -> bool:
        worse = self.comparison and self.comparison.p_value < ALPHA and not self.comparison.first_is_ahead
        return self.broke or bool(worse)


@dataclass(frozen=True, eq=False)
class Joined:
    run: Run
    notes: tuple[str, ...]
    """What could not be paired, and why."""
    changes: tuple[Change, ...]


def join(runs: Mapping[str, Run], metric: str | None = None) -> Joined:
    """Join `runs`, given under their labels, earliest first.

    A combination whose results differ between runs appears once for each, as ``model @ label``. Splits that
    cannot be paired go on a leaderboard of their own, under the data set ``name @ label``.
    """
    pools, notes = pools_of(runs)
    names = {pool: _names(pool) for pool in pools}
    problems = {_merged(pool, first, names[pool]): pool for pool in pools for first in pool.splits.values()}
    datasets = {pool.dataset.name: pool.dataset for pool in pools}
    run = Run(
        {"joined": {label: each.configuration for label, each in runs.items()}},
        "\n".join(dict.fromkeys(each.command for each in runs.values())),
        next(iter(runs.values())).environment,
        {
            f"{name} @ {label}": digest
            for label, each in runs.items()
            for name, digest in each.plugins.items()
        },
        tuple(replace(each, warnings=(*each.warnings, *notes[name])) for name, each in datasets.items()),
        tuple(problems),
    )
    changes = [
        change
        for board in run.leaderboards
        for change in _changes(board, names[problems[board.problems[0]]], board.deciding(metric).name)
    ]
    return Joined(run, tuple(note for some in notes.values() for note in some), _corrected(changes))


def _names(pool: Pool) -> _Names:
    """A combination keeps its name unless its results differ between runs. Those with equal results share one."""
    numbers, firsts = pool.splits, dict[Combination, dict[tuple[object, ...], str]]()
    owners: dict[str, dict[Combination, str]] = {}
    for label, splits in pool.members.items():
        results: dict[Combination, list[object]] = defaultdict(list)
        for number in numbers:
            for cell in splits[number].cells:
                values = ((key, *sorted(each.values.items())) for key, each in cell.measurements.items())
                results[cell.combination].append((number, cell.status, *sorted(values)))
        owners[label] = {
            each: firsts.setdefault(each, {}).setdefault(tuple(found), label)
            for each, found in results.items()
        }
    return {
        label: {
            each: replace(each, model=f"{each.model} @ {owner}".strip()) if len(firsts[each]) > 1 else each
            for each, owner in own.items()
        }
        for label, own in owners.items()
    }


def _merged(pool: Pool, first: Problem, names: _Names) -> Problem:
    """`first` with the cells and exhibits that every run has on its split."""
    problems = {label: splits[first.number] for label, splits in pool.members.items()}
    cells: dict[Combination, Cell] = {}
    exhibits: list[Shown] = []
    for label, problem in problems.items():
        for cell in problem.cells:
            if (name := names[label][cell.combination]) not in cells:
                cells[name] = cell if name == cell.combination else replace(cell, combination=name)
        # Under other settings, its marks may not fit the first run's images.
        if problem.exhibits and problem.settings == first.settings:
            shown = {each.about for each in exhibits}
            models = {old.model: new.model for old, new in names[label].items() if old != new}
            for each in problem.exhibits:
                renamed = replace(each.about, model=models.get(each.about.model, each.about.model))
                abouts = dict.fromkeys([each.about, renamed])
                exhibits += [Shown(about, each.exhibit) for about in abouts if about not in shown]
    metrics = {each.name: each for problem in problems.values() for each in problem.metrics}
    return replace(
        first,
        dataset=pool.dataset.name,
        metrics=tuple(metrics.values()),
        cells=tuple(cells.values()),
        exhibits=tuple(exhibits),
    )


def _changes(board: Leaderboard, names: _Names, metric: str) -> Iterator[Change]:
    (earlier, before), *others = names.items()
    measured = ~np.isnan(board.values(metric))
    for later, after in others:
        pairs = {each: (new, before[each]) for each, new in after.items() if each in before}
        rows = np.array([[board.index(each) for each in pair] for pair in pairs.values()], int).reshape(-1, 2)
        shared = measured[rows].all(1).any(1).tolist()
        comparisons = iter(board.ranking(metric).compare_pairs(list(compress(pairs.values(), shared))))
        for combination, (new, old), comparable in zip(pairs, rows.tolist(), shared, strict=True):
            broke = any(
                was and now and was.status == "ok" and now.status in ("failed", "timeout")
                for was, now in zip(board.entries[old].cells, board.entries[new].cells, strict=True)
            )
            comparison = next(comparisons) if comparable else None
            yield Change(board.title, combination, earlier, later, metric, comparison, broke)


def _corrected(changes: list[Change]) -> tuple[Change, ...]:
    """Bonferroni's correction, for the combinations whose results are not the very same."""
    tests = max(
        1, sum(bool(each.comparison and each.comparison.first != each.comparison.second) for each in changes)
    )
    return tuple(
        replace(each, comparison=replace(found, p_value=min(1.0, found.p_value * tests)))
        if (found := each.comparison)
        else each
        for each in changes
    )
