"""A leaderboard as CSV, Markdown or LaTeX, with intervals and ties. Users' text stays text in each."""

import re
from collections.abc import Callable, Iterator

from patchbench.data import counted
from patchbench.errors import unknown_name
from patchbench.evaluation import Interval
from patchbench.results.leaderboard import Leaderboard
from patchbench.results.ranking import Standing
from patchbench.results.records import AXES
from patchbench.results.spreadsheet import csv_line
from patchbench.results.verdict import duration

TABLE_SUFFIXES = {"csv": "csv", "markdown": "md", "latex": "tex"}

_LATEX = {
    **{each: f"\\{each}" for each in "&%$#_{}"},
    **{each: f"{{{each}}}" for each in "[]*"},  # Each would be an argument to the line break before it.
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "·": r"$\cdot$",
    "µ": r"$\mu$",
}


def table(board: Leaderboard, style: str = "markdown", metric: str | None = None) -> str:
    """Every combination with every metric, in the order of `metric`."""
    writers = {"csv": _csv, "markdown": _markdown, "latex": _latex}
    if style not in writers:
        raise unknown_name("style of table", style, writers)
    return writers[style](board, metric)


def latex_text(text: str) -> str:
    return "".join(_LATEX.get(each, each) for each in " ".join(text.split()))


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#!]", r"\\\g<0>", " ".join(text.split()))


def _rows(board: Leaderboard, metric: str | None) -> Iterator[tuple[Standing, list[Standing]]]:
    """Each combination's standing by the deciding metric, and by every metric."""
    columns = [{each.index: each for each in board.ranking(info.name).standings} for info in board.metrics]
    for standing in board.ranking(metric).standings:
        yield standing, [column[standing.index] for column in columns]


def _csv(board: Leaderboard, metric: str | None) -> str:
    scores = [f"{info.name}{part}" for info in board.metrics for part in ("", "_low", "_high", "_tied")]
    costs = "train_seconds", "query_seconds", "features"
    lines = [
        csv_line(["task", "dataset", "target", "rank", *AXES, *scores, *costs, "splits", "status", "reason"])
    ]
    for standing, standings in _rows(board, metric):
        entry = standing.entry
        fields: list[object] = [board.task, board.dataset, board.target, standing.rank]
        fields += [getattr(entry.combination, axis) for axis in AXES]
        for each in standings:
            fields += (
                [each.score.value, each.score.low, each.score.high, each.tied] if each.score else [None] * 4
            )
        fields += [getattr(entry, cost) for cost in costs]
        lines.append(csv_line([*fields, standing.splits, entry.status, entry.reason]))
    return "".join(lines)


def _grid(
    board: Leaderboard, metric: str | None, text: Callable[[str], str], score: Callable[[Interval, bool], str]
) -> list[list[str]]:
    rows = [
        [
            text(each)
            for each in ("Rank", "Combination", *(info.title for info in board.metrics), "Training", "Query")
        ]
    ]
    for standing, standings in _rows(board, metric):
        entry, notes = standing.entry, ["baseline"] * standing.entry.baseline
        if standing.rank is None and entry.status != "ok":
            notes.append(entry.status)
        if standing.rank is None and standing.splits:
            notes.append(f"{standing.splits} of {len(board.problems)} splits")
        name = entry.name + (f" ({', '.join(notes)})" if notes else "")
        scores = [score(each.score, each.tied) if each.score else "" for each in standings]
        costs = [
            "" if each is None else text(duration(each))
            for each in (entry.train_seconds, entry.query_seconds)
        ]
        rows.append([str(standing.rank or ""), text(name), *scores, *costs])
    return rows


def _caption(board: Leaderboard) -> str:
    return (
        f"{board.title}. Means over {counted(len(board.problems), 'split')} with 95% intervals. "
        "Bold: the best, and all that cannot be told from it."
    )


def _score(score: Interval, bold: str) -> str:
    value, _, ends = str(score).partition(" ")
    return f"{bold % value} {ends}"


def _markdown(board: Leaderboard, metric: str | None) -> str:
    header, *rows = _grid(
        board, metric, markdown_text, lambda score, tied: _score(score, "**%s**" if tied else "%s")
    )
    rule = ["--:", ":--", *["--:"] * (len(header) - 2)]
    return f"{markdown_text(_caption(board))}\n\n" + "".join(
        f"| {' | '.join(row)} |\n" for row in (header, rule, *rows)
    )


def _latex(board: Leaderboard, metric: str | None) -> str:
    header, *rows = _grid(
        board, metric, latex_text, lambda score, tied: _score(score, r"\textbf{%s}" if tied else "%s")
    )
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{latex_text(_caption(board))}}}",
        rf"\begin{{tabular}}{{rl{'r' * (len(header) - 2)}}}",
        r"\hline",
        " & ".join(header) + r" \\",
        r"\hline",
        *(" & ".join(row) + r" \\" for row in rows),
        r"\hline",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
