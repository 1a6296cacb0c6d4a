"""Where the leading combinations go wrong, and what they answered for every sample."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

import patchbench
from patchbench.arrays import Ints
from patchbench.evaluation import IGNORED
from patchbench.exhibits import Mark, Panel, Panels
from patchbench.sections import Block, Menu
from patchbench_reports.answers import Answers, answers
from patchbench_reports.leaders import leaders
from patchbench_reports.naming import class_names, dataset_of
from patchbench_reports.widgets import Widget

if TYPE_CHECKING:
    from patchbench.results import Leaderboard, Run

_ACROSS, _PLACES, _WORST, _TYPICAL = 8, 5, 4, 2
_FRAME = Mark("box", 0, 0, np.inf, np.inf, value=1)
"""A mark is cut to its image, so this one goes round the edge."""
_PREDICTIONS = 24_000
"""Rows, over all leaderboards, that fit in the page."""


@patchbench.section(title="Mistakes", order=70)
def mistakes(run: "Run", board: "Leaderboard", metric: str) -> Iterator[Block]:
    """The worst mistakes, ranked galleries, and each sample's prediction."""
    entries = [each.index for each in leaders(board.ranking(metric)) if answers(board, each.index)]
    yield Menu(
        "Made by", {board.entries[each].name: partial(_pictures, run, board, each) for each in entries}
    )
    rows = max(1, board.counts.rows * len(board.problems))
    if entries := entries[: _PREDICTIONS // len(run.leaderboards) // rows]:
        names = [board.entries[entry].name for entry in entries]
        yield Widget("predictions", {"names": names}, _predictions(run, board, entries))


def _pictures(run: "Run", board: "Leaderboard", entry: int) -> Iterator[Block]:
    if (found := answers(board, entry)) is None:
        return
    order = np.argsort(found.margins, kind="stable")
    wrong, right = order[~found.right[order]], order[found.right[order]]
    kind = "test images" if found.ranks is None else "queries"
    tally = f"It gets {len(wrong):,} of the first split's {len(order):,} {kind} wrong."
    if not len(wrong):
        yield f"It gets all {len(order):,} {kind} of the first split right."
    elif found.ranks is None:
        caption = f"{tally} Each row is one true class, with the surest mistakes first."
        yield Panels("The worst mistakes", caption, _misread(run, board, found, wrong.tolist()))
    else:
        caption = (
            f"{tally} Each row is a query and its gallery from the highest score, with ranks and scores. "
            "Its match is framed and ticked, and comes last if it ranks lower still."
        )
        yield Panels("The worst mistakes", caption, _galleries(board, entry, found.samples[wrong[:_WORST]]))
    if found.ranks is not None and len(right):
        rows = _galleries(board, entry, found.samples[right[len(right) // 2 :][:_TYPICAL]])
        caption = (
            "Queries that it gets right by a middling margin, each with its gallery from the highest score."
        )
        yield Panels("Ranked galleries", caption, rows)


def _misread(
    run: "Run", board: "Leaderboard", found: Answers, wrong: list[int]
) -> tuple[tuple[Panel, ...], ...]:
    names, rows = class_names(dataset_of(run, board), board), dict[int, list[Panel]]()
    for row in wrong:
        label, given = int(found.labels[row]), int(found.given[row])
        text = f"{names[label]}, taken for {names.get(given, f'class {given}')}"
        rows.setdefault(label, []).append(Panel(int(found.samples[row]), text))
    return tuple(tuple(rows[label][:_ACROSS]) for label in sorted(list(rows)[:_WORST], reverse=True))


def _galleries(board: "Leaderboard", entry: int, queries: Ints) -> tuple[tuple[Panel, ...], ...]:
    truth, cell = board.truths[0], board.entries[entry].cells[0]
    assert truth.columns is not None and cell and cell.prediction
    table, rows = np.asarray(cell.prediction().scores), []
    for query in queries.tolist():
        row = (truth.rows == query).argmax()
        counted = truth.labels[row] != IGNORED
        images, matches, scores = truth.columns[counted], truth.labels[row, counted] == 1, table[row, counted]
        order, panels = np.lexsort((matches, -scores.astype(float))), [Panel(query, "query")]
        for place in dict.fromkeys([*range(min(_PLACES, len(order))), int(matches[order].argmax())]):
            column = order[place]
            label = f"{'✓ ' if matches[column] else ''}#{place + 1}: {scores[column]:.3g}"
            panels.append(Panel(int(images[column]), label, (_FRAME,) if matches[column] else ()))
        rows.append(tuple(panels))
    return tuple(rows)


def _predictions(run: "Run", board: "Leaderboard", entries: list[int]) -> dict[str, object]:
    dataset, tables, used = dataset_of(run, board), [], set[int]()
    paired = board.truths[0].columns is not None
    for entry in entries:
        splits = []
        for split, problem in enumerate(board.problems):
            if found := answers(board, entry, split):
                numbers = [found.samples, found.labels, found.given]
                used.update(np.concatenate(numbers if paired else numbers[:1]).tolist())
                numbers.append(found.right if found.ranks is None else found.ranks)
                columns = [np.asarray(each, np.int32) for each in numbers]
                splits.append([problem.number, found.scores.astype(np.float32), *columns])
        tables.append({"entry": entry, "splits": splits})
    names = {sample: dataset.samples["name"][sample] for sample in sorted(used)}
    return {"tables": tables, "names": names, "classes": None if paired else class_names(dataset, board)}
