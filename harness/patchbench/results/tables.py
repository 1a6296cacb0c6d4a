"""A leaderboard as CSV, Markdown or LaTeX, with intervals and ties."""

from dataclasses import dataclass

from patchbench.data import counted
from patchbench.errors import unknown_name
from patchbench.results.leaderboard import Leaderboard
from patchbench.results.ranking import Standing
from patchbench.results.records import AXES, COSTS
from patchbench.results.styles import STYLES, Style, csv_line
from patchbench.results.verdict import duration

TABLE_SUFFIXES = {"csv": "csv"} | {name: style.suffix for name, style in STYLES.items()}


def table(board: Leaderboard, style: str = "markdown", metric: str | None = None) -> str:
    """Every combination with every metric, in the order of `metric`."""
    if style not in TABLE_SUFFIXES:
        raise unknown_name("style of table", style, TABLE_SUFFIXES)
    standings, frame = board.ranking(metric).standings, TableFrame.of(board)
    columns = [board.ranking(each.name).by_entry for each in board.metrics]
    rows = [(standing, [column[standing.index] for column in columns]) for standing in standings]
    if style == "csv":
        return csv_line(frame.columns) + "".join(csv_line(_fields(board, *row)) for row in rows)
    markup = STYLES[style]
    cells = [list(map(markup.text, frame.titles)), *(_cells(markup, *row) for row in rows)]
    return markup.table(frame.caption, frame.numeric, cells)


@dataclass(frozen=True)
class TableFrame:
    """What a leaderboard's table holds besides its rows. `columns` head the CSV, and `titles` the other styles."""

    columns: list[str]
    titles: list[str]
    numeric: list[bool]
    caption: str

    @classmethod
    def of(cls, board: Leaderboard) -> "TableFrame":
        scores = [f"{each.name}{part}" for each in board.metrics for part in ("", "_low", "_high", "_tied")]
        titles = ["Rank", "Combination", *(each.title for each in board.metrics), "Training", "Query"]
        return cls(
            ["task", "dataset", "target", "rank", *AXES, *scores, *COSTS, "splits", "status", "reason"],
            titles,
            [place != 1 for place in range(len(titles))],
            f"{board.title}. Means over {counted(len(board.problems), 'split')} with 95% intervals. "
            "Bold: the best, and all that cannot be told from it.",
        )


def _fields(board: Leaderboard, standing: Standing, by_metric: list[Standing]) -> list[object]:
    entry = standing.entry
    fields: list[object] = [board.task, board.dataset, board.target, standing.rank, *entry.combination.labels]
    for each in by_metric:
        fields += [each.score.value, each.score.low, each.score.high, each.tied] if each.score else [None] * 4
    return [*fields, *(getattr(entry, cost) for cost in COSTS), standing.splits, entry.status, entry.reason]


def _cells(style: Style, standing: Standing, by_metric: list[Standing]) -> list[str]:
    def score(each: Standing) -> str:
        value, _, ends = str(each.score).partition(" ")
        return f"{style.bold % value if each.tied else value} {ends}" if each.score else ""

    entry, notes = standing.entry, standing.notes
    name = f"{entry.name} ({', '.join(notes)})" if notes else entry.name
    costs = (style.text(duration(each)) for each in (entry.train_seconds, entry.query_seconds))
    return [str(standing.rank or ""), style.text(name), *map(score, by_metric), *costs]
