"""Which problems of several runs can be paired: those whose images, labels and splits are the same."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from patchbench.evaluation import Truth
from patchbench.results.changes import sample_differences
from patchbench.results.records import DatasetRecord, Problem, Run


@dataclass(eq=False)
class Pool:
    """One task and class on one set of splits: each run's problems, by split number."""

    task: str
    dataset: DatasetRecord
    members: dict[str, dict[int, Problem]]

    @property
    def splits(self) -> dict[int, Problem]:
        first, *others = self.members.values()
        return {number: each for number, each in first.items() if all(number in other for other in others)}


def pools_of(runs: Mapping[str, Run]) -> tuple[list[Pool], dict[str, list[str]]]:
    """The pools, and under the name of each one's data set, what could not be paired and why."""
    pools: dict[tuple[str, str], list[Pool]] = defaultdict(list)
    notes: dict[str, list[str]] = defaultdict(list)
    named: dict[str, DatasetRecord] = {}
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
            if namesakes or not _same_samples(named.get(dataset, record), record):
                record = replace(record, name=f"{dataset} @ {label}")
            for pool in namesakes:
                notes[record.name].append(
                    f"{where}: {label} is not paired with {next(iter(pool.members))}. {obstacles[pool]}"
                )
            if not namesakes and label != next(iter(runs)):
                notes[record.name].append(
                    f"{where}: {label} is not paired, as no earlier run has it on these images."
                )
            named.setdefault(record.name, record)
            kin.append(Pool(task, record, {label: splits}))
    return [pool for some in pools.values() for pool in some], notes


def _same_samples(one: DatasetRecord, other: DatasetRecord) -> bool:
    return one.samples.keys() == other.samples.keys() and all(
        list(column) == list(other.samples[name]) for name, column in one.samples.items()
    )


def _obstacle(pool: Pool, record: DatasetRecord, splits: Mapping[int, Problem]) -> str:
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
