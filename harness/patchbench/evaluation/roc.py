"""The ROC of all samples or pairs under one threshold, with its jackknife replicates, from one pass.

Only the scores of positives matter as thresholds. So negatives are never sorted, only counted into the
gaps between those, and memory follows the number of positives, not the number of pairs.

A point read off the ROC jumps from step to step, which misleads a jackknife. So its replicates keep the
threshold where it is, and follow the curve's slope, taken over two standard errors on either side.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.errors import Skip
from patchbench.evaluation.jackknife import (
    FOLDS,
    as_table,
    column_folds,
    or_nan,
    replicate_counts,
    row_blocks,
    row_folds,
)
from patchbench.evaluation.outcome import Truth
from patchbench.evaluation.ties import precision_sum

_FEWEST_MISSES = 2


@dataclass(frozen=True, eq=False)
class Roc:
    """Samples accepted as the threshold falls, as ``(corners, replicates)``, from none to all.

    Each distinct score of a positive gives two corners: just above it, and at it.
    """

    hits: Ints
    false_alarms: Ints

    @classmethod
    def of(cls, truth: Truth, scores: Floats) -> "Roc":
        if scores.shape != truth.labels.shape or truth.labels.max(initial=0) > 1:
            raise Skip("it needs two classes and one score for each sample")
        labels, scores = as_table(truth.labels), as_table(scores)
        thresholds = np.unique(scores[labels == 1])
        if not len(thresholds) or not (labels == 0).any():
            raise Skip("the test samples are all of one class")
        rows, columns, size = row_folds(truth), column_folds(truth), 2 * len(thresholds) + 2
        counts = np.zeros((2 * size, FOLDS + 1), np.int64)
        for block in row_blocks(labels):
            counted = labels[block] >= 0
            values = scores[block][counted]
            lower = np.searchsorted(thresholds, values)
            corner = size - 1 - 2 * lower - (thresholds.take(lower, mode="clip") == values)
            folds = (np.broadcast_to(each, counted.shape)[counted] for each in (rows[block, None], columns))
            counts += replicate_counts(corner + size * (labels[block][counted] == 1), 2 * size, *folds)
        return cls(counts[size:].cumsum(0), counts[:size].cumsum(0))

    @cached_property
    def recall(self) -> Floats:
        return self.hits / or_nan(self.hits[-1])

    @cached_property
    def false_alarm_rate(self) -> Floats:
        return self.false_alarms / or_nan(self.false_alarms[-1])

    def area(self) -> Floats:
        """The probability that a positive outscores a negative, a tie counting half."""
        heights = (self.recall[1:] + self.recall[:-1]) / 2
        return np.asarray((np.diff(self.false_alarm_rate, axis=0) * heights).sum(0))

    def equal_error_rate(self) -> Floats:
        """Where misses are as frequent as false alarms, with straight lines between the corners.

        A jackknife that sees no errors sees no doubt. So the replicates count at least two positives as
        missed: those with the lowest scores, which another sample of negatives would be the first to pass.
        """
        rates, recalls = self.false_alarm_rate, self.recall
        positives, negatives = self.hits[-1, 0], self.false_alarms[-1, 0]
        excess = rates[:, 0] + recalls[:, 0] - 1
        rate, recall = _where(excess, 0, rates), _where(excess, 0, recalls)
        misses = max(rate[0], min(_FEWEST_MISSES / positives, 0.5))
        if misses > rate[0]:
            recall = _where(recalls[:, 0], 1 - misses, recalls)
        reach = 2 * np.sqrt(misses * (1 - misses) * (1 / positives + 1 / negatives))
        low, high = np.interp([-reach, reach], excess, recalls[:, 0])
        steepness = (high - low) / (2 * reach) if reach else 0.5
        return np.asarray(rate[0] + steepness * (rate - rate[0]) - (1 - steepness) * (recall - recall[0]))

    def average_precision(self) -> Floats:
        """The mean of the precision at each positive: the step sum, with no interpolation."""
        accepted = self.hits + self.false_alarms
        above, at = slice(1, -1, 2), slice(2, None, 2)
        sums = precision_sum(
            accepted[above],
            self.hits[above],
            accepted[at] - accepted[above],
            self.hits[at] - self.hits[above],
        )
        return np.asarray(sums.sum(0) / or_nan(self.hits[-1]))

    def recall_at(self, false_alarm_rate: float) -> Floats:
        """The recall of the best threshold that does not exceed the rate."""
        rates, recalls = self.false_alarm_rate, self.recall
        reach = 2 * np.sqrt(false_alarm_rate * (1 - false_alarm_rate) / self.false_alarms[-1, 0])
        window = np.clip(false_alarm_rate + np.array([-reach, 0, reach]), 0, 1)
        low, at, high = np.searchsorted(rates[:, 0], window * (1 + 1e-12), "right") - 1
        slope = (recalls[high, 0] - recalls[low, 0]) / (window[2] - window[0])
        # The threshold could fall as far as the rate allows: part of the way to the next corner.
        beyond = min(at + 1, len(rates) - 1)
        share = (false_alarm_rate - rates[at, 0]) / (rates[beyond, 0] - rates[at, 0]) if beyond > at else 0
        rate = (1 - share) * rates[at] + share * rates[beyond]
        return np.asarray(recalls[at] - slope * (rate - rate[0]))


def _where(rising: Floats, level: float, corners: Floats) -> Floats:
    """`corners` at the point between two of them where `rising` first reaches `level`."""
    after = int((rising >= level).argmax())
    share = (level - rising[after - 1]) / (rising[after] - rising[after - 1])
    return np.asarray((1 - share) * corners[after - 1] + share * corners[after])
