"""Which combinations get a closer look, when there is no room for all."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from patchbench.results import Ranking, Run, Standing

_LEADERS = 6
_DETAILED = 2400
"""Combinations, over all leaderboards, whose curves and deviations fit in the page."""


def leaders(ranking: "Ranking") -> "list[Standing]":
    """The best, its best rival of the other kind, the cheapest of the tied, and each similarity's best.

    Combinations with the very same results, such as two selectors that both take everything, count once.
    """
    ranked = ranking.ranked
    if not ranked:
        return []
    rivals = [each for each in ranked if each.entry.baseline != ranked[0].entry.baseline]
    champions: dict[str, Standing] = {}
    for each in ranked:
        champions.setdefault(each.entry.combination.similarity, each)
    distinct: dict[bytes, Standing] = {}
    for each in (ranked[0], *rivals[:1], ranking.cheapest or ranked[0], *champions.values(), *ranked):
        distinct.setdefault(ranking.vectors[each.index].tobytes(), each)
        if len(distinct) == _LEADERS:
            break
    return list(distinct.values())


def detailed(run: "Run", ranking: "Ranking") -> list[int]:
    """Places in `Leaderboard.entries`: all that have a score, unless the run is very large."""
    scored = [each for each in ranking.standings if each.score]
    baselines = [each for each in scored if each.entry.baseline]
    places = dict.fromkeys(each.index for each in (*leaders(ranking), *baselines, *scored))
    return list(places)[: max(_DETAILED // len(run.leaderboards), 4 * _LEADERS)]
