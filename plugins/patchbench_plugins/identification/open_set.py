"""Answering "unknown": the threshold on a query's best score, and the rate of right answers with it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import patchbench
from patchbench.arrays import Floats, Ints
from patchbench.evaluation import Prediction, Truth

_THRESHOLD = "unknown_below"


@dataclass(frozen=True, eq=False)
class OpenSet:
    """Sorted training scores: each query's best match, and every mismatch."""

    matches: Floats
    mismatches: Floats

    @classmethod
    def of(cls, scores: Floats, labels: Sequence[Ints]) -> "OpenSet":
        """`scores` runs through the blocks of `labels`, query by query."""
        matches, mismatches = [], []
        for flat, truth in zip(
            np.split(scores, np.cumsum([each.size for each in labels])[:-1]), labels, strict=True
        ):
            block = flat.reshape(truth.shape)
            matches.append(np.where(truth == 1, block, -np.inf).max(axis=1)[(truth == 1).any(axis=1)])
            mismatches.append(block[truth == 0])
        return cls(np.sort(np.concatenate(matches)), np.sort(np.concatenate(mismatches)))

    def threshold(self, gallery: int) -> float:
        """The cut that is right most often if half the queries are strangers to a gallery of this many images.

        A stranger has that many chances to pass, which are taken as independent. So a larger gallery is stricter.
        Refusing a match loses nothing where a mismatch would have outscored it.
        """
        values = np.unique(np.concatenate([self.matches, self.mismatches])).astype(float)
        cuts = np.append((values[:-1] + values[1:]) / 2, values[-1])

        def unbeaten(scores: Floats) -> Floats:
            return np.asarray(
                (np.searchsorted(self.mismatches, scores, "right") / len(self.mismatches)) ** gallery
            )

        lost = np.append(0, unbeaten(self.matches).cumsum())[np.searchsorted(self.matches, cuts, "right")]
        return float(cuts[(unbeaten(cuts) - lost / len(self.matches)).argmax()])

    def extras(self, gallery: int) -> dict[str, Floats]:
        """For a `Prediction`, where the metric finds it."""
        return {_THRESHOLD: np.array([self.threshold(gallery)])}


@patchbench.metric(title="Open-set rate", reads="outcome", chance=0.5)
def open_set(truth: Truth, prediction: Prediction) -> Floats:
    """The share of right answers when half the queries are strangers, at a threshold learned in training.

    Each query is asked twice. With its matches in the gallery, one of them must come first and pass the threshold.
    Without them, nothing may pass. A query that has no match is asked only the second way.
    """
    if _THRESHOLD not in prediction.extras:
        raise patchbench.Skip("the method learned no threshold for unknown queries")
    threshold, scores, labels = prediction.extras[_THRESHOLD][0], prediction.scores, truth.labels
    match, mismatch = (scores.max(axis=1, where=labels == label, initial=-np.inf) for label in (1, 0))
    first = (scores == np.maximum(match, mismatch)[:, None]) & (labels >= 0)
    named = (first & (labels == 1)).sum(axis=1) / np.maximum(first.sum(axis=1), 1) * (match > threshold)
    refused = mismatch <= threshold
    return np.asarray(np.where(np.isfinite(match), (named + refused) / 2, refused))
