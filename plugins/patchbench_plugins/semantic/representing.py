"""A part represented by several fragments (§3.2 of the chapter, "Object Recognition")."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.contracts import Training
from patchbench.matching import Fragment, Matcher, Picture
from patchbench_plugins.classification.counts import (
    best_thresholds,
    log_likelihood_ratios,
    without_own_source,
)


@dataclass(frozen=True, eq=False)
class Part:
    """Fragments that share one region of interest, each with its threshold and its weight (Eq. 22)."""

    fragments: Sequence[Fragment]
    region: Ints
    thresholds: Floats
    weights: Floats

    @classmethod
    def learn(
        cls, pool: Ints, region: Ints, count: int, training: Training, matcher: Matcher
    ) -> tuple["Part", Floats]:
        """Up to `count` of the boxes in `pool`, and their scores ``(fragments, training images)``."""
        fragments = [matcher.cut(training.pictures[source], box) for source, *box in pool.tolist()]
        scores = matcher.find(fragments, training.pictures, np.tile(region, (len(pool), 1))).scores
        thresholds, _ = best_thresholds(scores, training.labels, pool[:, 0])
        weights = log_likelihood_ratios(scores > thresholds[:, None], training.labels, pool[:, 0])
        scores = without_own_source(scores, training.labels, pool[:, 0])
        chosen = representatives((scores > thresholds[:, None]) * weights[:, None], training.labels, count)
        part = cls([fragments[k] for k in chosen], region, thresholds[chosen], weights[chosen])
        return part, scores[chosen]

    def scores(self, pictures: Sequence[Picture], matcher: Matcher) -> Floats:
        """``(fragments, pictures)``."""
        return matcher.find(self.fragments, pictures, np.tile(self.region, (len(self.fragments), 1))).scores

    def vote(self, scores: Floats) -> Floats:
        """The part's terms of Eq. 23, for each picture."""
        return np.asarray((self.weights[:, None] * (scores > self.thresholds[:, None])).sum(axis=0))


def representatives(votes: Floats, labels: Ints, count: int) -> Ints:
    """Rows of ``(fragments, images)``, each the one that makes the sum of Eq. 23 most informative.

    Of equals the earlier is taken, so the pool should come best first.
    """
    total, chosen = np.zeros(len(labels)), list[int]()
    for _ in range(min(count, len(votes))):
        bits = best_thresholds(total + votes, labels)[1].round(9)
        bits[chosen] = -1
        chosen.append(int(bits.argmax()))
        total += votes[chosen[-1]]
    return np.array(chosen)
