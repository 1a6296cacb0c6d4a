"""Another program's scores, measured on a run's splits and set beside its cells as a baseline."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from patchbench.arrays import Ints
from patchbench.data import some
from patchbench.errors import DataError, UsageError
from patchbench.evaluation import IGNORED, Prediction, measure
from patchbench.results.records import Cell, Combination, Problem, Run
from patchbench.results.score_table import Scope, Scores, read_score_table
from patchbench.results.spreadsheet import original_text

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
    fitting = {scope: _problems(run, scope, table.paired, path) for scope in table.scores}
    samples = {each.name: [str(name) for name in each.samples["name"]] for each in run.datasets}
    indices = {dataset: _indices(table.names, names) for dataset, names in samples.items()}
    covered = {
        (scope.method, each.task, each.dataset, each.name) for scope in fitting for each in fitting[scope]
    }

    def outside_cell(problem: Problem, method: str) -> Cell:
        who = Combination(model=name or method or path.stem)
        if any(who.model == str(cell.combination) for cell in problem.cells):
            raise UsageError(f"The run already has {who.model!r}. Give the scores another name with --name.")
        parts = [
            each
            for scope, each in table.scores.items()
            if scope.method == method and problem in fitting[scope]
        ]
        if not parts:
            return Cell(who, "skipped", True, f"{path.name} has no scores for this split")
        where = f"{path}, {who.model} on split {problem.number} of {problem.dataset}"
        prediction = _prediction(
            problem, parts, table.names, indices[problem.dataset], samples[problem.dataset], where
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


def _problems(run: Run, scope: Scope, paired: bool, path: Path) -> list[Problem]:
    """The splits, all of one task, data set and class, that rows of this scope are about."""
    found = [
        problem
        for problem in run.problems
        if problem.truths
        and all(
            truth.labels.ndim == 1 + paired
            and (truth.columns is not None) == paired
            and truth.score_shape is None
            for truth in problem.truths.values()
        )
    ]
    if not found:
        raise DataError(
            f"{path} scores {'pairs' if paired else 'single images'}, but no task of the run does."
        )
    wanted = {"task": scope.task, "dataset": scope.dataset, "name": scope.name, "number": scope.split.strip()}
    columns = {"task": "task", "dataset": "dataset", "name": "class", "number": "split"}
    for field, value in wanted.items():
        known = list(dict.fromkeys(str(getattr(problem, field)) for problem in found))
        if value and value not in known:
            raise DataError(
                f"{path} names the {columns[field]} {value!r}, but the run has: {some(known, 10)}."
            )
        if not value and len(known) > 1 and field != "number":
            raise DataError(f"{path} needs a column {columns[field]}, to choose among: {some(known, 10)}.")
        found = [problem for problem in found if value in ("", str(getattr(problem, field)))]
    return found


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
    sides = [(truth.rows, [each.rows for each in parts])]
    if truth.columns is not None:
        sides.append((truth.columns, [each.columns for each in parts]))
    places = []
    for members, numbers in sides:
        mentioned = np.concatenate(numbers)
        if unknown := [written[each] for each in np.unique(mentioned[indices[mentioned] < 0])]:
            raise DataError(
                f"{where}: the data set has no image named {some(unknown, 3)}. Its names are like {names[0]}."
            )
        place = np.full(len(names), -1)
        place[members] = np.arange(len(members))
        places.append(place[indices[mentioned]])
    tested = np.min(places, 0) >= 0
    flat = np.ravel_multi_index([each[tested] for each in places], truth.labels.shape)
    given = np.bincount(flat, minlength=truth.labels.size).reshape(truth.labels.shape)
    counted = np.any([each.labels != IGNORED for each in problem.truths.values()], 0)
    for fault, wrong in (("no score", counted & (given == 0)), ("several scores", counted & (given > 1))):
        if wrong.any():
            first = np.unravel_index(wrong.argmax(), wrong.shape)
            example = " against ".join(
                names[members[at]] for (members, _), at in zip(sides, first, strict=True)
            )
            raise DataError(
                f"{where}: {fault} for {wrong.sum():,} of the {counted.sum():,} test samples, such as {example}."
            )
    thresholds = set().union(*(each.thresholds for each in parts))
    if len(thresholds) > 1:
        raise DataError(f"{where}: a split has one threshold, but there are {len(thresholds):,}.")
    scores = np.zeros(truth.labels.shape)
    scores.flat[flat] = np.concatenate([each.values for each in parts])[tested]
    return Prediction(scores, next(iter(thresholds), None))
