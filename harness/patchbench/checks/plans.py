"""The rig for whatever belongs to a task: it runs that task's own plan, so it need know nothing of the task."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from patchbench.arrays import Ints, Pixels
from patchbench.checks import drawn
from patchbench.checks.evaluating import evaluate
from patchbench.checks.rig import NUMERICAL, Case, Output, Rig
from patchbench.contracts import Answer, Information, Pipeline, Plan, Setup, Task
from patchbench.data import Dataset, Split, open_dataset, units
from patchbench.data.sources import array_digest
from patchbench.errors import PluginError, Skip
from patchbench.evaluation import check_prediction, measure
from patchbench.exhibits import Exhibit
from patchbench.planning.experiment import Experiment
from patchbench.planning.grids import Resolver
from patchbench.registry.adopting import adopt
from patchbench.registry.catalogue import Catalogue
from patchbench.registry.plugin import Choice
from patchbench.results import AXES

_SIDE, _TINY_SIDE, _BUDGET = 48, 16, 3
_MOST = {"candidates": 100, "sources": 6, "negatives": 20, "mosaics": 1, "per_octave": 2}
"""Where a task has a count of one of these names, it is cut down, so that a check takes seconds."""


@dataclass(frozen=True, eq=False)
class Posed:
    """One problem on one split."""

    task: Choice
    dataset: Dataset
    problem: str
    split: Split

    def plan(self) -> Plan:
        task: Task = self.task.build()
        return task.plan(self.dataset, self.problem, self.split, 0)


@dataclass(frozen=True, eq=False)
class Cells:
    """What a rig runs, and the built-in that it is timed beside."""

    setups: list[Setup]
    baselines: list[Choice]
    metrics: list[Choice]
    reference: str | None


class PlanRig(Rig):
    """Every other axis takes the first of the task's default list. `dataset` replaces the generated ones."""

    promises: tuple[str, ...] = (*NUMERICAL, "independent_samples")  # type: ignore[misc]
    work = "train and test on one small split"
    randomness = "Draw from the rng that it is given, or else from a generator with a fixed seed."

    def __init__(self, choice: Choice, task: Choice, catalogue: Catalogue, dataset: Any = None) -> None:
        super().__init__(choice)
        self.task = task
        self._dataset = None if dataset is None else open_dataset(dataset, catalogue)
        self._catalogue, kind = catalogue, choice.plugin.kind
        if kind == "task":
            self.promises = (*self.promises, "disjoint_splits")
        elif kind == "metric":
            self.promises = NUMERICAL

    def __getstate__(self) -> dict[str, Any]:
        """A worker needs the cells, and not the catalogue that they came from."""
        return {"choice": self.choice, "_cells": self._cells}

    @property
    def reference(self) -> str | None:  # type: ignore[override]
        return self._cells.reference

    @property
    def title(self) -> str:
        return str(self.choice) + ("" if self.choice is self.task else f", in {self.task.label}")

    def inputs(self, case: Case) -> Posed:
        if case == "tiny":
            return self._pose(_TINY_SIDE, None)
        posed, samples = self._ordinary, self._ordinary.dataset.samples
        if case == "flat":
            return _repainted(
                posed, {k: drawn.flat(samples[k].shape, k // 3) for k in range(0, len(samples), 3)}
            )
        if case == "swapped":
            return _repainted(posed, {k: drawn.glare(samples[k].shape, k) for k in self._swapped.tolist()})
        return posed

    def output(self, inputs: Posed) -> Output:
        plan = inputs.plan()
        pipelines = self._pipelines(plan)
        shown = [stage for each in pipelines for stage in each.exhibits]
        results = evaluate([*(each.answer for each in pipelines), *shown])
        for exhibits in results[len(pipelines) :]:
            if not isinstance(exhibits, list) or not all(isinstance(each, Exhibit) for each in exhibits):
                raise PluginError(
                    f"Exhibits are a list of those in patchbench.exhibits, not {exhibits!r:.80}."
                )
        scores, values = [], list[float]()
        for answer in results[: len(pipelines)]:
            if not isinstance(answer, Answer):
                raise PluginError(f"A cell's last stage returned {type(answer).__name__}, not an Answer.")
            scores.append(np.array(answer.prediction.scores))
            for truth in plan.truths.values():
                check_prediction(truth, answer.prediction)
                values += measure(truth, answer.prediction, self._cells.metrics).values.values()
        if self._cells.metrics and not values:
            raise Skip("no metric could be measured")
        return [*scores, np.array(values)]

    def hand_over(self, inputs: Posed) -> None:
        """Nothing more to try: `output` has handed every stage arrays that are read-only, or watched."""

    def untouched(self, output: Output) -> Output:
        truth = next(iter(self._ordinary.plan().truths.values()))
        kept = [each[~np.isin(truth.rows, self._swapped)] for each in output[:-1]]
        if truth.columns is not None:
            return [each[:, ~np.isin(truth.columns, self._swapped)] for each in kept]
        if None in (truth.score_shape or ()):  # Rows of any length, padded with zeros to the longest.
            return [each[:, each.any(axis=0)] for each in kept]
        return kept

    def own_fault(self, output: Output) -> str | None:
        split, unit = self._ordinary.split, units(self._ordinary.dataset)
        if shared := len(np.intersect1d(unit[split.train], unit[split.test])):
            return (
                f"Its split puts {shared} images, identities or groups in both training and test. "
                "Use split_class or split_identities of patchbench.data, or keep each of its units on one side."
            )
        return None

    @cached_property
    def _cells(self) -> Cells:
        choice, kind = self.choice, self.choice.plugin.kind
        resolver = Resolver(Experiment.of({"task": self.task}), self._catalogue)
        grid = resolver.grids()[0]
        built_in = grid.baselines if kind == "baseline" else grid.axes.get(kind, [])
        return Cells(
            [] if kind == "baseline" else _setups(grid.axes, choice),
            {"baseline": [choice], "task": grid.baselines[:1]}.get(kind, []),
            [choice] if kind == "metric" else resolver.metrics(self.task) if kind == "task" else [],
            built_in[0].label if built_in else None,
        )

    @cached_property
    def _ordinary(self) -> Posed:
        return self._pose(_SIDE, self._dataset)

    @cached_property
    def _swapped(self) -> Ints:
        truth = next(iter(self._ordinary.plan().truths.values()))
        tested = [truth.rows, *([] if truth.columns is None else [truth.columns])]
        return np.intersect1d(np.concatenate([each[::2] for each in tested]), self._ordinary.split.test)

    def _pose(self, side: int, given: Dataset | None) -> Posed:
        """The first data set on which the cells can exist."""
        refusals, defaults = [], self.task.plugin.parameters
        small = {
            name: min(defaults[name], most) for name, most in _MOST.items() if type(defaults.get(name)) is int
        }
        for dataset in [given] if given else _opened(side):
            settings = {**dataset.settings.get(self.task.plugin.name, {}), **small, **self.task.parameters}
            choice = self.task.plugin.choose(**settings)
            task: Task = choice.build()
            try:
                problem = task.problems(dataset)[0]
                posed = Posed(
                    choice, dataset, problem, task.split(dataset, problem, np.random.default_rng(0))
                )
                self._pipelines(posed.plan())
            except Skip as refusal:
                refusals.append(f"{dataset.name}: {refusal}")
            else:
                return posed
        raise Skip(
            f"No data suits it ({'; '.join(refusals)}). Name some that does, with --dataset or dataset="
        )

    def _pipelines(self, plan: Plan) -> list[Pipeline]:
        return [
            *map(plan.pipeline, self._cells.setups),
            *(plan.baseline(each) for each in self._cells.baselines),
        ]


def _setups(axes: dict[str, list[Any]], choice: Choice) -> list[Setup]:
    """For a model, a selector that asks every question, and a classifier for each reading of its evidence."""
    values: dict[str, Any] = dict.fromkeys(AXES) | {axis: each[0] for axis, each in axes.items()}
    values |= {"budget": _BUDGET} if "budget" in axes else {}
    if choice.plugin.kind != "model":
        return [Setup(**values)]
    values |= {"model": choice} | ({"selector": adopt("selector", inquisitive)} if "selector" in axes else {})
    readers = {each.trait("reads"): each for each in reversed(axes.get("classifier", []))}
    return [replace(Setup(**values), classifier=each) for each in readers.values()] or [Setup(**values)]


def inquisitive(information: Information) -> Ints:
    """Order by information alone, after making sure of every answer that a selector may ask for."""
    count = len(information.boxes)
    responses, labels = information.rows()
    answers = {
        "boxes": (information.boxes, (count, 4)),
        "alone()": (information.alone(), (count,)),
        "given()": (information.given(0), (count,)),
        "given_set()": (information.given_set([]), (count,)),
        "given_set() of two": (information.given_set(sorted({0, count - 1})), (count,)),
        "rows()": (responses, (len(labels), count)),
    }
    for question, (answer, shape) in answers.items():
        if np.shape(answer) != shape:
            raise PluginError(f"Its information's {question} has the shape {np.shape(answer)}, not {shape}.")
        if not np.isfinite(answer).all():
            raise PluginError(f"Its information's {question} holds NaN or infinity.")
    return np.argsort(-information.alone(), kind="stable")


def _opened(side: int) -> Iterator[Dataset]:
    return (open_dataset(each, options={"duplicates": "exact"}) for each in drawn.datasets(side))


def _repainted(posed: Posed, images: dict[int, Pixels]) -> Posed:
    plain: dict[str, Any] = {"crop": None, "mirror": False, "depth": None, "checksum": ""}
    samples: Sequence[Any] = [
        replace(each, source=images[k], digest=array_digest(images[k]), **plain) if k in images else each
        for k, each in enumerate(posed.dataset.samples)
    ]
    return replace(posed, dataset=replace(posed.dataset, samples=tuple(samples)))
