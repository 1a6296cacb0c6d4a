"""Every combination, with every metric and its cost."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

import patchbench
from patchbench.results import COSTS, TableFrame, duration
from patchbench.sections import Block
from patchbench_reports.charts import Axis, Chart, Trace, floats
from patchbench_reports.widgets import Widget

if TYPE_CHECKING:
    from patchbench.results import Leaderboard, Ranking

_FIRST = 20


@patchbench.section(title="Leaderboard", order=20)
def leaderboard(board: "Leaderboard", metric: str) -> Iterator[Block]:
    """A table to sort, filter and export."""
    ranking, entries = board.ranking(metric), board.entries
    reasons = list(dict.fromkeys(each.reason for each in entries))
    numbers = {reason: number for number, reason in enumerate(reasons)}
    data = {
        "columns": [_column(board.ranking(each.name)) for each in board.metrics],
        "statuses": [each.status for each in entries],
        "reasons": reasons,
        "reason": [numbers[each.reason] for each in entries],
        "costs": {cost: np.array([getattr(each, cost) for each in entries], float) for cost in COSTS},
        "times": {cost: [duration(getattr(each, cost)) for each in entries] for cost in COSTS[:2]},
        "frame": TableFrame.of(board),
    }
    context = {"board": board, "first": ranking.standings[:_FIRST], "title": ranking.metric.title}
    yield Widget("leaderboard", context, data, _chart(ranking))


def _column(ranking: "Ranking") -> dict[str, object]:
    """In the order of the standings."""
    standings, gap = ranking.standings, (np.nan,) * 3
    scores = [
        (each.score.value, each.score.low, each.score.high) if each.score else gap for each in standings
    ]
    return {
        "order": np.array([each.index for each in standings], np.int32),
        "scores": np.array(scores, float),
        "ranks": np.array([each.rank or 0 for each in standings], np.int32),
        "splits": np.array([each.splits for each in standings], np.int32),
        "tied": np.array([each.tied for each in standings], np.uint8),
        "notes": {each.index: notes for each in standings if (notes := each.notes)},
    }


def _chart(ranking: "Ranking") -> tuple[Chart, ...]:
    ranked = ranking.ranked
    shown = ranked[:_FIRST] + [each for each in ranked[_FIRST:] if each.entry.baseline]
    traces = []
    for colour, (name, tied) in enumerate((("Tied with the best", True), ("Behind", False))):
        rows = [
            (place, score.value, score.low, score.high)
            for place, each in enumerate(shown)
            if each.tied == tied and (score := each.score)
        ]
        if rows:
            table = floats(rows).T
            traces.append(Trace(name, table[1], table[0], "points", colour, x_ends=table[2:]))
    caption = f"The first {_FIRST} combinations and the baselines, with 95% intervals."
    names = Axis("", tuple(f"{each.rank}. {each.name}" for each in shown))
    return (Chart("Leaderboard", caption, Axis(ranking.metric.title), names, tuple(traces)),) if shown else ()
