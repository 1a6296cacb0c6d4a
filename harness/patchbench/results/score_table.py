"""Reading a CSV of scores that another program wrote."""

import csv
from array import array
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, count, groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from patchbench.errors import DataError
from patchbench.results.styles import original_text

_SCOPE = ("method", "task", "dataset", "class", "split")
_CHUNK = 2000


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
    about = {name: header.index(name) for name in (*_SCOPE, "threshold") if name in header}
    numbers: dict[str, int] = defaultdict(count().__next__)
    found: dict[Scope, Scores] = defaultdict(Scores)
    for first, chunk in _chunks(path, rows, len(header)):
        # Each step runs over a whole column in C, which is faster than going row by row.
        columns: list[array[Any]] = [_numbers(list(map(itemgetter(score), chunk)), "score", path, first)]
        columns += [array("i", map(numbers.__getitem__, map(itemgetter(index), chunk))) for index in who]
        places: dict[object, list[int]] = defaultdict(list)
        for place, key in enumerate(map(itemgetter(*about.values()) if about else bool, chunk)):
            places[key].append(place)
        for alike in places.values():
            texts = {name: chunk[alike[0]][index] for name, index in about.items()}
            scores = found[Scope(*(original_text(texts.get(name, "")) for name in _SCOPE))]
            kept: tuple[array[Any], ...] = scores.values, scores.rows, scores.columns
            for each, column in zip(kept, columns, strict=False):
                each.extend(column if len(places) == 1 else map(column.__getitem__, alike))
            if texts.get("threshold"):
                scores.thresholds.update(_numbers([texts["threshold"]], "threshold", path, first + alike[0]))
    if not found:
        raise DataError(f"{path} has a header but no scores.")
    return ScoreTable(paired, list(numbers), dict(found))


def _chunks(path: Path, rows: Iterator[list[str]], width: int) -> Iterator[tuple[int, list[list[str]]]]:
    """Runs of rows that are not blank, each with the number of its first."""
    line = 2
    for filled, some in groupby(rows, any):
        while chunk := list(islice(some, _CHUNK)):
            if filled and set(map(len, chunk)) != {width}:
                for at, row in enumerate(chunk, line):
                    if len(row) < width or any(row[width:]):
                        raise DataError(f"{path}, row {at}: {len(row)} fields, but the header has {width}.")
            if filled:
                yield line, chunk
            line += len(chunk)


def _numbers(texts: list[str], what: str, path: Path, first: int) -> "array[float]":
    """A threshold may be infinite: it then accepts everything, or nothing."""
    with suppress(ValueError):
        values = array("d", map(float, texts))
        if (np.isfinite(values) if what == "score" else ~np.isnan(values)).all():
            return values
    if len(texts) > 1:
        for line, text in enumerate(texts, first):
            _numbers([text], what, path, line)
    raise DataError(f"{path}, row {first}: the {what} must be a finite number, but is {texts[0]!r:.60}.")
