"""Several runs as one. Cells are paired only where the images, the labels and the splits are the same."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from patchbench.evaluation import ALPHA, Truth
from patchbench.results.changes import sample_differences
from patchbench.results.ranking import Comparison
from patchbench.results.records import Cell, Combination, DatasetRecord, Problem, Run, Shown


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


@dataclass(eq=False)
class _Pool:
    """One task and class on one set of splits: each run's problems, by split number."""

    task: str
    dataset: DatasetRecord
    members: dict[str, dict[int, Problem]]

    @property
    def splits(self) -> dict[int, Problem]:
        first, *others = self.members.values()
        return {number: each for number, each in first.items() if all(number in other for other in others)}


def join(runs: Mapping[str, Run], metric: str | None = None) -> Joined:
    """Join `runs`, given under their labels, earliest first.

    A combination whose results differ between runs appears once for each, as ``model @ label``. Splits that
    cannot be paired go on a leaderboard of their own, under the data set ``name @ label``.
    """
    pools, notes = _pools(runs)
    problems: list[Problem] = []
    changes: list[Change] = []
    for pool in pools:
        names = _names(pool)
        merged = [_merged(pool, number, names) for number in pool.splits]
        problems += merged
        changes += _changes(Run({}, "", {}, {}, (), tuple(merged)), pool, names, metric)
    tests = sum(bool(each.comparison and each.comparison.first != each.comparison.second) for each in changes)
    changes = [
        replace(each, comparison=replace(found, p_value=min(1.0, found.p_value * max(tests, 1))))
        if (found := each.comparison)
        else each
        for each in changes
    ]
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
    return Joined(run, tuple(note for some in notes.values() for note in some), tuple(changes))


def _pools(runs: Mapping[str, Run]) -> tuple[list[_Pool], dict[str, list[str]]]:
    pools: dict[tuple[str, str], list[_Pool]] = defaultdict(list)
    notes: dict[str, list[str]] = defaultdict(list)
    for label, run in runs.items():
        records = {each.name: each for each in run.datasets}
        groups: dict[tuple[str, str, str], dict[int, Problem]] = defaultdict(dict)
        for problem in run.problems:
            groups[problem.task, problem.dataset, problem.name][problem.number] = problem
        for (task, dataset, name), splits in groups.items():
            record, where = records[dataset], f"{task} on {dataset}" + ("" if name == "all" else f", {name}")
            # A task's parameters may differ between runs, unless this run has the very ones that a pool has.
            kin = pools[task.partition("[")[0], name]
            others = [
                pool
                for pool in kin
                if label not in pool.members
                and (pool.task == task or (pool.task, dataset, name) not in groups)
            ]
            obstacles = {pool: _obstacle(pool, record, splits) for pool in others}
            if pool := next((pool for pool in others if not obstacles[pool]), None):
                first, had = next(iter(pool.members)), pool.splits.keys()
                if had != splits.keys():
                    shared = len(had & splits.keys())
                    notes[pool.dataset.name].append(
                        f"{where}: only the {shared} splits that {label} shares with {first} are used."
                    )
                if next(iter(runs.values())).environment.get("hardware") != run.environment.get("hardware"):
                    notes[pool.dataset.name].append(
                        f"{where}: {label} ran on other hardware, so its times are not comparable."
                    )
                pool.members[label] = splits
                continue
            namesakes = [pool for pool in others if pool.dataset.name == dataset]
            taken = (pool.dataset for some in pools.values() for pool in some if pool.dataset.name == dataset)
            if namesakes or any(not _same_samples(each, record) for each in taken):
                record = replace(record, name=f"{dataset} @ {label}")
            for pool in namesakes:
                notes[record.name].append(
                    f"{where}: {label} is not paired with {next(iter(pool.members))}. {obstacles[pool]}"
                )
            if not namesakes and label != next(iter(runs)):
                notes[record.name].append(
                    f"{where}: {label} is not paired, as no earlier run has it on these images."
                )
            kin.append(_Pool(task, record, {label: splits}))
    return [pool for some in pools.values() for pool in some], notes


def _same_samples(one: DatasetRecord, other: DatasetRecord) -> bool:
    first, second = ({name: list(column) for name, column in each.samples.items()} for each in (one, other))
    return first == second


