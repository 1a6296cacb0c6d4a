"""A run's tables, predictions and splits as files for other programs."""

import filecmp
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.errors import UsageError
from patchbench.evaluation import IGNORED
from patchbench.results.leaderboard import Leaderboard
from patchbench.results.records import Combination, Run
from patchbench.results.styles import csv_field, csv_fields, csv_line
from patchbench.results.writing import open_text


def split_lines(run: Run) -> Iterator[str]:
    """CSV with a row for each image of each split. A test image may be a query, in the gallery, or both."""
    facts = "name", "digest", "label", "identity", "camera", "group"
    yield csv_line(("task", "dataset", "class", "split", "role", "is_query", "in_gallery", *facts))
    samples = {
        each.name: list(map(csv_line, zip(*(each.samples[fact] for fact in facts), strict=True)))
        for each in run.datasets
    }
    for problem in run.problems:
        where = csv_fields((problem.task, problem.dataset, problem.name, problem.number))
        paired = [(each.rows, each.columns) for each in problem.truths.values() if each.columns is not None]
        sides = [set(np.concatenate(side).tolist()) for side in zip(*paired, strict=True)]
        for role, indices in (("train", problem.split.train), ("test", problem.split.test)):
            for index in indices.tolist():
                uses = f"{index in sides[0]:d},{index in sides[1]:d}" if sides else ","
                yield f"{where},{role},{uses},{samples[problem.dataset][index]}"


def prediction_lines(
    run: Run, board: Leaderboard, combinations: Iterable[Combination | str]
) -> Iterator[str]:
    """CSV with a row for each sample or pair that counts, in the form that `import_scores` reads.

    Where a sample has several scores, such as one for each class, they share its field, spaced apart.
    """
    samples = next(each.samples for each in run.datasets if each.name == board.dataset)
    names = [csv_field(name) for name in samples["name"]]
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
            rows = [f"{start},{names[index]}," for index in truth.rows.tolist()]
            if truth.labels.ndim == 1:
                yield _lines("", rows, truth.labels, prediction.scores, end)
                continue
            columns = (
                range(truth.labels.shape[1]) if truth.columns is None else [names[at] for at in truth.columns]
            )
            heads = [f"{column}," for column in columns]
            for row, labels, scores in zip(rows, truth.labels, prediction.scores, strict=True):
                yield _lines(row, heads, labels, scores, end)


def _lines(start: str, heads: Sequence[str], labels: Ints, scores: Floats, end: str) -> str:
    values = np.asarray(scores, float).reshape(len(labels), -1)
    texts = map(repr, values.ravel().tolist())
    fields = map(" ".join, zip(*[texts] * values.shape[1], strict=True))
    lines = zip(heads, labels.tolist(), fields, strict=True)
    return "".join(
        [f"{start}{head}{label},{field},{end}" for head, label, field in lines if label != IGNORED]
    )


def slug(text: str, taken: Container[str] = ()) -> str:
    """Safe in a file's name and in a URL, and not among `taken`."""
    stem = (
        re.sub(r"[\W_]+", "-", text.lower()).encode()[:200].decode(errors="ignore").strip("-") or "untitled"
    )
    name, number = stem, 1
    while name in taken:
        name, number = f"{stem}-{number + 1}", number + 1
    return name


def write_exports(
    files: Sequence[tuple[str, str, Iterable[str]]], folder: Path, force: bool = False
) -> list[Path]:
    """Write each ``(title, suffix, lines)`` under a safe name. If one would replace a different file, write none."""
    stems: dict[str, set[str]] = defaultdict(set)
    named = {}
    for title, suffix, lines in files:
        stems[suffix].add(stem := slug(title, stems[suffix]))
        named[f"{stem}.{suffix}"] = lines
    # Not from tempfile: on Windows its folders are private, and a file that moves out of one stays so.
    scratch = folder / f".export-{os.urandom(6).hex()}"
    try:
        scratch.mkdir(parents=True)
        for name, lines in named.items():
            with open_text(scratch / name) as file:
                file.writelines(lines)
            if (
                not force
                and (folder / name).exists()
                and not filecmp.cmp(scratch / name, folder / name, False)
            ):
                raise UsageError(
                    f"{folder / name} exists with other contents. Choose another --out, or add --force."
                )
        return [(scratch / name).replace(folder / name) for name in named]
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
