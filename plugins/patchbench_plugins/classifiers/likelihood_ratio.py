"""The papers' own decision rule."""

from typing import Self

import patchbench
from patchbench.arrays import Floats, Ints


@patchbench.classifier(reads="votes")
class LikelihoodRatio:
    """The plain sum of votes: Eq. 2 of Ferencz et al., and Eq. 23 of Ullman and Epshtein."""

    def fit(self, votes: Floats, labels: Ints) -> Self:
        return self

    def decision_function(self, votes: Floats) -> Floats:
        total: Floats = votes.sum(axis=1)
        return total
