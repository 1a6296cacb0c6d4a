"""ROC, precision-recall and CMC curves: exact, and on fixed grids that can be averaged over splits."""

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.evaluation.outcome import Prediction, Truth
from patchbench.evaluation.ranks import Ranks
from patchbench.evaluation.roc import Roc

GRIDS: dict[str, Floats] = {
    "roc": np.concatenate(
        [[0], np.geomspace(1e-4, 0.1, 25), np.linspace(0.125, 0.3, 8), np.linspace(0.35, 1, 14)]
    ),
    "precision-recall": np.concatenate([np.linspace(0, 0.8, 21), np.linspace(0.81, 1, 20)]),
    "cmc": np.array([*range(1, 21), 25, 30, 40, 50, 75, 100]),
}
"""The false-alarm rates, recalls and ranks of `Measurement.curves`: part of the format of run folders."""


def roc_curve(truth: Truth, prediction: Prediction) -> tuple[Floats, Floats]:
    """The false-alarm rate and the recall at each corner. Tied scores make a sloping segment."""
    roc = Roc.of(truth, np.asarray(prediction.scores, float))
    return roc.false_alarm_rate[:, 0], roc.recall[:, 0]


def precision_recall_curve(truth: Truth, prediction: Prediction) -> tuple[Floats, Floats]:
    """The recall and the precision at each distinct score of a positive, from the highest."""
    return _precision_recall(Roc.of(truth, np.asarray(prediction.scores, float)))


def cmc_curve(truth: Truth, prediction: Prediction) -> tuple[Ints, Floats]:
    """Each rank, and the share of queries with a match by then."""
    found = Ranks.of(truth, np.asarray(prediction.scores, float))
    ranks = np.arange(1, truth.labels.shape[1] + 1)
    return ranks, np.concatenate([found.cumulative(ranks[at : at + 256]) for at in range(0, len(ranks), 256)])


def gridded_roc(roc: Roc) -> Floats:
    return np.asarray(np.interp(GRIDS["roc"] + 1e-12, roc.false_alarm_rate[:, 0], roc.recall[:, 0]))


def gridded_precision(roc: Roc) -> Floats:
    """The precision of the first threshold that reaches each recall."""
    recall, precision = _precision_recall(roc)
    return np.asarray(precision[np.searchsorted(recall, GRIDS["precision-recall"] - 1e-12)])


def _precision_recall(roc: Roc) -> tuple[Floats, Floats]:
    hits, false_alarms = roc.hits[2::2, 0], roc.false_alarms[2::2, 0]
    return hits / hits[-1], hits / (hits + false_alarms)
