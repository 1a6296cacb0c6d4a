"""Reading a table as spreadsheets save it: any delimiter, a title above the header, loose spelling.

Every cell stays text, so ``007``, ``NA`` and ``1E5`` are what they say.
"""

import csv
import io
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

from patchbench.data import MOST_SAMPLES, read_file, some
from patchbench.errors import DataError

DELIMITERS = ",;\t|"
HEADER_WITHIN = 50


@dataclass(frozen=True)
class Row:
    table: str
    number: int
    """As a spreadsheet shows it, counting the header."""
    cells: dict[str, str]
    """Without the empty ones."""
    decimal: str
    """The table's decimal mark, or both where nothing in it settles which."""

    @property
    def place(self) -> str:
        return f"{self.table}, row {self.number}"

    def error(self, column: str, problem: str) -> DataError:
        return DataError(f"{self.place}, column {column}: {problem}.")

    def text(self, column: str) -> str | None:
        if (text := self.cells.get(column)) is None:
            return None
        if re.search(r"[\x00-\x08\x0e-\x1b\x7f]", text):
            raise self.error(column, f"{text!r} holds a control character")
        return " ".join(text.split())

    def real(self, column: str) -> float:
        """A number with a decimal point or comma, and any separator of thousands."""
        given = self.cells.get(column, "")
        if given.isdecimal() and len(given) < 15:
            return float(given)
        text = unicodedata.normalize("NFKC", given).replace("−", "-")
        if grouped := re.fullmatch(r"[+-]?[1-9]\d{0,2}([ '’.,])\d{3}(?!\1)([.,]\d+)?", text):
            plain = text.replace(grouped[1], "")
            if grouped[2] or grouped[1] not in self.decimal:
                text = plain
            elif len(self.decimal) > 1:
                raise self.error(column, f"{given!r} is ambiguous; write {plain} or {text}0")
        if not re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", text):
            raise self.error(column, f"expected a number, got {given!r}" if text else "the number is missing")
        if abs(value := float(text.replace(",", "."))) > 1e15:
            raise self.error(column, f"{given!r} is too large")
        return value


def read_table(path: Path, key: str, aliases: dict[str, str]) -> tuple[list[str], Iterator[Row]]:
    """The columns, in lower case with underscores, and the rows. The header is the row that holds `key`."""
    text = _text(path)
    if max(text.count("\n"), text.count("\r")) > MOST_SAMPLES + HEADER_WITHIN:
        raise DataError(f"{path} is past the limit of {MOST_SAMPLES:,} rows.")
    readings = []
    for delimiter in DELIMITERS:
        # Only so much is read as no cell can outgrow, since the delimiter may not be the file's.
        records = _reader(io.StringIO(text[: csv.field_size_limit()], newline=""), delimiter, strict=False)
        for number, record in enumerate(islice(records, HEADER_WITHIN), 1):
            columns = [column_name(cell) for cell in record]
            columns = [name if aliases.get(name) in columns else aliases.get(name, name) for name in columns]
            if key in columns:
                readings.append((sum(map(bool, columns)), -number, delimiter, columns))
    if not readings:
        first = text.strip()[:200].splitlines()[:1]
        found = f"its first line is {first[0][:80]!r}" if first else "it is empty"
        raise DataError(f"{path} has no header with the column {key}; {found}.")
    _, above, delimiter, columns = max(readings)
    if repeated := [name for name, times in Counter(columns).items() if name and times > 1]:
        raise DataError(f"{path}, row {-above}: the header repeats the column {some(repeated)}.")
    return [name for name in columns if name], _rows(path, text, delimiter, -above, columns)


def column_name(cell: str) -> str:
    """``Left Eye X``, ``left-eye.x`` and ``leftEyeX`` are all ``left_eye_x``."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", unicodedata.normalize("NFKC", cell))
    return re.sub(r"[\W_]+", "_", spaced.casefold()).strip("_")


def _rows(path: Path, text: str, delimiter: str, header: int, columns: list[str]) -> Iterator[Row]:
    lines = io.StringIO(text, newline="")
    *_, titles = islice(_reader(lines, delimiter, strict=False), header)
    titles = [cell.strip() for cell in titles]
    decimal = _decimal_mark(text, delimiter)
    records = _reader(lines, delimiter, strict=True)
    for number in count(header + 1):
        try:
            record = next(records)
        except StopIteration:
            return
        except csv.Error as error:
            raise DataError(
                f"{path}, row {number}: a quote is never closed, or text follows it ({error})."
            ) from None
        cells = [unicodedata.normalize("NFC", cell).strip("\0\u200b\ufeff").strip() for cell in record]
        if not any(cells) or cells == titles:
            continue
        if extra := [cell for cell in cells[len(columns) :] if cell]:
            raise DataError(
                f"{path}, row {number}: {extra[0]!r} lies beyond the header's {len(columns)} columns. "
                f"Put quotes round a value that holds {delimiter!r}."
            )
        filled = {name: cell for name, cell in zip(columns, cells, strict=False) if name and cell}
        yield Row(path.name, number, filled, decimal)


def _decimal_mark(text: str, delimiter: str) -> str:
    """A cell such as ``8,25`` shows how to read ``1,250``, unless another such as ``8.25`` contradicts it.

    Without either, a point is taken as decimal unless commas in numbers, or semicolons, speak against it.
    """

    def holds(mark: str, number: str) -> bool:
        edge = '"' if mark == delimiter else rf'[{re.escape(delimiter)}"\r\n]'
        return re.search(rf"{edge} *-?({number}) *({edge}|$)", text) is not None

    marks = "".join(mark for mark in ",." if holds(mark, rf"\d+[{mark}](\d\d?|\d{{4,}})|0[{mark}]\d+"))
    return marks or (",." if delimiter == ";" or holds(",", r"\d+,\d{3}") else ".")


def _reader(lines: io.StringIO, delimiter: str, strict: bool) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _text(path: Path) -> str:
    try:
        data = read_file(path)
        return data.decode(json.detect_encoding(data))  # UTF-8, UTF-16 or UTF-32, by any byte-order mark.
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise DataError(
            f"{path}, row {line}: this is not UTF-8 text. Save the file as 'CSV UTF-8'."
        ) from None
    except DataError as error:
        raise DataError(f"Cannot read {path}: {error}.") from None
