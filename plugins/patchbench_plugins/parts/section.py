"""The report's pictures of parts on test images. A section, because only the report may see the landmarks."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

import patchbench
from patchbench.evaluation import IGNORED, Prediction, Truth
from patchbench.exhibits import Mark, Panel, Panels, Table
from patchbench.sections import Block, Menu
from patchbench_plugins.metrics.points import hits

if TYPE_CHECKING:
    from patchbench.results import Cell, Leaderboard, Ranking

_SHOWN = 8


@patchbench.section(title="Parts on test images", order=55)
def parts_on_test_images(ranking: "Ranking") -> Iterator[Block]:
    """Each part's accuracy, and where the parts were put, with the misses."""
    board = ranking.board
    if board.key != "all" or "points" not in board.truths[0].extras:
        return
    ran = [each.entry for each in ranking.standings if each.entry.status == "ok"]
    if not ran:
        return
    rows = []
    for target in [*list(board.problems[0].truths)[1:], "all"]:
        values = (
            [
                cell.measurements[target].values.get("accuracy", np.nan)
                for cell in entry.cells
                if cell and target in cell.measurements
            ]
            for entry in ran
        )
        rows.append(
            (target, *(f"{np.mean(each):.0%}" if np.isfinite(each).all() else None for each in values))
        )
    caption = (
        "The share of test images in which each part was found, and all at once, over every root and split."
    )
    yield Table("Parts found", caption, ("Part", *(entry.name for entry in ran)), tuple(rows))
    yield Menu(
        "Combination", {each.name: partial(_drawn, board, cell) for each in ran if (cell := each.cells[0])}
    )


def _drawn(board: "Leaderboard", cell: "Cell") -> list[Block]:
    truth, names = board.truths[0], list(board.problems[0].truths)[1:]
    counted = np.flatnonzero(truth.labels != IGNORED)
    if cell.prediction is None or not len(counted):
        return []
    prediction = cell.prediction()
    right = hits(truth, prediction)[:, 0]
    worst = counted[right[counted].sum(axis=1).argsort(kind="stable")]
    rows = counted[:_SHOWN], worst[~right[worst].all(axis=1)][:_SHOWN]
    caption = (
        "The first roots of the first split. Above are test images as they come, and below those with most misses. "
        "Each point is where a part was put. A miss is named, and a box marks where it should have been."
    )
    panels = (
        tuple(_panel(truth, prediction, row, right[row].tolist(), names) for row in each) for each in rows
    )
    return [Panels("Where the parts were put", caption, tuple(row for row in panels if row))]


def _panel(truth: Truth, prediction: Prediction, row: int, right: list[bool], names: list[str]) -> Panel:
    marks, reach = [], truth.extras["reach"][row]
    for name, put, true, hit in zip(
        names, prediction.scores[row, 0], truth.extras["points"][row], right, strict=True
    ):
        top, left = put.tolist()
        marks.append(Mark("point", top, left, value=1 if hit else -1, label="" if hit else name))
        if not hit:
            marks.append(Mark("region", *(true - reach).tolist(), *(2 * reach).tolist()))
    return Panel(int(truth.rows[row]), f"{sum(right)} of {len(right)}", tuple(marks))
