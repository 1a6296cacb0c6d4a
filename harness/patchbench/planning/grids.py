"""Resolving an experiment's names into the combinations that each task runs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

from patchbench.contracts import Budget
from patchbench.errors import PluginError, UsageError
from patchbench.planning.blaming import blaming
from patchbench.planning.experiment import Axes, Experiment, name_and_parameters
from patchbench.registry.catalogue import Catalogue
from patchbench.registry.plugin import Choice, Plugin
from patchbench.results import AXES, Combination

MOST_CELLS = 200_000


@dataclass(frozen=True)
class Entry:
    """One row of a task's leaderboard: a value for each of its axes, or a baseline alone."""

    values: tuple[tuple[str, Choice | Budget], ...]

    @cached_property
    def choices(self) -> list[Choice]:
        return [value for _, value in self.values if isinstance(value, Choice)]

    @cached_property
    def baseline(self) -> Choice | None:
        return next((each for each in self.choices if each.plugin.kind == "baseline"), None)

    @cached_property
    def combination(self) -> Combination:
        return self.along([axis for axis, _ in self.values])

    def along(self, axes: Sequence[str]) -> Combination:
        """Its labels on those axes alone."""
        labels = {axis: label_of(value) for axis, value in self.values if axis in axes}
        return Combination(
            **{"model" if axis == "baseline" else axis: label for axis, label in labels.items()}
        )


@dataclass(frozen=True, eq=False)
class Grid:
    task: Choice
    named: bool
    """Whether the user asked for this task, rather than leaving it to the data."""
    datasets: Sequence[Any] | None
    axes: dict[str, list[Any]]
    baselines: list[Choice]

    def __len__(self) -> int:
        return math.prod(map(len, self.axes.values())) + len(self.baselines)

    def entries(self) -> Iterator[Entry]:
        for values in product(*self.axes.values()):
            yield Entry(tuple(zip(self.axes, values, strict=True)))
        yield from (Entry((("baseline", baseline),)) for baseline in self.baselines)


class Resolver:
    """Turns names into choices. Equal choices come back as one object, so tasks can share stages by them."""

    def __init__(self, experiment: Experiment, catalogue: Catalogue) -> None:
        self._experiment, self._catalogue = experiment, catalogue
        self._interned: dict[tuple[str, Any, str], Choice] = {}
        self._exclusions = [self._exclusion(axes) for axes in experiment.exclude]

    def grids(self) -> list[Grid]:
        grids = []
        for own in self._experiment.grid or [Axes()]:
            asked = {
                axis: getattr(own, axis) or getattr(self._experiment, axis) for axis in Axes.model_fields
            }
            automatic = [each.name for each in self._catalogue.of_kind("task") if each.traits["automatic"]]
            named = bool(self._experiment.task or (own.task and not self._experiment.preset))
            for task in self.choices("task", asked["task"] or automatic):
                axes = {axis: self._axis(task, axis, asked[axis]) for axis in AXES if axis in _defaults(task)}
                baselines = self._axis(task, "baseline", asked["baseline"])
                grids.append(Grid(task, named, asked["dataset"], axes, baselines))
        check_size(sum(map(len, grids)))
        return grids

    def metrics(self, task: Choice) -> list[Choice]:
        """The user's, then the task's, then those of plugin files."""
        with blaming(task):
            own = list(task.build().metrics)
        names = [*(self._experiment.metric or ()), *own, *self._from_files("metric", task)]
        if not names:
            raise PluginError(f"The {task} names no metric.")
        return self.choices("metric", names, task)

    def excludes(self, task: Choice, dataset: str, entry: Entry) -> bool:
        values = {"task": task, "dataset": dataset, **dict(entry.values)}
        return any(
            all(any(_matches(pattern, values.get(axis)) for pattern in rule[axis]) for axis in rule)
            for rule in self._exclusions
        )

    def choices(self, kind: str, items: Sequence[Any], task: Choice | None = None) -> list[Choice]:
        found: dict[str, Choice] = {}
        for name, parameters in map(name_and_parameters, items):
            base = self._catalogue.choose(kind, name, task.plugin.family if task else None)
            sweeps = {key: _sweep(base.plugin, key, value) for key, value in parameters.items()}
            check_size(math.prod(map(len, sweeps.values())))
            for values in product(*sweeps.values()):
                choice = base.plugin.choose(**{**base.parameters, **dict(zip(sweeps, values, strict=True))})
                choice = self._interned.setdefault((kind, choice.plugin.target, choice.label), choice)
                if found.setdefault(choice.label, choice) is not choice:
                    raise UsageError(f"Two different {kind} plugins are called {choice.label}. Rename one.")
        return list(found.values())

    def _axis(self, task: Choice, axis: str, asked: list[Any] | None) -> list[Any]:
        items = asked or [*_defaults(task).get(axis, ()), *self._from_files(axis, task)]
        if axis == "budget":
            return list(dict.fromkeys(map(_budget, items)))
        choices = self.choices(axis, [item for item in items if (axis, item) != ("baseline", "none")], task)
        # Models and baselines belong to tasks. Where none of those named does, they stay, to be listed as skipped.
        return [each for each in choices if each.plugin.serves_task(task.plugin)] or choices

    def _from_files(self, kind: str, task: Choice) -> list[str]:
        plugins = self._catalogue.from_files
        return [each.name for each in plugins if each.kind == kind and each.serves_task(task.plugin)]

    def _exclusion(self, axes: Axes) -> dict[str, list[Any]]:
        rule = {axis: items for axis, items in axes if items}
        if not rule:
            raise UsageError("An [[exclude]] table is empty, so it would exclude every cell.")
        for axis in rule.keys() - {"dataset"}:
            rule[axis] = (
                list(map(_budget, rule[axis])) if axis == "budget" else self.choices(axis, rule[axis])
            )
        return rule


def label_of(value: Choice | Budget) -> str:
    return value.label if isinstance(value, Choice) else str(value)


def check_size(cells: int) -> None:
    if cells > MOST_CELLS:
        raise UsageError(f"This experiment has at least {cells:,} cells, and the limit is {MOST_CELLS:,}.")


def _defaults(task: Choice) -> dict[str, Sequence[Any]]:
    with blaming(task):
        return {axis: list(items) for axis, items in task.build().axes.items()}


def _budget(item: Any) -> Budget:
    if item == "all":
        return "all"
    if not str(item).isdecimal() or int(item) < 1:
        raise UsageError(f"A budget is a whole number from 1, or 'all', not {item!r}.")
    return int(item)


def _sweep(plugin: Plugin, name: str, value: Any) -> list[Any]:
    """A list is a sweep, unless the parameter itself takes a list."""
    if not isinstance(value, list | tuple):
        return [value]
    if any(isinstance(item, list | tuple) for item in value) or not plugin.takes_list(name):
        if not value:
            raise UsageError(f"The {plugin.kind} {plugin.name} has an empty list to sweep {name} over.")
        return list(value)
    return [value]


def _matches(pattern: Any, value: Any) -> bool:
    """A name without parameters stands for the plugin with any."""
    if isinstance(pattern, Choice) and isinstance(value, Choice):
        effective = value.plugin.parameters | dict(value.parameters)
        same = all(effective.get(name) == wanted for name, wanted in pattern.parameters.items())
        return pattern.plugin.name == value.plugin.name and same
    return bool(pattern == value)
