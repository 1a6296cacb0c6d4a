"""Quality against time."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

import patchbench
from patchbench.arrays import Floats, Ints
from patchbench.exhibits import Table
from patchbench.results import duration
from patchbench.sections import Block, Folded, Menu
from patchbench_reports.charts import MUTED, Axis, Chart, Trace, floats

if TYPE_CHECKING:
    from patchbench.results import Ranking


@patchbench.section(title="Cost", order=45)
def cost(ranking: "Ranking") -> Iterator[Block]:
    """Quality against the time of a query and of training, with the Pareto front."""
    charts = {
        "a query": _blocks(ranking, "query_seconds", "Milliseconds for a query", 1e3),
        "training": _blocks(ranking, "train_seconds", "Seconds to train", 1),
    }
    yield Menu("The time of", charts)


def pareto_front(costs: Floats, gains: Floats) -> Ints:
    """The points that nothing as cheap beats, cheapest first."""
    order = np.lexsort((-gains, costs))
    before = np.r_[-np.inf, np.maximum.accumulate(gains[order])[:-1]]
    return np.asarray(order[gains[order] > before])


def _blocks(ranking: "Ranking", cost: str, label: str, scale: float) -> Iterator[Block]:
    timed = [each for each in ranking.ranked if getattr(each.entry, cost)]
    if len(timed) < 2:
        return
    entries = np.array([each.index for each in timed], np.int32)
    x, y = floats([scale * getattr(each.entry, cost) for each in timed]), floats(ranking.vectors[entries, 0])
    baseline, tied = np.array([(each.entry.baseline, each.tied) for each in timed]).T
    front = pareto_front(x, ranking.sign * y)
    behind, level = ~baseline & ~tied, ~baseline & tied
    baselines = [
        Trace(f"Baseline {timed[at].name}", x[[at]], y[[at]], "points", colour)
        for colour, at in enumerate(np.flatnonzero(baseline).tolist(), 2)
    ]
    traces = (
        Trace("Behind the best", x[behind], y[behind], "cloud", MUTED, entries=entries[behind]),
        Trace("Tied with the best", x[level], y[level], "cloud", 0, entries=entries[level]),
        Trace("Pareto front", x[front], y[front], "steps", 1, entries=entries[front]),
        *baselines,
    )
    caption = (
        f"Each point is a combination, timed as if it ran alone. {'Higher' if ranking.sign > 0 else 'Lower'} and "
        "further left is better. The rings on the line are those that nothing cheaper beats."
    )
    shown = tuple(each for each in traces if len(each.x))
    yield Chart("Quality against time", caption, Axis(label, log=True), Axis(ranking.metric.title), shown)
    rows = tuple(
        (each.name, duration(getattr(each.entry, cost)), float(ranking.vectors[each.index, 0]), each.rank)
        for each in (timed[at] for at in front)
    )
    columns = "Combination", "Time", ranking.metric.title, "Rank"
    yield Folded(
        "The combinations on the front", [Table("The Pareto front", "Cheapest first.", columns, rows)]
    )
