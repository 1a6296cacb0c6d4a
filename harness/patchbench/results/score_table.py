"""Reading a CSV of scores that another program wrote."""

import csv
from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from math import isfinite
from pathlib import Path
from typing import NamedTuple

from patchbench.errors import DataError
from patchbench.results.spreadsheet import original_text


class Scope(NamedTuple):
    """What some rows are about. Empty text, from a column that is absent or blank, fits anything."""

    method: str
    task: str
    dataset: str
    name: str
    split: str


@dataclass
class Scores:
    """Images are numbered as in `ScoreTable.names`. `columns` is empty unless the scores are of pairs."""

    rows: "array[int]" = field(default_factory=lambda: array("i"))
    columns: "array[int]" = field(default_factory=lambda: array("i"))
    values: "array[float]" = field(default_factory=lambda: array("d"))
    thresholds: set[float] = field(default_factory=set)


@dataclass(frozen=True)
class ScoreTable:
    paired: bool
    names: list[str]
    scores: dict[Scope, Scores]


def read_score_table(path: Path) -> ScoreTable:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            first = file.readline()
            return _parse(path, csv.reader(chain([first], file), delimiter=max(",\t;", key=first.count)))
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise DataError(f"{path} is not a CSV file in UTF-8: {error}.") from error


def _parse(path: Path, rows: Iterator[list[str]]) -> ScoreTable:
    header = [each.strip().lower() for each in next(rows, [])]
    paired = "query" in header or "gallery" in header
    needed = ["score", *(["query", "gallery"] if paired else ["name"])]
    if any(header.count(name) != 1 for name in needed):
        raise DataError(
            f"{path} needs one column score, and either name, or query and gallery. "
            f"It has: {', '.join(header)[:200] or 'nothing'}."
        )
    score, *who = map(header.index, needed)
    optional = ("method", "task", "dataset", "class", "split", "threshold")
    *about, threshold = (header.index(name) if name in header else -1 for name in optional)
    numbers: dict[str, int] = {}
    found: dict[tuple[str, ...], Scores] = defaultdict(Scores)
    for line, row in enumerate(rows, 2):
        if not any(row):
            continue
        if len(row) < len(header) or any(row[len(header) :]):
            raise DataError(f"{path}, row {line}: {len(row)} fields, but the header has {len(header)}.")
        row.append("")  # What an absent column reads.
        scores = found[tuple([row[index] for index in about])]
        scores.values.append(_number(row[score], "score", path, line))
        for side, index in zip((scores.rows, scores.columns), who, strict=False):
            side.append(numbers.setdefault(row[index], len(numbers)))
        if row[threshold]:
            scores.thresholds.add(_number(row[threshold], "threshold", path, line))
    if not found:
        raise DataError(f"{path} has a header but no scores.")
    return ScoreTable(
        paired, list(numbers), {Scope(*map(original_text, key)): each for key, each in found.items()}
    )


def _number(text: str, what: str, path: Path, line: int) -> float:
    try:
        if isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise DataError(f"{path}, row {line}: the {what} must be a finite number, but is {text!r:.60}.")
