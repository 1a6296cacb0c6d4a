"""Reading one cell's settings from a finished run."""

import os
from dataclasses import dataclass
from typing import Any

from patchbench import Results, UsageError
from patchbench.results import AXES, Combination, Problem, Run
from patchbench.stages import seed_of_split

Where = Results | str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class RunCell:
    run: Run
    problem: Problem
    choices: dict[str, Any]
    """A name on each axis, or under ``baseline`` alone."""
    seed: int
    """What the task's plan was given for this split."""


def cell_of(
    where: Where,
    task: str,
    cell: Combination | str | None,
    split: int,
    dataset: str | None,
    target: str | None = None,
) -> RunCell:
    """`cell` is named by enough of its labels, as ``"dncc cmi 10"``. None is the best pipeline."""
    run = (where if isinstance(where, Results) else Results(os.fspath(where))).run
    labels = dict.fromkeys(each.task for each in run.problems)
    fitting = [label for label in labels if task in (label, label.partition("[")[0])]
    if len(fitting) != 1:
        raise UsageError(
            f"The run has {len(fitting)} tasks that fit {task}, not one. It has: {', '.join(labels)}."
        )
    board = run.leaderboard(fitting[0], dataset, target)
    if not 0 <= split < len(board.problems):
        raise UsageError(f"split is {split}, but the run has the splits 0 to {len(board.problems) - 1}.")
    if cell is None:
        ranked = [each.entry for each in board.ranking().standings if each.rank and not each.entry.baseline]
        if not ranked:
            raise UsageError(f"No pipeline of {board.title} completed every split. Name one with cell=.")
        entry = ranked[0]
    else:
        entry = board.entries[board.index(cell)]
    problem, names = board.problems[split], entry.combination
    choices: dict[str, Any] = {axis: getattr(names, axis) for axis in AXES}
    choices["budget"] = int(names.budget) if names.budget.isdecimal() else names.budget
    seed = seed_of_split(run.configuration["seed"], problem.number)
    return RunCell(run, problem, {"baseline": names.model} if entry.baseline else choices, seed)
