"""Reading a CSV of scores that another program wrote."""

import csv
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.errors import DataError
from patchbench.results.styles import original_text

if TYPE_CHECKING:
    import pandas as pd

_SCOPE = ("method", "task", "dataset", "class", "split")
_CHUNK = 50_000


class Scope(NamedTuple):
    """What some rows are about. Empty text, from a column that is absent or blank, fits anything."""

    method: str
    task: str
    dataset: str
    name: str
    split: str


@dataclass(frozen=True, eq=False)
class Scores:
    """Some rows of one scope. `images` is ``(rows, 1)``, or ``(rows, 2)`` for pairs: places in `ScoreTable.names`."""

    images: Ints
    values: Floats
    threshold: float | None


@dataclass(frozen=True)
class ScoreTable:
    paired: bool
    names: list[str]
    scores: dict[Scope, list[Scores]]


def read_score_table(path: Path) -> ScoreTable:
    import pandas as pd

    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            first = file.readline()
        separator = max(",\t;", key=first.count)
        header = [each.strip().lower() for each in next(csv.reader([first], delimiter=separator), [])]
        # All is read as text, since even a category would make 007 a number. A spare column catches stray fields.
        as_it_is = {"dtype": object, "na_filter": False, "skip_blank_lines": False, "index_col": False}
        columns = range(len(header) + 1)
        with pd.read_csv(
            path, sep=separator, skiprows=1, names=columns, chunksize=_CHUNK, **as_it_is
        ) as chunks:
            return _parse(path, header, chunks)
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (UnicodeDecodeError, csv.Error, pd.errors.ParserError) as error:
        raise DataError(f"{path} is not a CSV file in UTF-8: {str(error).strip()}.") from error


def _parse(path: Path, header: list[str], chunks: "Iterable[pd.DataFrame]") -> ScoreTable:
    paired = "query" in header or "gallery" in header
    needed = ["score", *(["query", "gallery"] if paired else ["name"])]
    if any(header.count(name) != 1 for name in needed):
        raise DataError(
            f"{path} needs one column score, and either name, or query and gallery. "
            f"It has: {', '.join(header)[:200] or 'nothing'}."
        )
    (score, *who), spare = map(header.index, needed), len(header)
    about = [header.index(name) if name in header else spare for name in (*_SCOPE, "threshold")]
    numbers: dict[str, int] = defaultdict(count().__next__)
    found: dict[Scope, list[Scores]] = defaultdict(list)
    for chunk in chunks:
        for row in chunk.index[chunk[spare] != ""]:
            raise DataError(f"{path}, row {row + 2}: more fields than the header's {spare}.")
        unscored = chunk[chunk[score] == ""]
        rows = chunk.drop(unscored.index[(unscored == "").all(axis=1)])
        values = _numbers(rows[score], "score", path)
        images = np.stack([_numbered(rows[side], numbers) for side in who], 1)
        groups = rows.groupby(sorted(set(about))).indices.values()
        for places in sorted(groups, key=lambda places: places[0]):
            *scope, text = rows.iloc[places[0], about]
            threshold = _numbers(rows.iloc[places[:1], about[-1]], "threshold", path).item() if text else None
            found[Scope(*map(original_text, scope))].append(Scores(images[places], values[places], threshold))
    if not found:
        raise DataError(f"{path} has a header but no scores.")
    return ScoreTable(paired, list(numbers), dict(found))


def _numbered(names: "pd.Series", numbers: dict[str, int]) -> Ints:
    return np.fromiter(map(numbers.__getitem__, names.tolist()), np.int32)


def _numbers(texts: "pd.Series", what: str, path: Path) -> Floats:
    """A threshold may be infinite: it then accepts everything, or nothing."""
    with suppress(ValueError):
        values = np.array(texts.to_numpy(object), float)
        if (np.isfinite(values) if what == "score" else ~np.isnan(values)).all():
            return values
    if middle := len(texts) // 2:  # One of the halves raises.
        return np.concatenate(
            [_numbers(half, what, path) for half in (texts.iloc[:middle], texts.iloc[middle:])]
        )
    ((row, text),) = texts.items()
    raise DataError(f"{path}, row {row + 2}: the {what} must be a finite number, but is {text!r:.60}.")
