"""Independent binary features."""

from typing import Any

import patchbench


@patchbench.classifier(name="naive-bayes", reads="bits")
def naive_bayes(prior_count: float = 0.5) -> Any:
    """Weighs absent features as well as present ones."""
    from sklearn.naive_bayes import BernoulliNB

    return BernoulliNB(alpha=prior_count, binarize=None, fit_prior=False)
