"""The claims of §2.4, and the counterpart of Fig. 3, from the task ``fragment-information``."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

import patchbench
from patchbench.arrays import Floats
from patchbench.evaluation import Interval
from patchbench.exhibits import Curves, Series, Table
from patchbench.sections import Block
from patchbench_plugins.claims import Claim, OfBoard, above, below, claims_table, difference, ratio, score
from patchbench_plugins.hierarchy.information import columns, mutual_information
from patchbench_plugins.hierarchy.task import FIXED_REGIONS, FULL, GRID, HOLISTIC, ONE_LEVEL

if TYPE_CHECKING:
    from patchbench.results import Entry, Leaderboard, Run

FALSE_ALARMS = np.linspace(0, 1, 101)
PAIRS = (
    ("First level over whole fragments", ONE_LEVEL, HOLISTIC, "+46.6%"),
    ("All levels over the first", FULL, ONE_LEVEL, "+10.0%"),
    ("Learned regions over fixed ones", FULL, FIXED_REGIONS, "+8.1%"),
    ("A grid against learned places", GRID, FULL, "−43%"),
)


def gain(first: str, second: str) -> OfBoard:
    """A measure: how much more information the first has, as a share of the second's."""

    def measure(board: "Leaderboard") -> Interval:
        found = ratio("information", first, second)(board)
        return Interval(found.value - 1, found.low - 1, found.high - 1)

    return measure


def _twice(statement: str, first: str, second: str, size: float) -> Iterator[Claim["Leaderboard"]]:
    """The chapter tests a gain's sign, and reports its size. Each is a claim."""
    side, paper, quantity = (
        above if size > 0 else below,
        f"§2.4: {size:+.1%}",
        f"information, {first} / {second} − 1",
    )
    yield Claim(statement, paper, quantity, gain(first, second), side(0), "+.1%")
    yield Claim("… by as much as in the chapter", paper, quantity, gain(first, second), side(size), "+.1%")


CLAIMS: tuple[Claim["Leaderboard"], ...] = (
    *_twice("One level of sub-fragments adds information", ONE_LEVEL, HOLISTIC, 0.466),
    Claim(
        "It raises the ROC curve",
        "Fig. 3b",
        f"fragment_auc, {ONE_LEVEL} − {HOLISTIC}",
        difference("fragment_auc", ONE_LEVEL, HOLISTIC),
        above(0),
        "+.3f",
    ),
    *_twice("Deeper levels add more", FULL, ONE_LEVEL, 0.1),
    Claim(
        "A hierarchy loses less to errors of size and position",
        "§2.4: 10.8% against 35.3%",
        f"information_lost, {FULL} − {HOLISTIC}",
        difference("information_lost", FULL, HOLISTIC),
        below(0),
        "+.1%",
    ),
    Claim(
        "… no more than in the chapter",
        "§2.4: 10.8%",
        f"information_lost, {FULL}",
        score("information_lost", FULL),
        below(0.108),
        ".1%",
    ),
    Claim(
        "… and a whole fragment no less",
        "§2.4: 35.3%",
        f"information_lost, {HOLISTIC}",
        score("information_lost", HOLISTIC),
        above(0.353),
        ".1%",
    ),
    *_twice("Learned regions of interest add information", FULL, FIXED_REGIONS, 0.081),
    *_twice("Sub-fragments on a grid lose information", GRID, FULL, -0.43),
)


