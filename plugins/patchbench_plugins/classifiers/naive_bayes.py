"""Independent binary features."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import PositiveFloat

import patchbench
from patchbench.arrays import Floats, Ints


@patchbench.classifier(reads="bits")
@dataclass
class NaiveBayes:
    """Weighs absent features as well as present ones.

    The score is the log-likelihood ratio itself. By way of probabilities it would saturate, and tie, at large budgets.
    """

    prior_count: PositiveFloat = 0.5

    def fit(self, bits: Floats, labels: Ints) -> Self:
        sides = np.array([labels == 1, labels == 0], float)
        hits, false_alarms = (sides @ bits + self.prior_count) / (
            sides.sum(1)[:, None] + 2 * self.prior_count
        )
        absent = np.log((1 - hits) / (1 - false_alarms))
        self.weights_, self.bias_ = np.log(hits / false_alarms) - absent, absent.sum()
        return self

    def decision_function(self, bits: Floats) -> Floats:
        return np.asarray(bits @ self.weights_ + self.bias_)
