"""What each axis is worth, from combinations that differ on that axis alone."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import starmap
from operator import attrgetter

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.evaluation import ALPHA, Design, Interval, pairs
from patchbench.results.records import AXES, Combination


@dataclass(frozen=True)
class Effect:
    axis: str
    levels: Mapping[str, Interval]
    """The metric at each level, best first, averaged over the other axes."""
    behind: Mapping[str, Interval]
    """The paired gap from the best level to each, positive whichever way the metric runs."""
    significant: bool
    """Whether the best and worst levels differ, allowing for their having been picked."""

    @property
    def spread(self) -> Interval:
        """From the best level to the worst."""
        return list(self.behind.values())[-1]


def axis_effects(
    design: Design, combinations: tuple[Combination, ...], vectors: Floats, sign: int
) -> list[Effect]:
    """For each axis that varies, the one that matters most first."""
    effects = []
    for axis, (levels, cells) in _layouts(combinations).items():
        means = _level_means(cells, vectors)
        order = np.argsort(-sign * means[:, 0], kind="stable")
        names, gaps = [levels[index] for index in order], sign * (means[order[0]] - means[order[1:]])
        # Where the grid has holes, a level's mean is extrapolated and can pass 0 or 1.
        bounded = design.fractions and bool(((means[:, 0] >= 0) & (means[:, 0] <= 1)).all())
        judge = replace(design, fractions=bounded)
        scores, behind = judge.scores(means[order]).tolist(), [[0.0] * 3, *judge.differences(gaps).tolist()]
        effects.append(
            Effect(
                axis,
                dict(zip(names, starmap(Interval, scores), strict=True)),
                dict(zip(names, starmap(Interval, behind), strict=True)),
                bool(judge.p_values(gaps[-1]) < ALPHA / pairs(len(levels))),
            )
        )
    return sorted(effects, key=lambda effect: -effect.spread.value)


@lru_cache(maxsize=1)
def _layouts(combinations: tuple[Combination, ...]) -> dict[str, tuple[list[str], Ints]]:
    """For each axis that varies: its levels, and ``(levels, contexts)`` places in `combinations`, or −1.

    A context is one setting of the other axes. Levels that no chain of like-for-like comparisons reaches are left out.
    """
    layouts = {}
    for axis in AXES:
        context_of = attrgetter(*(other for other in AXES if other != axis))
        grouped: dict[object, dict[str, int]] = defaultdict(dict)
        for place, each in enumerate(combinations):
            grouped[context_of(each)][getattr(each, axis)] = place
        contexts = [each for each in grouped.values() if len(each) > 1]
        if not contexts:
            continue
        reached, count = {Counter(level for each in contexts for level in each).most_common(1)[0][0]}, 0
        while len(reached) > count:
            count, met = len(reached), [each for each in contexts if not reached.isdisjoint(each)]
            reached = set().union(*met)
        levels = sorted(reached)
        layouts[axis] = levels, np.array([[each.get(level, -1) for each in met] for level in levels])
    return layouts


def _level_means(cells: Ints, vectors: Floats) -> Floats:
    """``(levels, ...)``: least squares for a level's effect plus a context's.

    On a full grid these are plain means. On one with holes, a level gains nothing from having run only in good company.
    """
    present, table = (cells >= 0).astype(float), np.where(cells[..., None] >= 0, vectors[cells], 0)
    by_level, by_context = table.sum(1), table.sum(0)
    if len(by_level) > len(by_context):
        effects = _two_way(present, by_level, by_context)[0]
    else:
        effects = _two_way(present.T, by_context, by_level)[1]
    return np.asarray(effects + (by_level.sum(0) - present.sum(1) @ effects) / present.sum())


def _two_way(present: Floats, row_sums: Floats, column_sums: Floats) -> tuple[Floats, Floats]:
    """The effects of rows and of columns. The rows are eliminated, so they should be the more numerous."""
    counts = present.sum(1, keepdims=True)
    normal = np.diag(present.sum(0)) - present.T @ (present / counts)
    # A constant may move between rows and columns. Adding 1 picks the solution whose columns sum to 0.
    columns = np.linalg.inv(normal + 1) @ (column_sums - present.T @ (row_sums / counts))
    return (row_sums - present @ columns) / counts, columns
