"""Activation patterns: how strongly each fragment responds to an image, for its view.

Thresholds learned for a class turn nearly every bit on in every member of it, which says nothing of identity. So
an activation is measured from the fragment's own training mean in that view, and a bit is its sign.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from patchbench.arrays import Bools, Floats, Ints
from patchbench.matching import Matcher, Picture
from patchbench_plugins.views.contract import ViewTraining


@dataclass(frozen=True, eq=False)
class Bank:
    """The members that some extended fragments have in one view."""

    boxes: Ints
    """``(fragments, 5)``, with sources among the training pictures."""
    means: Floats
    spreads: Floats

    @classmethod
    def learn(
        cls, boxes: Ints, shown: Bools, training: ViewTraining, matcher: Matcher
    ) -> tuple["Bank", Floats]:
        """The bank for the `shown` pictures, and their activations ``(pictures, fragments)``.

        A fragment fits its own identity too well. Those images count for nothing, and their activation is 0.
        """
        pictures = [training.pictures[index] for index in np.flatnonzero(shown).tolist()]
        scores = matcher.best_matches(training.pictures, boxes, pictures, training.radius).scores.T
        counted = training.identities[shown, None] != training.identities[boxes[:, 0]]
        counts = np.maximum(counted.sum(axis=0), 1)
        means = (scores * counted).sum(axis=0) / counts
        deviations = (scores - means) * counted
        variances = np.square(deviations).sum(axis=0) / counts
        # A few identities give a poor variance, so it is drawn towards that of all fragments.
        spreads = np.sqrt((variances + variances.mean()) / 2) + 1e-6
        return cls(boxes, means, spreads), (deviations / spreads).astype(np.float32)

    def take(self, chosen: Ints) -> "Bank":
        return Bank(self.boxes[chosen], self.means[chosen], self.spreads[chosen])

    def activations(self, pictures: Sequence[Picture], training: ViewTraining, matcher: Matcher) -> Floats:
        """``(pictures, fragments)``."""
        scores = matcher.best_matches(training.pictures, self.boxes, pictures, training.radius).scores.T
        return np.asarray((scores - self.means) / self.spreads, np.float32)


def likeness(queries: Floats, gallery: Floats, binary: bool) -> Floats:
    """``(queries, gallery)``: the share of equal bits, or the correlation of graded patterns."""
    if binary:
        signs = [np.where(each > 0, 1.0, -1.0) for each in (queries, gallery)]
        return np.asarray((signs[0] @ signs[1].T / queries.shape[1] + 1) / 2)
    return np.asarray(unit_rows(queries) @ unit_rows(gallery).T)


def unit_rows(rows: Floats) -> Floats:
    """Each row centred and of length 1, so that products are correlations. A constant row is 0."""
    centred = rows - rows.mean(axis=-1, keepdims=True)
    lengths = np.linalg.norm(centred, axis=-1, keepdims=True)
    return np.asarray(centred / np.where(lengths > 1e-5, lengths, np.inf))
