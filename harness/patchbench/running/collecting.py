"""Gathering a finished schedule into the record of a run."""

import math
import platform
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib import metadata
from typing import Any

from patchbench.arrays import Pixels
from patchbench.data import Dataset
from patchbench.evaluation import Prediction, metric_info
from patchbench.planning.code import Code, digest_of
from patchbench.planning.keys import Keys
from patchbench.planning.problems import PlannedCell, PlannedProblem, Scored
from patchbench.registry.plugin import Choice
from patchbench.results import Cell, DatasetRecord, Problem, Run, Shown
from patchbench.running import machine
from patchbench.running.blame import reason
from patchbench.running.scheduler import Schedule
from patchbench.running.store import Store, short

_COLUMNS = ("name", "digest", "label", "identity", "camera", "group")


class Collector:
    """The record reads raw scores from the cache, so it must be written out while the run's lease lasts."""

    def __init__(self, schedule: Schedule, keys: Keys, store: Store) -> None:
        self._schedule, self._keys, self._store = schedule, keys, store
        self._images = cache(self._read_images)

    def run(self, problems: Sequence[PlannedProblem], configuration: Mapping[str, Any], command: str) -> Run:
        return Run(
            configuration=configuration,
            command=command,
            environment={"versions": versions(problems, self._keys), "hardware": self._hardware()},
            plugins={str(choice): self._digest(choice) for choice in choices_in(problems)},
            datasets=tuple(map(_dataset_record, dict.fromkeys(problem.dataset for problem in problems))),
            problems=tuple(map(self._problem, problems)),
        )

    def _problem(self, problem: PlannedProblem) -> Problem:
        plan = problem.plan
        exhibits = {
            (cell.entry.along(axes), key): None
            for cell in problem.cells
            for stage, axes in (cell.pipeline.exhibits.items() if cell.pipeline else ())
            if (key := self._keys.of(stage)) in self._schedule.done
        }
        return Problem(
            task=problem.task.label,
            dataset=problem.dataset.name,
            name=problem.name,
            number=problem.number,
            split=problem.split,
            truths=plan.truths if plan else {},
            metrics=tuple(map(metric_info, problem.metrics)),
            settings=plan.settings if plan else {},
            protocol=plan.protocol if plan else "",
            cells=tuple(self._cell(problem, cell) for cell in problem.cells),
            exhibits=tuple(Shown(about, each) for about, key in exhibits for each in self._store.read(key)),
            images=self._images(tuple(map(self._keys.of, plan.images.chunks))) if plan else (),
        )

    def _cell(self, problem: PlannedProblem, cell: PlannedCell) -> Cell:
        combination, baseline = cell.entry.combination, cell.entry.baseline is not None
        if cell.pipeline is None or cell.scored is None:
            return Cell(combination, "skipped", baseline, cell.skipped)
        for failure in (
            filter(None, map(self._schedule.failure_of, cell.stages)) if self._schedule.failed else ()
        ):
            assert failure.outcome.status != "fatal"
            why = reason(failure, [*cell.entry.choices, *problem.metrics])
            return Cell(combination, failure.outcome.status, baseline, why, failure.outcome.traceback)
        key, answer = self._keys.of(cell.scored), self._keys.of(cell.pipeline.answer)
        scored: Scored = self._store.read(key)
        seconds = self._schedule.done[key].seconds
        shares = {
            short(self._keys.of(stage)): stage.share for stage in cell.pipeline.answer.lineage if stage.share
        }

        def prediction() -> Prediction:
            found: Prediction = self._store.read(answer).prediction
            return found

        return Cell(
            combination,
            "ok",
            baseline,
            measurements=scored.measurements,
            prediction=prediction,
            train_seconds=scored.train_seconds + math.fsum(shares[each] * seconds[each] for each in shares),
            query_seconds=scored.query_seconds,
            features=scored.features,
        )

    def _read_images(self, chunks: tuple[str, ...]) -> list[Pixels]:
        if any(key not in self._schedule.done for key in chunks):
            return []
        return [image for key in chunks for image in self._store.read(key)]

    def _hardware(self) -> dict[str, Any]:
        """Of the machines that took the times, which for a cluster or a copied cache are not this one."""
        machines = {each.machine for each in self._schedule.done.values()} or {machine.description()}
        found: dict[str, set[Any]] = defaultdict(set)
        for name, value in (fact for facts in machines for fact in facts):
            found[name].add(value)
        return {
            name: values.pop() if len(values) == 1 else " and ".join(sorted(map(str, values)))
            for name, values in found.items()
        }

    def _digest(self, choice: Choice) -> str:
        """Of its own code alone where that is in files, so that it is the same on every machine."""
        digests = sorted(scope.digest for scope in self._keys.code(choice).modules)
        return digest_of(*digests) if digests and all(digests) else self._keys.of(choice)


def choices_in(problems: Iterable[PlannedProblem]) -> list[Choice]:
    found: dict[Choice, None] = {}
    for problem in problems:
        chosen = [choice for cell in problem.cells for choice in cell.entry.choices]
        found |= dict.fromkeys([problem.task, *chosen, *problem.metrics])
    return list(found)


def versions(problems: Sequence[PlannedProblem], keys: Keys) -> dict[str, str]:
    """Python's, and those of the installed packages that the run relies on."""
    code: Code = keys.reader.harness | keys.code(choices_in(problems))
    found = {package.name: package.version for package in sorted(code.packages, key=lambda each: each.name)}
    return {"python": platform.python_version(), "patchbench": metadata.version("patchbench")} | found


def _dataset_record(dataset: Dataset) -> DatasetRecord:
    columns = {name: [getattr(sample, name) for sample in dataset.samples] for name in _COLUMNS}
    return DatasetRecord(
        dataset.name, columns, dataset.generated, dataset.credit, dataset.notes, dataset.warnings
    )
