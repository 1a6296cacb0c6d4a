"""Regularised linear models of the graded responses.

The classes are weighed equally, because identification has dozens of mismatches for each match.
"""

from typing import Any

import patchbench


@patchbench.classifier(name="linear-svm")
def linear_svm(C: float = 0.001) -> Any:
    """A linear support vector machine on standardised scores."""
    from sklearn.svm import LinearSVC

    return _standardised(LinearSVC(C=C, class_weight="balanced", dual=False))


@patchbench.classifier
def logistic(C: float = 0.01) -> Any:
    """Logistic regression on standardised scores."""
    from sklearn.linear_model import LogisticRegression

    return _standardised(LogisticRegression(C=C, class_weight="balanced", max_iter=1000))


def _standardised(estimator: Any) -> Any:
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    return make_pipeline(StandardScaler(), estimator)
