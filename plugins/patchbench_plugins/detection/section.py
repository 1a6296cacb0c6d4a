"""Detections drawn on their scenes, and precision against recall."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np

import patchbench
from patchbench.arrays import Floats
from patchbench.evaluation import IGNORED, Prediction, Truth
from patchbench.exhibits import Curves, Mark, Panel, Panels, Series, Table
from patchbench.sections import Block, Menu
from patchbench_plugins.detection.scoring import Tally, claimed
from patchbench_plugins.grid import blocks

if TYPE_CHECKING:
    from patchbench.results import Leaderboard

_COMPARED, _SCENES, _ROW = 6, 8, 4


@patchbench.section(title="Detections", order=50)
def detections(board: "Leaderboard") -> Iterator[Block]:
    """What the leading combinations found on the first split, with their mistakes."""
    truth = board.truths[0]
    if "objects" not in truth.extras:
        return
    cells = ((each.name, each.entry.cells[0]) for each in board.ranking().standings if each.score)
    found = {name: cell.prediction() for name, cell in list(cells)[:_COMPARED] if cell and cell.prediction}
    if not found or not truth.extras["objects"][truth.labels != IGNORED].any():
        return
    series, rows = [], []
    for name, prediction in found.items():
        tally = Tally.of(truth, prediction)
        shown = tally.accepted <= 3 * tally.objects
        series.append(Series(name, (tally.hits / tally.objects)[shown], (tally.hits / tally.accepted)[shown]))
        speed = 1 / prediction.extras["seconds"][truth.labels != IGNORED].mean()
        rows.append((name, tally.objects, round(tally.equal_recall() * tally.objects), f"{speed:.1f}"))
    yield Curves("Precision and recall", "On the first split.", "Recall", "Precision", tuple(series))
    caption = (
        "On the first split, where recall equals precision. The speed is one worker's, from pixels to boxes."
    )
    yield Table("Objects found", caption, ("Combination", "Objects", "Found", "Scenes a second"), tuple(rows))
    yield Menu("Combination", {name: partial(_scenes, truth, each) for name, each in found.items()})


def _scenes(truth: Truth, prediction: Prediction) -> Iterator[Block]:
    objects, boxes = truth.extras["objects"], prediction.extras["boxes"]
    accepted = Tally.of(truth, prediction).accepts(prediction)
    claims, right, wrong = claimed(boxes, objects), list[Panel](), list[Panel]()
    for row in np.flatnonzero(truth.labels != IGNORED):
        own = claims[row, accepted[row]]
        missed = np.setdiff1d(np.flatnonzero(objects[row, :, 3]), own)
        marks = [_mark("region", objects[row, k], None, "missed") for k in missed] + [
            _mark("box", box, 1, "") if claim >= 0 else _mark("box", box, -1, "false")
            for box, claim in zip(boxes[row, accepted[row]], own, strict=True)
        ]
        label = f"{(own >= 0).sum()} found, {len(missed)} missed, {(own < 0).sum()} false"
        (wrong if len(missed) or (own < 0).any() else right).append(
            Panel(int(truth.rows[row]), label, tuple(marks))
        )
    right.sort(key=lambda panel: -len(panel.marks))
    for title, panels in (("Scenes with a mistake", wrong), ("Scenes without a mistake", right)):
        if shown := panels[:_SCENES]:
            caption = f"{len(shown)} of {len(panels)}, at the threshold where recall equals precision."
            yield Panels(title, caption, tuple(tuple(shown[row]) for row in blocks(len(shown), _ROW)))


def _mark(shape: Literal["box", "region"], box: Floats, value: float | None, label: str) -> Mark:
    top, left, height, width = box.tolist()
    return Mark(shape, top, left, height, width, value, label)
