"""What the estimators share: each is one cell of a task, named by its parameters or copied from a run."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from threadpoolctl import ThreadpoolController

from patchbench import Choice, Results, UsageError, load_plugin
from patchbench.contracts import Budget, Setup
from patchbench.results import Combination, Leaderboard, Problem, Run
from patchbench.stages import seed_of_split

one_thread = partial(ThreadpoolController().limit, limits=1)
"""As in a run's workers. Several threads round otherwise, and learned metrics amplify that."""
_PLUGINS = ("similarity", "model", "selector", "classifier")


class CellEstimator(BaseEstimator):  # type: ignore[misc]
    """A subclass has a parameter for each axis, for ``baseline`` and ``seed``, and for the task's `_SETTINGS`."""

    _TASK: ClassVar[str]
    _SETTINGS: ClassVar[tuple[str, ...]]
    budget: Budget
    baseline: Any

    @classmethod
    def from_run(
        cls,
        run: Results | str | os.PathLike[str],
        cell: Combination | str | None = None,
        *,
        split: int = 0,
        dataset: str | None = None,
        target: str | None = None,
        task: str | None = None,
    ) -> Self:
        """An unfitted copy of a cell, which gives the run's scores once fitted to the training images of `split`.

        `run` is a folder or `patchbench.Results`. `cell` is named by enough of its labels, as ``"dncc cmi 10"``, and
        is by default the best pipeline. `dataset`, `target` and `task` say which, where the run has several.
        """
        record = (run if isinstance(run, Results) else Results(os.fspath(run))).run
        board = record.leaderboard(_task_label(record, task or cls._TASK), dataset, target)
        if not 0 <= split < len(board.problems):
            raise UsageError(f"split is {split}, but the run has the splits 0 to {len(board.problems) - 1}.")
        problem = board.problems[split]
        settings = {name: problem.settings[name] for name in cls._SETTINGS}
        settings |= {name: tuple(value) for name, value in settings.items() if isinstance(value, list)}
        samples = next(each.samples for each in record.datasets if each.name == problem.dataset)
        seed = seed_of_split(record.configuration["seed"], problem.number)
        return cls(**_choices(board, cell), **settings, **cls._implied(problem, samples), seed=seed)

    @staticmethod
    def _implied(problem: Problem, samples: Mapping[str, Sequence[Any]]) -> dict[str, Any]:
        """The parameters that a run took from its data."""
        raise NotImplementedError

    def _task(self) -> Any:
        settings = {name: getattr(self, name) for name in self._SETTINGS}
        return load_plugin("task", self._TASK).plugin.choose(**settings).build()

    def _choice(self, kind: str) -> Choice:
        return load_plugin(kind, getattr(self, kind), self._TASK)

    def _setup(self, most: int, of: str) -> Setup:
        """The budget may be at `most` that many `of` something."""
        if self.budget != "all" and not (
            isinstance(self.budget, int | np.integer) and 1 <= self.budget <= most
        ):
            raise UsageError(f"budget is 'all', or from 1 to the {most} {of}, not {self.budget!r}.")
        return Setup(**{kind: self._choice(kind) for kind in _PLUGINS}, budget=self.budget)


def _task_label(run: Run, task: str) -> str:
    labels = dict.fromkeys(each.task for each in run.problems)
    fitting = [label for label in labels if task in (label, label.partition("[")[0])]
    if len(fitting) != 1:
        raise UsageError(
            f"The run has {len(fitting)} tasks that fit {task}, not one. It has: {', '.join(labels)}."
        )
    return fitting[0]


def _choices(board: Leaderboard, cell: Combination | str | None) -> dict[str, Any]:
    """A name on each axis, or under ``baseline`` alone."""
    if cell is not None:
        entry = board.entries[board.index(cell)]
    elif ranked := [
        each.entry for each in board.ranking().standings if each.rank and not each.entry.baseline
    ]:
        entry = ranked[0]
    else:
        raise UsageError(f"No pipeline of {board.title} completed every split. Name one with cell=.")
    names = entry.combination
    if entry.baseline:
        return {"baseline": names.model}
    budget = int(names.budget) if names.budget.isdecimal() else names.budget
    return {axis: getattr(names, axis) for axis in _PLUGINS} | {"budget": budget}
