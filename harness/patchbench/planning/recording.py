"""An experiment as a run folder records it: the effective configuration, and a command that repeats it."""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from patchbench.data import Dataset
from patchbench.planning.experiment import Experiment
from patchbench.planning.grids import Grid, label_of
from patchbench.planning.problems import PlannedProblem
from patchbench.registry.adopting import spelling
from patchbench.registry.names import format_name
from patchbench.registry.plugin import Choice

_NO_EFFECT_ON_RESULTS = {"jobs", "memory", "cluster", "out", "photographs"}


def configuration(
    experiment: Experiment, grids: Sequence[Grid], problems: Sequence[PlannedProblem]
) -> dict[str, Any]:
    tasks = {problem.task for problem in problems}
    return {
        "dataset": list(dict.fromkeys(problem.dataset.name for problem in problems)),
        "preset": experiment.preset,
        "metric": list(map(_spelling, experiment.metric or ())),
        "splits": max(problem.number for problem in problems) + 1,
        "seed": experiment.seed,
        "timeout": experiment.timeout,
        "plugin": [Path(file).name for file in experiment.plugin],
        "grid": [
            {"task": grid.task.label, "baseline": list(map(label_of, grid.baselines))}
            | ({"dataset": list(map(_spelling, grid.datasets))} if grid.datasets else {})
            | {axis: list(map(label_of, values)) for axis, values in grid.axes.items()}
            for grid in grids
            if grid.task in tasks
        ],
        "exclude": [
            {axis: list(map(_spelling, items)) for axis, items in rule if items}
            for rule in experiment.exclude
        ],
    }


def command(file: Path | None, asked: Experiment) -> str:
    """`asked` holds what the user gave beside the `file`."""
    words = ["patchbench", "run", *([str(file)] if file else [])]
    for name in Experiment.model_fields:
        value = getattr(asked, name)
        if name not in asked.model_fields_set - _NO_EFFECT_ON_RESULTS - {"grid", "exclude"} or value is None:
            continue
        items = list(map(_spelling, value if isinstance(value, list) else [value]))
        for text in items if name in ("dataset", "plugin") else [",".join(items)]:
            words += [f"--{name.replace('_', '-')}", text]
    return shlex.join(words)


def _spelling(item: Any) -> str:
    if isinstance(item, str | int | float | os.PathLike):
        return str(item)
    parameters: dict[str, Any] = dict(item) if isinstance(item, Mapping) else {"name": item}
    named = parameters.pop("name", "")
    if isinstance(named, Choice):
        return format_name(named.plugin.name, {**named.parameters, **parameters})
    if not isinstance(named, str | os.PathLike):
        named = named.name if isinstance(named, Dataset) else spelling(named)
    return format_name(str(named), parameters)
