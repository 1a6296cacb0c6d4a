"""Precision-recall, ROC and CMC curves, for whichever combinations the reader chooses."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

import patchbench
from patchbench.sections import Block
from patchbench_reports.charts import Axis, Chart, Trace, floats
from patchbench_reports.leaders import detailed, leaders
from patchbench_reports.widgets import Widget, quantised

if TYPE_CHECKING:
    from patchbench.results import Leaderboard, Run

_FIRST = 4
_FRACTION = (0, 1.02)
_KINDS = {
    "cmc": (
        "Cumulative match characteristic",
        "The share of queries whose match is found by each rank. Higher is better.",
        Axis("Rank", log=True),
        Axis("Queries matched"),
    ),
    "precision-recall": (
        "Precision against recall",
        "How many of the accepted are right, as the threshold falls. Nearer the top right is better.",
        Axis("Recall", limits=_FRACTION),
        Axis("Precision"),
    ),
    "roc": (
        "Receiver operating characteristic",
        "How many positives are found for each rate of false alarms. Nearer the top left is better.",
        Axis("False-alarm rate", log=True),
        Axis("Recall"),
    ),
}


@patchbench.section(title="Curves", order=50)
def curves(run: "Run", board: "Leaderboard", metric: str) -> Iterator[Block]:
    """How the chosen combinations behave at every threshold and rank."""
    ranking = board.ranking(metric)
    kept = detailed(run, ranking)
    first = [each.index for each in leaders(ranking)[:_FIRST]] or kept[:_FIRST]
    charts, drawn = [], []
    for kind, (title, caption, x, y) in _KINDS.items():
        if (found := board.curves(kind)) is None:
            continue
        # No rate lies between 0 and that of one false alarm.
        resolved = found[0] >= (0.999 / max(board.counts.negatives, 2) if kind == "roc" else 0)
        grid, heights = floats(found[0][resolved]), found[1][:, resolved]
        if len(board.problems) > 1:
            caption += " Averaged over the splits."
        traces = tuple(
            Trace(board.entries[entry].name, grid, floats(heights[entry]), colour=colour)
            for colour, entry in enumerate(first)
        )
        charts.append(Chart(title, caption, x, y, traces, dashes=True))
        drawn.append(
            {"chart": replace(charts[-1], traces=()), "x": grid, "heights": quantised(heights[kept])}
        )
    if charts:
        data = {"curves": drawn, "entries": np.array(kept, np.int32), "first": first}
        yield Widget("curves", {"charts": charts}, data, tuple(charts))
