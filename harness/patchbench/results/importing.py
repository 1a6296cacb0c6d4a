"""Another program's scores, measured on a run's splits and set beside its cells as a baseline."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from patchbench.arrays import Ints
from patchbench.data import some
from patchbench.errors import DataError, UsageError
from patchbench.evaluation import IGNORED, Prediction, measure
from patchbench.results.records import Cell, Combination, Problem, Run
from patchbench.results.score_table import Scope, Scores, read_score_table
from patchbench.results.styles import original_text

if TYPE_CHECKING:
    from patchbench.registry.catalogue import Catalogue


def import_scores(
    run: Run,
    path: str | Path,
    *,
    name: str | None = None,
    distances: bool = False,
    catalogue: "Catalogue | None" = None,
) -> Run:
    """`run` with a baseline for each method in the CSV file at `path`.

    A method's name is `name`, or its ``method`` column, or else the file's. With `distances`, a low score
    means a match. A split that it scores at all it must score fully; scores of other samples are ignored.
    """
    from patchbench.registry.catalogue import installed

    path, catalogue = Path(path), catalogue or installed()
    table = read_score_table(path)
    methods = list(dict.fromkeys(scope.method for scope in table.scores))
    if name and len(methods) > 1:
        raise UsageError(
            f"{path} holds {len(methods)} methods ({some(methods)}), which cannot share the name {name!r}."
        )
    scorable = _scorable(run, table.paired, path)
    fitting = {scope: _problems(scorable, scope, path) for scope in table.scores}
    samples = {each.name: [str(name) for name in each.samples["name"]] for each in run.datasets}
    indices = {dataset: _indices(table.names, names) for dataset, names in samples.items()}
    parts: dict[tuple[Problem, str], list[Scores]] = defaultdict(list)
    for scope, problems in fitting.items():
        for problem in problems:
            parts[problem, scope.method].extend(table.scores[scope])
    covered = {(method, each.task, each.dataset, each.name) for each, method in parts}

    def outside_cell(problem: Problem, method: str) -> Cell:
        who = Combination(model=name or method or path.stem)
        if any(who.model == str(cell.combination) for cell in problem.cells):
            raise UsageError(f"The run already has {who.model!r}. Give the scores another name with --name.")
        if (problem, method) not in parts:
            return Cell(who, "skipped", True, f"{path.name} has no scores for this split")
        where = f"{path}, {who.model} on split {problem.number} of {problem.dataset}"
        prediction = _prediction(
            problem,
            parts[problem, method],
            table.names,
            indices[problem.dataset],
            samples[problem.dataset],
            where,
        )
        if distances:
            prediction = Prediction(-prediction.scores, prediction.threshold and -prediction.threshold)
        metrics = [catalogue.choose("metric", each.name) for each in problem.metrics]
        measurements = {key: measure(truth, prediction, metrics) for key, truth in problem.truths.items()}
        return Cell(who, "ok", True, measurements=measurements, prediction=lambda: prediction)

    def extended(problem: Problem) -> Problem:
        present = [each for each in methods if (each, problem.task, problem.dataset, problem.name) in covered]
        return replace(problem, cells=(*problem.cells, *(outside_cell(problem, each) for each in present)))

    imported = [*run.configuration.get("imported", ()), path.name]
    return replace(
        run,
        configuration={**run.configuration, "imported": imported},
        problems=tuple(map(extended, run.problems)),
    )


def _scorable(run: Run, paired: bool, path: Path) -> dict[str, Any]:
    """The problems that such scores can answer, nested by task, data set, class and split."""
    tree: dict[str, Any] = {}
    for problem in run.problems:
        if problem.truths and all(
            truth.labels.ndim == 1 + paired
            and (truth.columns is not None) == paired
            and truth.score_shape is None
            for truth in problem.truths.values()
        ):
            splits = (
                tree.setdefault(problem.task, {}).setdefault(problem.dataset, {}).setdefault(problem.name, {})
            )
            splits[str(problem.number)] = problem
    if not tree:
        raise DataError(
            f"{path} scores {'pairs' if paired else 'single images'}, but no task of the run does."
        )
    return tree


def _problems(tree: Any, scope: Scope, path: Path) -> list[Problem]:
    """The splits, all of one task, data set and class, that rows of this scope are about."""
    wanted = {"task": scope.task, "dataset": scope.dataset, "class": scope.name, "split": scope.split.strip()}
    for column, value in wanted.items():
        if value and value not in tree:
            raise DataError(f"{path} names the {column} {value!r}, but the run has: {some(tree, 10)}.")
        if not value and column == "split":
            return list(tree.values())
        if not value and len(tree) > 1:
            raise DataError(f"{path} needs a column {column}, to choose among: {some(tree, 10)}.")
        tree = tree[value or next(iter(tree))]
    return [tree]


def _indices(written: Sequence[str], names: Sequence[str]) -> Ints:
    """Each written name's index in the data set, or -1."""
    known = {name: index for index, name in enumerate(names)}
    spellings = ((original_text(name), name, name.replace("\\", "/")) for name in written)
    return np.array(
        [next((known[each] for each in spelt if each in known), -1) for spelt in spellings], np.intp
    )


def _prediction(
    problem: Problem,
    parts: Sequence[Scores],
    written: Sequence[str],
    indices: Ints,
    names: Sequence[str],
    where: str,
) -> Prediction:
    truth = next(iter(problem.truths.values()))
    sides = [truth.rows] if truth.columns is None else [truth.rows, truth.columns]
    flat = np.zeros(sum(len(each.values) for each in parts), np.intp)
    tested = np.ones(len(flat), bool)
    for side, members in enumerate(sides):
        mentioned = np.concatenate([each.images[:, side] for each in parts])
        if unknown := [written[each] for each in np.unique(mentioned[(indices < 0)[mentioned]])]:
            raise DataError(
                f"{where}: the data set has no image named {some(unknown, 3)}. Its names are like {names[0]}."
            )
        place = np.full(len(names), -1, np.int32)
        place[members] = np.arange(len(members))
        places = place[indices][mentioned]
        tested &= places >= 0
        flat *= len(members)
        flat += places
    flat = flat[tested]
    given = (
        np.bincount(flat, minlength=truth.labels.size).clip(max=2).astype(np.int8).reshape(truth.labels.shape)
    )
    counted = np.any([each.labels != IGNORED for each in problem.truths.values()], 0)
    for fault, wrong in (("no score", counted & (given == 0)), ("several scores", counted & (given > 1))):
        if wrong.any():
            first = np.unravel_index(wrong.argmax(), wrong.shape)
            example = " against ".join(names[members[at]] for members, at in zip(sides, first, strict=True))
            raise DataError(
                f"{where}: {fault} for {wrong.sum():,} of the {counted.sum():,} test samples, such as {example}."
            )
    thresholds = {each.threshold for each in parts} - {None}
    if len(thresholds) > 1:
        raise DataError(f"{where}: a split has one threshold, but there are {len(thresholds):,}.")
    scores = np.zeros(truth.labels.shape)
    scores.ravel()[flat] = np.concatenate([each.values for each in parts])[tested]
    return Prediction(scores, next(iter(thresholds), None))
