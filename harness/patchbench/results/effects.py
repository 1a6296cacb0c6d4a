"""What each axis is worth, from combinations that differ on that axis alone."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from patchbench.arrays import Floats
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
    design: Design, combinations: tuple[Combination, ...], vectors: Floats, sign: int, fractions: bool
) -> list[Effect]:
    """For each axis that varies, the one that matters most first."""
    effects = []
    for axis in AXES:
        levels, weights = _level_weights(combinations, axis)
        if len(levels) < 2:
            continue
        means = weights @ vectors
        order = np.argsort(-sign * means[:, 0], kind="stable")
        gaps = sign * (means[order[0]] - means[order])
        names = [levels[index] for index in order]
        bounded = fractions and ((means[:, 0] >= 0) & (means[:, 0] <= 1)).all()
        rows = design.fraction_intervals(means[order]) if bounded else design.intervals(means[order])
        effects.append(
            Effect(
                axis,
                {name: Interval(*row) for name, row in zip(names, rows.tolist(), strict=True)},
                {
                    name: Interval(*row)
                    for name, row in zip(names, design.intervals(gaps).tolist(), strict=True)
                },
                bool(design.p_values(gaps[-1]) < ALPHA / pairs(len(levels))),
            )
        )
    return sorted(effects, key=lambda effect: -effect.spread.value)


@lru_cache(maxsize=4 * len(AXES))
def _level_weights(combinations: tuple[Combination, ...], axis: str) -> tuple[list[str], Floats]:
    """``(levels, combinations)``: least squares for a level's effect plus one for each setting of the rest.

    On a full grid these are plain means. On a grid with holes, a level gains nothing from having run only
    in good company. Levels that no chain of like-for-like comparisons reaches are left out.
    """
    others = [other for other in AXES if other != axis]
    contexts = [tuple(getattr(each, other) for other in others) for each in combinations]
    sizes = Counter(contexts)
    members = [(index, getattr(each, axis), contexts[index]) for index, each in enumerate(combinations)]
    members = [member for member in members if sizes[member[2]] > 1]
    if not members:
        return [], np.zeros((0, len(combinations)))
    reached, count = {Counter(level for _, level, _ in members).most_common(1)[0][0]}, 0
    while len(reached) > count:
        count, met = len(reached), {context for _, level, context in members if level in reached}
        reached = {level for _, level, context in members if context in met}
    members = [member for member in members if member[1] in reached]

    levels, numbers = sorted(reached), {context: number for number, context in enumerate(met)}
    context = np.array([numbers[each] for _, _, each in members])
    indicator = np.eye(len(levels))[[levels.index(level) for _, level, _ in members]]
    totals = np.zeros((len(numbers), len(levels)))
    np.add.at(totals, context, indicator)
    within = indicator - (totals / totals.sum(1, keepdims=True))[context]
    effects = np.linalg.pinv(within.T @ within, rcond=1e-10, hermitian=True) @ within.T
    weights = np.zeros((len(levels), len(combinations)))
    weights[:, [index for index, _, _ in members]] = effects - indicator.mean(0) @ effects + 1 / len(members)
    return levels, weights
