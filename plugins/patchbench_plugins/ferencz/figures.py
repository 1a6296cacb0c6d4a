"""The preset's section of the report: the table of claims, the counterparts of Figs. 3 to 7, and calibration."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

import patchbench
from patchbench import Skip, UsageError
from patchbench.evaluation import IGNORED
from patchbench.exhibits import Curves, Series, Table
from patchbench.results import Combination, duration
from patchbench.sections import Block, Folded
from patchbench_plugins.claims import claims_table, score
from patchbench_plugins.ferencz.findings import DIRECT, cell, claims
from patchbench_plugins.ferencz.preset import APPEARANCE, ON_LINE, ORDERS, POSITION, SUM
from patchbench_plugins.identification import fits, lazy, showing

if TYPE_CHECKING:
    from patchbench.results import Leaderboard, Run

_CHANCES = np.array([0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98])
"""Where the bins of the calibration curve meet."""


@patchbench.section(title="Hyper-features: the paper's claims and figures", order=15)
def hyper_features_paper(run: "Run", board: "Leaderboard") -> Iterator[Block]:
    """What ``--preset ferencz`` found, beside what Ferencz et al. report."""
    if str(run.configuration.get("preset")).partition("[")[0] != "ferencz":
        return
    for similarity in dict.fromkeys(
        each.combination.similarity for each in board.entries if not each.baseline
    ):
        yield claims_table(f"The claims of Ferencz et al., with {similarity}", claims(similarity), board)
        figures = _figures(board, similarity)
        yield from figures if board.target == "all" else [Folded("Figures", list(figures))]


def _figures(board: "Leaderboard", similarity: str) -> Iterator[Block]:
    def stored(figure: str, title: str, *labels: str) -> Iterator[Block]:
        """Exhibits are the same for every target, so the first has them."""
        for each in board.problems[0].exhibits if board.target == "all" else ():
            if each.about == Combination(similarity, *labels) and each.exhibit.title.startswith(title):
                yield replace(each.exhibit, title=f"{figure} {each.exhibit.title}".strip())

    def named(models: Mapping[str, str]) -> dict[str, Combination]:
        return {name: cell(similarity, model) for model, name in models.items()}

    yield from stored("Fig. 3.", showing.MATCHING)
    yield from _precision(
        board, "Fig. 4. Models of appearance", {"direct comparison": DIRECT} | named(APPEARANCE)
    )
    yield from stored("Fig. 5.", fits.BY_HEIGHT, "gamma[features=(y)]")
    if terms := list(stored("", fits.TERMS, "gamma")):
        yield Folded(fits.TERMS, terms)
    yield from stored("Fig. 6.", fits.BY_DISTANCE, "position")
    yield from _precision(board, "Fig. 7, left. Models of position", named(POSITION))
    yield from stored("Fig. 7, centre.", "Information", "gamma")
    yield from stored("Fig. 7, centre.", showing.MATCHED, "gamma", "cmi", "", "10")
    yield from _orders(board, similarity)
    on_line = {
        f"on-line, up to {k} patches": Combination(similarity, "gamma", "cmi", "on-line", k) for k in ON_LINE
    }
    yield from _decisions(board, {"sum of all votes": cell(similarity, "gamma")} | on_line)
    yield from stored("", lazy.ROUNDS, "gamma", "cmi", "on-line", ON_LINE[0])


def _completed(board: "Leaderboard", wanted: Mapping[str, Combination]) -> dict[str, int]:
    """The command line may have overridden an axis, and a small image has fewer patches than a budget."""
    places = {each.combination: index for index, each in enumerate(board.entries) if each.status == "ok"}
    return {name: places[each] for name, each in wanted.items() if each in places}


def _precision(board: "Leaderboard", title: str, wanted: Mapping[str, Combination]) -> Iterator[Block]:
    if (curves := board.curves("precision-recall")) and (found := _completed(board, wanted)):
        series = tuple(Series(name, curves[0], curves[1][index]) for name, index in found.items())
        yield Curves(
            title,
            "Over all test pairs, with all patches; means over the splits.",
            "recall",
            "precision",
            series,
        )


def _orders(board: "Leaderboard", similarity: str) -> Iterator[Block]:
    series, rank1 = [], board.values("rank1").mean(axis=1)
    budgets = sorted(
        {int(each.combination.budget) for each in board.entries if each.combination.budget.isdecimal()}
    )
    for order in ORDERS:
        if found := _completed(board, {str(k): cell(similarity, "gamma", order, k) for k in budgets}):
            series.append(Series(order, np.array(list(found), float), rank1[list(found.values())]))
    if series:
        levels = _completed(board, {"direct comparison": DIRECT, "all patches": cell(similarity, "gamma")})
        ends = series[0].x[[0, -1]]
        series += [Series(name, ends, rank1[[index] * 2], "dashed") for name, index in levels.items()]
        caption = f"The model gamma under {SUM}; means over the splits."
        yield Curves("Fig. 7, right. Orders of patches", caption, "patches matched", "rank-1", tuple(series))


def _decisions(board: "Leaderboard", wanted: Mapping[str, Combination]) -> Iterator[Block]:
    rows, series = [], [Series("calibrated", np.array([0.0, 1]), np.array([0.0, 1]), "dashed")]
    for name, index in _completed(board, wanted).items():
        entry = board.entries[index]
        figures = {"patches_matched": f"{entry.features:g}", "balanced_error": "", "cllr": ""}
        for metric in figures:
            with suppress(Skip, UsageError):
                figures[metric] = str(score(metric, entry.combination)(board))
        rows.append(
            (name, *figures.values(), duration((entry.query_seconds or 0) / (board.counts.gallery or 1)))
        )
        series.append(_reliability(board, name, index))
    if rows:
        caption = (
            "A query's own encoding and ordering are spread over its gallery. The cost is the log loss in bits of "
            "the score, taken as a log-likelihood ratio: saying nothing costs 1."
        )
        columns = "Decision", "Patches matched", "Balanced error", "Cost of the ratio", "Time for a pair"
        yield Table("The on-line decision", caption, columns, tuple(rows))
        caption = (
            "Test pairs of all splits, binned by the probability that their score states at equal priors."
        )
        yield Curves(
            "Calibration", caption, "stated probability of a match", "share of matches", tuple(series)
        )


def _reliability(board: "Leaderboard", name: str, index: int) -> Series:
    totals = np.zeros((3, len(_CHANCES) + 1))
    for each, truth in zip(board.entries[index].cells, board.truths, strict=True):
        counted = truth.labels != IGNORED
        if each and each.prediction and counted.any():
            stated, labels = (1 + np.tanh(each.prediction().scores[counted] / 2)) / 2, truth.labels[counted]
            weights, bins = 1 / np.bincount(labels)[labels], np.searchsorted(_CHANCES, stated)
            totals += [np.bincount(bins, weights * values, totals.shape[1]) for values in (1, stated, labels)]
    mass, stated, matches = totals[:, totals[0] > 0]
    return Series(name, stated / mass, matches / mass)
