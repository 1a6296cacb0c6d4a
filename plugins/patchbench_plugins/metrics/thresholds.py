"""Metrics of one threshold over all test images, or all pairs."""

import numpy as np

import patchbench
from patchbench.arrays import Floats
from patchbench.evaluation import IGNORED, Prediction, Roc, Truth
from patchbench_plugins.metrics.points import asked_parts, blind_hit, hits


@patchbench.metric(title="Equal error rate", higher_is_better=False, reads="roc", chance=0.5)
def eer(roc: Roc) -> Floats:
    """The error rate at which misses and false alarms are equally frequent."""
    return roc.equal_error_rate()


@patchbench.metric(title="Area under the ROC", reads="roc", chance=0.5)
def auc(roc: Roc) -> Floats:
    """The probability that a positive outscores a negative, a tie counting half."""
    return roc.area()


@patchbench.metric(title="Average precision", reads="roc", chance="tied")
def ap(roc: Roc) -> Floats:
    """The mean of the precision at each positive: the step sum, not the trapezoid."""
    return roc.average_precision()


@patchbench.metric(title="Pair average precision", reads="roc", chance="tied")
def pair_ap(roc: Roc) -> Floats:
    """Average precision (the step sum) over all pairs of a query and a gallery image, ranked together."""
    return roc.average_precision()


@patchbench.metric(title="Recall at a false-alarm rate of {far}", reads="roc", chance=lambda truth, far: far)
def recall(roc: Roc, far: float = 0.01) -> Floats:
    """The recall of the best threshold whose false-alarm rate does not exceed the one set."""
    if not 0 < far < 1:
        raise patchbench.UsageError(f"The metric recall needs a rate between 0 and 1, but got far={far}.")
    negatives, needed = int(roc.false_alarms[-1, 0]), int(np.ceil(1 / far - 1e-9))
    if negatives < needed:
        raise patchbench.Skip(
            f"a false-alarm rate of {far} needs {needed:,} negatives, and there are {negatives:,}"
        )
    return roc.recall_at(far)


def commonest_share(truth: Truth) -> float:
    """The accuracy of always giving the commonest answer or, for points, of a blind guess."""
    if "points" in truth.extras:
        return blind_hit(truth, int(asked_parts(truth).sum()))
    counts = np.unique(truth.labels[truth.labels != IGNORED], return_counts=True)[1]
    return float(counts.max() / counts.sum())


@patchbench.metric(title="Accuracy", reads="outcome", chance=commonest_share)
def accuracy(truth: Truth, prediction: Prediction) -> Floats:
    """The share of right answers at the threshold learned in training, or by the best of several classes.

    Where the answers are points, an image is right if all those of the target are.
    """
    if "points" in truth.extras:
        return np.asarray(hits(truth, prediction).all(axis=2).mean(axis=1))
    scores = prediction.scores
    if scores.ndim > truth.labels.ndim:
        best = scores == scores.max(-1, keepdims=True)
        return np.asarray(np.take_along_axis(best, truth.labels[..., None], -1)[..., 0] / best.sum(-1))
    if prediction.threshold is None:
        raise patchbench.Skip("the method learned no threshold")
    return np.asarray((scores > np.float64(prediction.threshold)) == (truth.labels == 1))
