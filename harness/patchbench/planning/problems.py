"""Laying an experiment out as problems, cells and stages."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from patchbench.contracts import Answer, Pipeline, Plan, Setup, Task
from patchbench.data import Dataset, Split, open_dataset
from patchbench.errors import DataError, PluginError, Skip, UsageError, unknown_name
from patchbench.evaluation import Measurement, Truth, measure
from patchbench.planning.blaming import blaming
from patchbench.planning.experiment import Experiment
from patchbench.planning.grids import Entry, Grid, Resolver, check_size
from patchbench.planning.splits import DEFAULT_SPLITS, draw_splits, restore_split
from patchbench.registry.catalogue import Catalogue
from patchbench.registry.plugin import Choice
from patchbench.results import AXES, read_splits
from patchbench.stages import Stage, seed_of_split, stage

DEMO = ("generated-cars", "lfw-faces")


@dataclass(frozen=True, eq=False)
class Scored:
    """All that the run needs of a cell, but for its raw scores."""

    measurements: Mapping[str, Measurement]
    train_seconds: float
    query_seconds: float | None
    features: int | None


@dataclass(frozen=True, eq=False)
class PlannedCell:
    """`pipeline` and `scored` are None for a cell that cannot exist, and `skipped` says why."""

    entry: Entry
    pipeline: Pipeline | None = None
    scored: Stage | None = None
    skipped: str = ""

    @property
    def stages(self) -> list[Stage]:
        return (
            [self.scored, self.pipeline.answer, *self.pipeline.exhibits]
            if self.pipeline and self.scored
            else []
        )


@dataclass(frozen=True, eq=False)
class PlannedProblem:
    task: Choice
    dataset: Dataset
    name: str
    number: int
    split: Split
    plan: Plan | None
    metrics: Sequence[Choice]
    cells: Sequence[PlannedCell]

    @property
    def stages(self) -> list[Stage]:
        images = self.plan.images.chunks if self.plan else []
        return [*images, *(stage for cell in self.cells for stage in cell.stages)]


class Planner:
    """Every name is resolved on construction, before any data is read."""

    def __init__(self, experiment: Experiment, catalogue: Catalogue) -> None:
        self._experiment, self._catalogue = experiment, catalogue
        self._resolver = Resolver(experiment, catalogue)
        self.grids = self._resolver.grids()
        self._metrics = {grid.task: self._resolver.metrics(grid.task) for grid in self.grids}
        self._stored = read_splits(experiment.splits_from) if experiment.splits_from else {}
        self._opened: list[tuple[Any, Dataset]] = []

    def problems(self) -> list[PlannedProblem]:
        wanted = self._suited()
        known = [dataset.name for _, dataset in self._opened]
        for name in (name for rule in self._experiment.exclude for name in rule.dataset or ()):
            if name not in known:
                raise unknown_name("data set to exclude", str(name), known)
        splits = self._experiment.splits or DEFAULT_SPLITS
        check_size(sum(len(entries) * len(names) * splits for names, entries in wanted.values()))
        problems: list[PlannedProblem] = []
        for (task, dataset), (names, entries) in wanted.items():
            with blaming(task):
                for name in names:
                    problems += self._repeats(task, dataset, name, list(entries))
        if not any(cell.pipeline for problem in problems for cell in problem.cells):
            for problem in (problem for problem in problems if problem.plan is None):
                raise DataError(f"Nothing can run on {problem.dataset.name}: {problem.cells[0].skipped}.")
            if not problems:
                raise UsageError("The exclusions leave no cell to run.")
        return problems

    def _suited(self) -> dict[tuple[Choice, Dataset], tuple[Sequence[str], dict[Entry, None]]]:
        """The problems and the entries of each task on each data set that suits it."""
        suited: dict[tuple[Choice, Dataset], tuple[Sequence[str], dict[Entry, None]]] = {}
        refusals: dict[tuple[Choice, Dataset], str] = {}
        for grid in self.grids:
            for dataset in map(self._open, grid.datasets or DEMO):
                try:
                    with blaming(grid.task):
                        names = list(_build(grid.task, dataset).problems(dataset))
                except Skip as refusal:
                    refusals[grid.task, dataset] = (
                        f"{grid.task.label} cannot run on {dataset.name}: {refusal}."
                    )
                else:
                    entries = suited.setdefault((grid.task, dataset), (names, {}))[1]
                    entries.update(dict.fromkeys(self._entries(grid, dataset)))
        used = {member for pair in suited for member in pair}
        named = {grid.task for grid in self.grids if grid.named}
        demo = not any(grid.datasets for grid in self.grids)
        idle = [
            reason
            for (task, dataset), reason in refusals.items()
            if (task in named and task not in used) or (dataset not in used and not (demo and used))
        ]
        if idle:
            raise DataError(" ".join(idle))
        return {pair: found for pair, found in suited.items() if found[1]}

    def _entries(self, grid: Grid, dataset: Dataset) -> Iterator[Entry]:
        return (each for each in grid.entries() if not self._resolver.excludes(grid.task, dataset.name, each))

    def _open(self, wanted: Any) -> Dataset:
        for asked, dataset in self._opened:
            if asked == wanted:
                return dataset
        options = dict(wanted) if isinstance(wanted, Mapping) else {"name": wanted}
        source = options.pop("name", None)
        if source is None or isinstance(source, int | float | list):
            raise UsageError(
                f'A data set is a name, a path or a table like {{name = "photos"}}, not {wanted!r}.'
            )
        dataset = open_dataset(source, self._catalogue, options=options)
        if any(dataset.name == other.name for _, other in self._opened):
            raise UsageError(f"Two data sets are called {dataset.name}. Rename one, or run them apart.")
        self._opened.append((wanted, dataset))
        return dataset

    def _repeats(
        self, choice: Choice, dataset: Dataset, name: str, entries: list[Entry]
    ) -> Iterator[PlannedProblem]:
        task, metrics = _build(choice, dataset), self._metrics[choice]
        try:
            splits = self._splits(choice, task, dataset, name)
            seeds = (seed_of_split(self._experiment.seed, number) for number in range(len(splits)))
            plans = [task.plan(dataset, name, split, seed) for split, seed in zip(splits, seeds, strict=True)]
        except Skip as skip:
            nobody = Split(np.empty(0, np.intp), np.empty(0, np.intp))
            cells = [PlannedCell(entry, skipped=str(skip)) for entry in entries]
            yield PlannedProblem(choice, dataset, name, 0, nobody, None, metrics, cells)
            return
        for number, (split, plan) in enumerate(zip(splits, plans, strict=True)):
            for lacking in (each for each in ("settings", "protocol", "images") if not hasattr(plan, each)):
                raise PluginError(f"The plan of the {choice} has no {lacking}.")
            truths = dict(plan.truths)
            cells = [_cell(choice, plan, entry, truths, metrics, exhibits=number == 0) for entry in entries]
            yield PlannedProblem(choice, dataset, name, number, split, plan, metrics, cells)

    def _splits(self, choice: Choice, task: Task, dataset: Dataset, name: str) -> list[Split]:
        count, folder = self._experiment.splits, self._experiment.splits_from
        if folder is None:
            return draw_splits(task, dataset, name, count or DEFAULT_SPLITS, self._experiment.seed)
        alone = len({key.dataset for key in self._stored}) == 1  # Then the data may have been renamed.
        stored = {
            key.number: split
            for key, split in sorted(self._stored.items(), key=lambda item: item[0].task == choice.label)
            if key.task.partition("[")[0] == choice.plugin.name
            and key.name == name
            and (alone or key.dataset == dataset.name)
            and split.train
        }
        if len(stored) < (count or 1):
            raise UsageError(
                f"{folder} has {len(stored)} splits of {choice.plugin.name} on {dataset.name} ({name}), "
                f"and this run needs {count or 'some'}."
            )
        return [restore_split(stored[number], dataset, folder) for number in sorted(stored)[:count]]


def _build(task: Choice, dataset: Dataset) -> Task:
    built: Task = task.plugin.choose(
        **{**dataset.settings.get(task.plugin.name, {}), **task.parameters}
    ).build()
    return built


def _cell(
    task: Choice,
    plan: Plan,
    entry: Entry,
    truths: dict[str, Truth],
    metrics: Sequence[Choice],
    exhibits: bool,
) -> PlannedCell:
    try:
        for stranger in (each for each in entry.choices if not each.plugin.serves_task(task.plugin)):
            raise Skip(f"The {stranger} does not belong to {task.plugin.name}.")
        if entry.baseline and not hasattr(plan, "baseline"):
            raise Skip(f"{task.plugin.name} has no baselines.")
        values: dict[str, Any] = dict.fromkeys(AXES) | dict(entry.values)
        pipeline = plan.baseline(entry.baseline) if entry.baseline else plan.pipeline(Setup(**values))
    except Skip as skip:
        return PlannedCell(entry, skipped=str(skip))
    if not isinstance(pipeline, Pipeline) or not isinstance(pipeline.answer, Stage):
        raise PluginError(f"The {task} must give a Pipeline of stages, not {pipeline!r:.80}.")
    scored = stage(measure_metrics, answer=pipeline.answer, truths=truths, metrics=metrics)
    return PlannedCell(entry, pipeline if exhibits else Pipeline(pipeline.answer), scored)


def measure_metrics(answer: Answer, truths: Mapping[str, Truth], metrics: Sequence[Choice]) -> Scored:
    """The only stage that is given test labels."""
    measurements = {target: measure(truth, answer.prediction, metrics) for target, truth in truths.items()}
    return Scored(measurements, answer.train_seconds, answer.query_seconds, answer.features)