def _obstacle(pool: _Pool, record: DatasetRecord, splits: Mapping[int, Problem]) -> str:
    if not _same_samples(pool.dataset, record):
        return " ".join(sample_differences(pool.dataset, record)) or "The images are listed differently."
    shared = [(each, splits[number]) for number, each in pool.splits.items() if number in splits]
    if not shared or not all(
        np.array_equal(one.split.train, other.split.train)
        and np.array_equal(one.split.test, other.split.test)
        for one, other in shared
    ):
        return "Their splits differ. Give patchbench run the same --seed, or --splits-from."
    for one, other in shared:
        if one.truths.keys() != other.truths.keys() or not all(
            _same_truth(truth, other.truths[key]) for key, truth in one.truths.items()
        ):
            return "They ask different questions of the test images."
    return ""


def _same_truth(one: Truth, other: Truth) -> bool:
    fields = ("labels", "rows", "row_units", "columns", "column_units")
    return one.extras.keys() == other.extras.keys() and all(
        np.array_equal(mine, theirs)
        for mine, theirs in (
            *((getattr(one, name), getattr(other, name)) for name in fields),
            *((array, other.extras[name]) for name, array in one.extras.items()),
        )
    )


def _names(pool: _Pool) -> dict[tuple[str, Combination], Combination]:
    """What the joined run calls each run's combinations. Those with equal results share a name."""
    results: dict[tuple[str, Combination], list[object]] = defaultdict(list)
    numbers = pool.splits
    for label, splits in pool.members.items():
        for number in numbers:
            for cell in splits[number].cells:
                values = [
                    (key, sorted(each.values.items())) for key, each in sorted(cell.measurements.items())
                ]
                results[label, cell.combination].append((number, cell.status, values))
    owners: dict[tuple[Combination, str], str] = {}
    owner = {key: owners.setdefault((key[1], repr(found)), key[0]) for key, found in results.items()}
    versions = Counter(combination for combination, _ in owners)
    return {
        (label, each): replace(each, model=f"{each.model} @ {first}".strip()) if versions[each] > 1 else each
        for (label, each), first in owner.items()
    }


def _merged(pool: _Pool, number: int, names: Mapping[tuple[str, Combination], Combination]) -> Problem:
    first, exhibits = pool.splits[number], []
    cells: dict[Combination, Cell] = {}
    shown: set[Combination] = set()
    for label, splits in pool.members.items():
        problem = splits[number]
        for cell in problem.cells:
            name = names[label, cell.combination]
            cells[name] = cells.get(name) or replace(cell, combination=name)
        if problem.settings == first.settings:  # Otherwise its marks may not fit the first run's images.
            models = {
                old.model: new.model for (owner, old), new in names.items() if owner == label and old != new
            }
            for each in problem.exhibits:
                renamed = replace(each.about, model=models.get(each.about.model, each.about.model))
                exhibits += [
                    Shown(about, each.exhibit)
                    for about in dict.fromkeys([each.about, renamed])
                    if about not in shown
                ]
            shown |= {each.about for each in exhibits}
    metrics = {each.name: each for splits in pool.members.values() for each in splits[number].metrics}
    return replace(
        first,
        dataset=pool.dataset.name,
        metrics=tuple(metrics.values()),
        cells=tuple(cells.values()),
        exhibits=tuple(exhibits),
    )


def _changes(
    run: Run, pool: _Pool, names: Mapping[tuple[str, Combination], Combination], metric: str | None
) -> Iterator[Change]:
    earlier = next(iter(pool.members))
    for board in run.leaderboards:
        ranking = board.ranking(board.deciding(metric).name)
        measured = ~np.isnan(board.values(ranking.metric.name))
        for (later, combination), new in names.items():
            if later == earlier or not (old := names.get((earlier, combination))):
                continue
            rows = [board.index(old), board.index(new)]
            broke = any(
                was and now and was.status == "ok" and now.status in ("failed", "timeout")
                for was, now in zip(*(board.entries[row].cells for row in rows), strict=True)
            )
            comparison = ranking.compare(new, old) if measured[rows].all(0).any() else None
            yield Change(board.title, combination, earlier, later, ranking.metric.name, comparison, broke)
