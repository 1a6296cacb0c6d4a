"""CSV in which users' text stays text: a spreadsheet that opens it finds no formula."""

import re
from collections.abc import Iterable
from functools import lru_cache
from math import isnan

_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠])")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def csv_line(values: Iterable[object]) -> str:
    return csv_fields(values) + "\n"


def csv_fields(values: Iterable[object]) -> str:
    """None and NaN are empty. Text that could start a formula gets a leading apostrophe."""
    return ",".join([_text(each) if isinstance(each, str) else _number(each) for each in values])


def original_text(field: str) -> str:
    """Undo the apostrophe."""
    return field[1:] if field.startswith("'") and _FORMULA.match(field) else field


@lru_cache(maxsize=1 << 15)
def _text(text: str) -> str:
    if _FORMULA.match(text):
        text = f"'{text}"
    return '"{}"'.format(text.replace('"', '""')) if _NEEDS_QUOTES.search(text) else text


def _number(value: object) -> str:
    return "" if value is None or (isinstance(value, float) and isnan(value)) else str(value)
