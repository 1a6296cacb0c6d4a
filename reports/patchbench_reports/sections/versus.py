"""Any combination against any other, on the same samples."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

import patchbench
from patchbench.evaluation import ALPHA, FOLDS, log_quantiles, pairs
from patchbench.exhibits import Panel, Panels
from patchbench.sections import Block, Menu
from patchbench_reports.answers import Answers, answers
from patchbench_reports.leaders import detailed, leaders
from patchbench_reports.naming import class_names, dataset_of
from patchbench_reports.widgets import Widget, quantised

if TYPE_CHECKING:
    from patchbench.results import Leaderboard, Ranking, Run

_IMAGES, _QUERIES = 8, 4


@patchbench.section(title="A against B", order=55)
def versus(run: "Run", board: "Leaderboard", metric: str) -> Iterator[Block]:
    """The paired difference between two combinations, and the images on which they disagree."""
    ranking = board.ranking(metric)
    ranked = {each.index for each in ranking.ranked}
    kept = [entry for entry in detailed(run, ranking) if entry in ranked]
    if len(kept) < 2:
        return
    levels = ALPHA, ALPHA / pairs(len(ranked))
    data = {
        "entries": np.array(kept, np.int32),
        "metrics": [_estimates(board.ranking(each.name), kept) for each in board.metrics],
        "levels": [
            {"alpha": each, "log_quantiles": log_quantiles(each).astype(np.float32)} for each in levels
        ],
    }
    yield Widget("versus", {"left_out": len(board.entries) - len(kept)}, data)
    found = {each.name: answered for each in leaders(ranking) if (answered := answers(board, each.index))}
    options = {
        f"{a} against {b}": partial(_disagreements, run, board, found, a, b)
        for a, b in combinations(found, 2)
    }
    yield Menu("Pairs with pictures", options)


def _estimates(ranking: "Ranking", kept: list[int]) -> dict[str, object]:
    """What ``versus.js`` needs to repeat `Design.differences` for whichever pair the reader picks."""
    vectors, constants = (
        ranking.vectors[kept],
        ("folds", "splits", "explained", "weight", "fractions", "unseen_error"),
    )
    return {
        "values": vectors[:, 0],
        "spreads": quantised(vectors[:, 1:]),
        "width": FOLDS,
        **{name: getattr(ranking.design, name) for name in constants},
    }


def _disagreements(
    run: "Run", board: "Leaderboard", found: dict[str, Answers], a: str, b: str
) -> Iterator[Block]:
    for winner, loser in ((a, b), (b, a)):
        right, wrong = found[winner], found[loser]
        rows = np.flatnonzero(right.right & ~wrong.right)
        rows = rows[np.argsort(wrong.margins[rows], kind="stable")]
        kind = "test images" if right.ranks is None else "queries"
        if not len(rows):
            yield f"Of the first split's {kind}, {winner} gets none right that {loser} gets wrong."
            continue
        caption = (
            f"Of the first split's {len(right.samples):,} {kind}, it gets {len(rows):,} right that {loser} "
        )
        if right.ranks is None:
            panels = _images(class_names(dataset_of(run, board), board), right, rows[:_IMAGES].tolist())
            caption += "gets wrong. The other's worst mistakes come first, each under its true class."
        else:
            panels = _queries(right, wrong, rows[:_QUERIES].tolist())
            caption += "gets wrong. Each query is followed by its match, then by what the other put first."
        yield Panels(f"Only {winner} is right", caption, panels)


def _images(classes: dict[int, str], right: Answers, rows: list[int]) -> tuple[tuple[Panel, ...], ...]:
    return (tuple(Panel(int(right.samples[row]), classes[right.labels[row]]) for row in rows),)


def _queries(right: Answers, wrong: Answers, rows: list[int]) -> tuple[tuple[Panel, ...], ...]:
    triples = [
        (
            Panel(int(right.samples[row]), f"query {number}"),
            Panel(int(right.given[row]), "✓ its match"),
            Panel(int(wrong.given[row]), "✗ the other's first"),
        )
        for number, row in enumerate(rows, 1)
    ]
    return tuple(sum(triples[at : at + 2], ()) for at in range(0, len(triples), 2))
