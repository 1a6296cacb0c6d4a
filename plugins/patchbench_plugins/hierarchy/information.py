"""What each chosen fragment, as a classifier on its own, tells of the class on test images (§2.3).

The extras of a prediction are ``(images, fragments)``: ``responses``, whether each was ``found`` at the threshold
learned in training, and whether it was found when ``disturbed`` by errors of size and position.
"""

import numpy as np

import patchbench
from patchbench.arrays import Bools, Floats, Ints
from patchbench.evaluation import IGNORED, Prediction, Truth


def mutual_information(found: Bools, labels: Ints) -> Floats:
    """Eq. 2 for each column of ``(images, features)``, in bits, with the two classes weighed equally.

    Test sets are seldom balanced, and weighing makes 1 bit the most for every class.
    """
    hits, false_alarms = (found[labels == side].mean(axis=0) for side in (1, 0))
    return np.asarray(_entropy((hits + false_alarms) / 2) - (_entropy(hits) + _entropy(false_alarms)) / 2)


def _entropy(p: Floats) -> Floats:
    return np.asarray(-sum(each * np.log2(np.maximum(each, 1e-300)) for each in (p, 1 - p)))


def columns(truth: Truth, prediction: Prediction, name: str) -> tuple[Floats, Ints]:
    """One of the extras and the labels, for the images that count."""
    if name not in prediction.extras:
        raise patchbench.Skip("it needs each fragment's responses, which the task fragment-information keeps")
    counted = truth.labels != IGNORED
    if len(np.unique(truth.labels[counted])) < 2:
        raise patchbench.Skip("the test samples are all of one class")
    return prediction.extras[name][counted], truth.labels[counted]


@patchbench.metric(title="Bits of a fragment", reads="outcome", chance=0)
def information(truth: Truth, prediction: Prediction) -> float:
    """The mean over the chosen fragments of what each alone tells of the class."""
    return float(mutual_information(*columns(truth, prediction, "found")).mean())


@patchbench.metric(title="Information lost under errors", reads="outcome", higher_is_better=False)
def information_lost(truth: Truth, prediction: Prediction) -> float:
    """The share of the fragments' information that errors of size and position take away."""
    if (whole := information(truth, prediction)) <= 0:
        raise patchbench.Skip("the fragments have no information to lose")
    return 1 - float(mutual_information(*columns(truth, prediction, "disturbed")).mean()) / whole


@patchbench.metric(title="Area under a fragment's ROC", reads="outcome", chance=0.5)
def fragment_auc(truth: Truth, prediction: Prediction) -> float:
    """The mean over the chosen fragments of the area under each one's own ROC curve."""
    from scipy.stats import rankdata

    responses, labels = columns(truth, prediction, "responses")
    members, others = np.count_nonzero(labels), np.count_nonzero(labels == 0)
    return float((rankdata(responses, axis=0)[labels == 1].mean() - (members + 1) / 2) / others)
