"""Metrics of a yes or a no for each pair: its errors, its calibration, and the matching that it took."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from pydantic import Field

import patchbench
from patchbench.arrays import Floats
from patchbench.evaluation import Prediction, Roc, Truth


@patchbench.metric(title="Balanced error", higher_is_better=False, reads="outcome", chance=0.5)
def balanced_error(truth: Truth, prediction: Prediction) -> float:
    """The mean of the miss rate and the false-alarm rate, at the threshold set before the test."""
    if prediction.threshold is None:
        raise patchbench.Skip("the method learned no threshold")
    threshold = np.float64(prediction.threshold)
    return _balanced(truth, prediction, lambda scores, label: (scores > threshold) != label)


@patchbench.metric(title="Cost of the log-likelihood ratio, bits", higher_is_better=False, reads="outcome")
def cllr(truth: Truth, prediction: Prediction) -> float:
    """The log loss at equal priors of scores taken as log-likelihood ratios. Saying nothing costs 1 bit."""
    return _balanced(
        truth, prediction, lambda scores, label: np.logaddexp(0, (1 - 2 * label) * scores) / np.log(2)
    )


@patchbench.metric(title="Patches matched for a pair", higher_is_better=False, reads="outcome")
def patches_matched(truth: Truth, prediction: Prediction) -> Floats:
    """How many patches the on-line decision matched before it stopped, on average."""
    if "patches" not in prediction.extras:
        raise patchbench.Skip("only the classifier on-line stops early")
    return prediction.extras["patches"].astype(float)


@patchbench.metric(title="Error in precision up to a recall of {recall}", higher_is_better=False, reads="roc")
def precision_error(roc: Roc, recall: Annotated[float, Field(gt=0, le=1)] = 0.9) -> Floats:
    """One less the mean precision over the recalls up to the one set, as in Fig. 4 of Ferencz et al."""
    errors = roc.false_alarms / np.maximum(roc.hits + roc.false_alarms, 1)
    return np.asarray((np.diff(np.minimum(roc.recall, recall), axis=0) * errors[1:]).sum(axis=0) / recall)


def _balanced(truth: Truth, prediction: Prediction, loss: Callable[[Floats, int], Floats]) -> float:
    if prediction.scores.shape != truth.labels.shape:
        raise patchbench.Skip("it needs one score for each sample")
    by_class = [prediction.scores[truth.labels == label] for label in (0, 1)]
    if not all(map(len, by_class)):
        raise patchbench.Skip("it needs both positives and negatives")
    return float(np.mean([loss(scores, label).mean() for label, scores in enumerate(by_class)]))