@patchbench.section(title="Hierarchies against whole fragments", order=15)
def hierarchy_claims(board: "Leaderboard") -> Iterator[Block]:
    """The chapter's claims for feature hierarchies, and the ROC curves of single fragments."""
    if not _is_study(board):
        return
    yield claims_table("The claims of Part 2", CLAIMS, board, "All are measured on test images.")
    ran = {entry.name: entry for entry in board.entries if entry.status == "ok"}
    curves = {name: _roc_curves(board, entry) for name, entry in ran.items()}
    if not curves:
        return
    first = tuple(Series(_short(board, ran[name]), FALSE_ALARMS, each[0]) for name, each in curves.items())
    caption = "As Fig. 3a. The first fragment chosen on the first split, as a classifier on its own."
    yield Curves("The ROC of one fragment", caption, "False alarms", "Hits", first)
    gains = tuple(
        Series(_short(board, entry), FALSE_ALARMS, curves[name].mean(0) - curves[whole.name].mean(0))
        for name, entry in ran.items()
        if (whole := _counterpart(board, entry, HOLISTIC)) and whole is not entry
    )
    if gains:
        caption = (
            "As Fig. 3b. The gain over the same fragment matched whole, averaged over fragments and splits."
        )
        yield Curves("The mean gain in ROC", caption, "False alarms", "Gain in hits", gains)


@patchbench.section(title="Hierarchies, over all classes", order=16)
def hierarchy_tests(run: "Run") -> Iterator[Block]:
    """The chapter's own test: paired over single fragments, of every class and split."""
    rows = []
    for name, first, second, paper in PAIRS:
        pairs = [
            (_bits(board, entry), _bits(board, other))
            for board in filter(_is_study, run.leaderboards)
            for entry in board.entries
            if entry.combination.model == first
            and entry.status == "ok"
            and (other := _counterpart(board, entry, second))
        ]
        if pairs:
            from scipy.stats import ttest_rel  # It takes longer to import than most reports to draw.

            ours, theirs = np.hstack(pairs)
            p = f"{ttest_rel(ours, theirs).pvalue:.1g}" if np.ptp(ours - theirs) > 0 else None
            change = f"{ours.mean() / theirs.mean() - 1:+.1%}" if theirs.any() else None
            counts = f"{(ours > theirs).sum()} up, {(ours < theirs).sum()} down, of {len(ours)}"
            rows.append((name, f"{ours.mean():.3f} against {theirs.mean():.3f}", change, paper, counts, p))
    if rows:
        caption = (
            "Mean bits on test images, with a two-sided paired t-test over fragments. Fragments share their images, "
            "so p is too small: the verdicts rest on each class's intervals."
        )
        yield Table(
            "Paired over fragments",
            caption,
            ("Comparison", "Bits", "Change", "In the chapter", "Fragments", "p"),
            tuple(rows),
        )


def _is_study(board: "Leaderboard") -> bool:
    return board.task.partition("[")[0] == "fragment-information"


def _counterpart(board: "Leaderboard", entry: "Entry", model: str) -> "Entry | None":
    """The entry that differs only in having `model`, if it ran."""
    wanted = replace(entry.combination, model=model)
    return next((each for each in board.entries if each.combination == wanted and each.status == "ok"), None)


def _short(board: "Leaderboard", entry: "Entry") -> str:
    alone = sum(each.combination.model == entry.combination.model for each in board.entries) == 1
    return entry.combination.model if alone else entry.name


def _extras(board: "Leaderboard", entry: "Entry", name: str) -> Iterator[tuple[Floats, Floats]]:
    for truth, cell in zip(board.truths, entry.cells, strict=True):
        if cell and cell.prediction:
            yield columns(truth, cell.prediction(), name)


def _bits(board: "Leaderboard", entry: "Entry") -> Floats:
    return np.concatenate([mutual_information(*each) for each in _extras(board, entry, "found")])


def _roc_curves(board: "Leaderboard", entry: "Entry") -> Floats:
    """``(fragments of every split, FALSE_ALARMS)``: the hits."""
    curves = []
    for responses, labels in _extras(board, entry, "responses"):
        thresholds = np.quantile(responses[labels == 0], 1 - FALSE_ALARMS, axis=0)
        hits = (responses[labels == 1, None] > thresholds).mean(axis=0)
        hits[-1] = 1
        curves.append(hits.T)
    return np.vstack(curves)
