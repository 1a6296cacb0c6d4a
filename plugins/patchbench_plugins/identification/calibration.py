"""Turning sums of dependent votes into log-likelihood ratios that mean what they say."""

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench_plugins.identification.hyper_features import Scaler


def calibrate(columns: Floats, labels: Ints, *, balanced: bool = False) -> Floats:
    """A weight for each column, then a constant, which give log P(row | C = 1) / P(row | C = 0).

    The fit is a logistic regression, which is closest where its classes weigh the same: at the ratio that
    overturns their odds in `labels`, or at a ratio of 1 if `balanced`.
    """
    from sklearn.linear_model import LogisticRegression

    scaler, odds = Scaler.of(columns), (labels == 1).sum() / (labels == 0).sum()
    regression = LogisticRegression(solver="newton-cholesky", class_weight={0: odds if balanced else 1, 1: 1})
    regression.fit(scaler(columns), labels)
    weights = regression.coef_[0] / scaler.deviation
    return np.append(
        weights, regression.intercept_[0] - weights @ scaler.mean - (0 if balanced else np.log(odds))
    )
