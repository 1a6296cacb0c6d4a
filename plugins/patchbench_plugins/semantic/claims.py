"""The claims of Part 3 of Ullman and Epshtein, for each leaderboard that has both sides of one."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import patchbench
from patchbench.exhibits import Table
from patchbench_plugins.claims import Claim, Range, above, below, claims_table, difference, within
from patchbench_plugins.semantic.models import Represented

if TYPE_CHECKING:
    from patchbench.results import Combination, Leaderboard

_MOST = 4
"""Comparisons for one claim. A large grid would otherwise repeat it for every similarity and classifier."""


@patchbench.section(title="Claims for semantic and extended fragments", order=72)
def claims_of_part_3(board: "Leaderboard") -> Iterator[Table]:
    """Whether equivalence by context, motion and consistency does what the chapter says."""
    kinds = {"part-detection": _parts, "fragment-classification": _classes, "view-identification": _views}
    make = kinds.get(board.task.partition("[")[0])
    if make and (claims := list(make(board))):
        yield claims_table("Ullman and Epshtein, Part 3", claims, board)


def _parts(board: "Leaderboard") -> Iterator["Claim[Leaderboard]"]:
    if board.key != "all":
        return
    for pair in _pairs(board, "semantic", model="visual"):
        paper = "§3.2: 379 of 1,000 faces, against 5 by DNCC and 7 by SIFT"
        yield _claim("Context finds all the parts at once more often", paper, "accuracy", pair, above(0))
        yield _claim("Context finds more parts", "Table 1: 90% against 38%", "parts_found", pair, above(0))
    for pair in _pairs(board, "visual", similarity="sift"):
        if pair[0].similarity == "dncc":
            yield _claim(
                "SIFT matches parts no differently from DNCC", "§3.2", "parts_found", pair, within(0.1)
            )


def _classes(board: "Leaderboard") -> Iterator["Claim[Leaderboard]"]:
    for pair in _pairs(board, "semantic", model="visual"):
        yield _claim("Equivalent fragments beat similar ones", "Fig. 9b and 9c", "eer", pair, below(0))
    for pair in _pairs(board, "semantic", model="holistic"):
        yield _claim("Equivalent fragments beat their roots alone", "Fig. 9b and 9d", "eer", pair, below(0))
    for parts in sorted({each.combination.budget for each in board.entries} - {"", "all"}):
        for pair in _pairs(board, "semantic", model="holistic", budget=str(int(parts) * Represented.members)):
            if pair[0].budget == parts:
                yield _claim("They beat as many individual fragments", "Fig. 9b", "eer", pair, below(0))


def _views(board: "Leaderboard") -> Iterator["Claim[Leaderboard]"]:
    for model in "motion", "consistency":
        for option in "", "[binary=True]":
            for pair in _pairs(board, model + option, model="unextended" + option):
                yield _claim(
                    f"Extension by {model} carries identity across views", "§3.3", "rank1", pair, above(0)
                )


def _pairs(board: "Leaderboard", name: str, /, **change: str) -> list[tuple["Combination", "Combination"]]:
    """Combinations of the model `name`, each with the one that differs from it by `change`."""
    ran = [each.combination for each in board.entries if each.status == "ok"]
    return [
        (each, other) for each in ran if each.model == name and (other := replace(each, **change)) in ran
    ][:_MOST]


def _claim(
    statement: str, paper: str, metric: str, pair: tuple["Combination", "Combination"], expected: Range
) -> "Claim[Leaderboard]":
    return Claim(
        statement, paper, f"{metric}: {pair[0]}, less {pair[1]}", difference(metric, *pair), expected
    )
