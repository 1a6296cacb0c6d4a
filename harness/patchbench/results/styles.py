"""The rules of CSV, Markdown and LaTeX, by which users' text stays text. The report's scripts are handed the same."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import isnan

FORMULA = r"""(^|[;\t\r\n])(?=(?:['"]|[^\S\t\r\n])*[=+\-@＝＋－＠])|^(?='*[\t\r])"""
"""Where a spreadsheet could find a cell that begins a formula. One set to semicolons or tabs splits inside quotes."""
NEEDS_QUOTES = r'[",;\t\r\n]'

_FORMULA, _NEEDS_QUOTES = re.compile(FORMULA), re.compile(NEEDS_QUOTES)
_GUARDED = re.compile(FORMULA.replace("(?=", "'(?="))
_CONTROLS = dict.fromkeys(map(chr, (*range(32), 127)), " ")


def csv_line(values: Iterable[object]) -> str:
    return csv_fields(values) + "\n"


def csv_fields(values: Iterable[object]) -> str:
    return ",".join(map(csv_field, values))


def csv_field(value: object) -> str:
    """None and NaN are empty. Text gets an apostrophe wherever it could start a formula."""
    if isinstance(value, str):
        return _text(value)
    return "" if value is None or (isinstance(value, float) and isnan(value)) else str(value)


def original_text(field: str) -> str:
    """Undo the apostrophes."""
    return _GUARDED.sub(r"\1", field) if "'" in field else field


@lru_cache(maxsize=1 << 15)
def _text(text: str) -> str:
    text = _FORMULA.sub(r"\1'", text)
    return '"{}"'.format(text.replace('"', '""')) if _NEEDS_QUOTES.search(text) else text


@dataclass(frozen=True)
class Style:
    """A markup for tables. In its patterns, each ``%s`` is filled in turn."""

    suffix: str
    escapes: Mapping[str, str]
    bold: str
    row: str
    between: str
    sides: tuple[str, str]
    """What aligns a column to the left, and to the right."""
    frame: str
    """Around the caption, what comes before the header, the header, what comes after it, and the other rows."""
    sides_first: bool
    """Whether the alignments come before the header, or as a row after it."""

    def text(self, text: str) -> str:
        return " ".join("".join([self.escapes.get(each, each) for each in text]).split())

    def table(self, caption: str, numeric: Sequence[bool], rows: Sequence[Sequence[str]]) -> str:
        """The first of `rows` is the header. They have been through `text`."""
        sides = [self.sides[each] for each in numeric]
        header, rule, *body = (self.row % self.between.join(each) for each in (rows[0], sides, *rows[1:]))
        before, after = ("".join(sides), "") if self.sides_first else ("", rule)
        return self.frame % (self.text(caption), before, header, after, "".join(body))


STYLES = {
    "markdown": Style(
        suffix="md",
        escapes=_CONTROLS | {each: f"\\{each}" for each in "\\`*_[]<>|&~$#!"},
        bold="**%s**",
        row="| %s |\n",
        between=" | ",
        sides=(":--", "--:"),
        frame="%s\n\n%s%s%s%s",
        sides_first=False,
    ),
    "latex": Style(
        suffix="tex",
        escapes={
            **_CONTROLS,
            **{each: f"\\{each}" for each in "&%$#_{}"},
            **{
                each: f"{{{each}}}" for each in "[]*"
            },  # Each would be an argument to the line break before it.
            "\\": r"\textbackslash{}",
            "~": r"\textasciitilde{}",
            "^": r"\textasciicircum{}",
            "`": r"\textasciigrave{}",
            "<": r"\textless{}",
            ">": r"\textgreater{}",
            "|": r"\textbar{}",
            "·": r"$\cdot$",
            "µ": r"$\mu$",
            "−": "$-$",
        },
        bold=r"\textbf{%s}",
        row="%s \\\\\n",
        between=" & ",
        sides=("l", "r"),
        frame=(
            "\\begin{table}\n\\centering\n\\caption{%s}\n\\begin{tabular}{%s}\n\\hline\n%s\\hline\n%s%s"
            "\\hline\n\\end{tabular}\n\\end{table}\n"
        ),
        sides_first=True,
    ),
}
