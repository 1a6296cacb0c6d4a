"""A run's tables, predictions and splits as files for other programs."""

import filecmp
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path

import numpy as np

from patchbench.errors import UsageError
from patchbench.evaluation import IGNORED
from patchbench.results.leaderboard import Leaderboard
from patchbench.results.records import Combination, Run
from patchbench.results.spreadsheet import csv_fields, csv_line


def split_lines(run: Run) -> Iterator[str]:
    """CSV with a row for each image of each split. A test image may be a query, in the gallery, or both."""
    facts = "name", "digest", "label", "identity", "camera", "group"
    yield csv_line(("task", "dataset", "class", "split", "role", "is_query", "in_gallery", *facts))
    samples = {each.name: each.samples for each in run.datasets}
    for problem in run.problems:
        where, columns = (
            (problem.task, problem.dataset, problem.name, problem.number),
            samples[problem.dataset],
        )
        paired = [(each.rows, each.columns) for each in problem.truths.values() if each.columns is not None]
        sides = [set(np.concatenate(side).tolist()) for side in zip(*paired, strict=True)]
        for role, indices in (("train", problem.split.train), ("test", problem.split.test)):
            for index in indices.tolist():
                uses = [int(index in side) for side in sides] if sides else (None, None)
                yield csv_line((*where, role, *uses, *(columns[fact][index] for fact in facts)))


def prediction_lines(
    run: Run, board: Leaderboard, combinations: Iterable[Combination | str]
) -> Iterator[str]:
    """CSV with a row for each sample or pair that counts, in the form that `import_scores` reads.

    Where a sample has several scores, such as one for each class, they share its field, spaced apart.
    """
    samples = next(each.samples for each in run.datasets if each.name == board.dataset)
    names = [csv_fields([name]) for name in samples["name"]]
    first = board.truths[0]
    who = ["query", "gallery"] if first.columns is not None else ["name", "column"][: first.labels.ndim]
    yield csv_line(("task", "dataset", "class", "split", "method", *who, "label", "score", "threshold"))
    for entry in [board.entries[board.index(each)] for each in combinations]:
        for problem, truth, cell in zip(board.problems, board.truths, entry.cells, strict=True):
            if cell is None or cell.prediction is None:
                continue
            prediction = cell.prediction()
            if prediction.scores.shape[: truth.labels.ndim] != truth.labels.shape:
                raise UsageError(
                    f"{board.title} has no score for each sample. Read its predictions with read_run."
                )
            start = csv_fields((problem.task, problem.dataset, problem.name, problem.number, entry.name))
            end = csv_line([prediction.threshold])
            if truth.columns is not None:
                columns = [f"{names[index]}," for index in truth.columns.tolist()]
            else:
                columns = [f"{index}," for index in range(truth.labels.shape[1])] if len(who) > 1 else [""]
            for row, labels, scores in zip(truth.rows.tolist(), truth.labels, prediction.scores, strict=True):
                values = np.reshape(scores, (len(columns), -1)).astype(float).tolist()
                yield "".join(
                    f"{start},{names[row]},{column}{label},{' '.join(map(repr, score))},{end}"
                    for column, label, score in zip(columns, np.ravel(labels).tolist(), values, strict=True)
                    if label != IGNORED
                )


def write_exports(
    files: Sequence[tuple[str, str, Iterable[str]]], folder: Path, force: bool = False
) -> list[Path]:
    """Write each ``(title, suffix, lines)`` under a safe name. If one would replace a different file, write none."""
    names: list[str] = []
    for title, suffix, _ in files:
        stem = (
            re.sub(r"[^\w]+", "-", title).strip("-").lower().encode()[:200].decode(errors="ignore")
            or "export"
        )
        candidates = (f"{stem}{f'-{number}' * (number > 1)}.{suffix}" for number in count(1))
        names.append(next(name for name in candidates if name not in names))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".export-", dir=folder) as scratch:
            for name, (_, _, lines) in zip(names, files, strict=True):
                with Path(scratch, name).open(
                    "w", encoding="utf-8", errors="backslashreplace", newline=""
                ) as file:
                    file.writelines(lines)
                if (
                    not force
                    and (folder / name).exists()
                    and not filecmp.cmp(file.name, folder / name, shallow=False)
                ):
                    raise UsageError(
                        f"{folder / name} exists with other contents. Choose another --out, or add --force."
                    )
            return [Path(scratch, name).replace(folder / name) for name in names]
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror or error}.") from error
