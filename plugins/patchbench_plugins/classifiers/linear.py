"""Regularised linear models of the graded responses.

The classes are weighed equally, because identification has dozens of mismatches for each match.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pydantic import PositiveFloat

import patchbench
from patchbench.arrays import Floats, Ints


class Standardised:
    """scikit-learn's `solver` on standardised scores, kept as one weight for each raw score.

    A `Pipeline` gives the same, but its checks take three times as long as a typical cell's fit.
    """

    def solver(self) -> Any:
        raise NotImplementedError

    def fit(self, scores: Floats, labels: Ints) -> Self:
        means, spreads = scores.mean(axis=0), np.where(np.ptp(scores, axis=0) > 0, scores.std(axis=0), 1)
        balance = len(labels) / 2 / np.bincount(labels)[labels]
        fitted = self.solver().fit((scores - means) / spreads, labels, sample_weight=balance)
        self.weights_ = fitted.coef_[0] / spreads
        self.bias_ = fitted.intercept_[0] - means @ self.weights_
        return self

    def decision_function(self, scores: Floats) -> Floats:
        return np.asarray(scores @ self.weights_ + self.bias_)


@patchbench.classifier
@dataclass
class LinearSvm(Standardised):
    """A linear support vector machine on standardised scores."""

    C: PositiveFloat = 0.001

    def solver(self) -> Any:
        from sklearn.svm import LinearSVC

        return LinearSVC(C=self.C, dual=False, random_state=0)


@patchbench.classifier
@dataclass
class Logistic(Standardised):
    """Logistic regression on standardised scores."""

    C: PositiveFloat = 0.01

    def solver(self) -> Any:
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(C=self.C, max_iter=1000)
