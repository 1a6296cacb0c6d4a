"""The shortest baseline: a function from an image to a vector, which serves both main tasks."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from patchbench.arrays import Floats, Ints, Pixels
from patchbench.errors import PluginError
from patchbench.matching.pixels import for_similarity


class Embedding:
    """Identifies by the cosine of two vectors, and classifies by logistic regression on the standardised vector.

    `encode` is given what a similarity is given: float32 in [0, 1], grey unless `colour`.
    """

    def __init__(self, encode: Callable[[Floats], Any], colour: bool) -> None:
        self._encode, self._colour = encode, colour

    def describe(self, images: Sequence[Pixels]) -> Floats:
        vectors = [np.ravel(self._encode(for_similarity(image, self._colour))) for image in images]
        if any(each.dtype.kind not in "buif" for each in vectors):
            raise PluginError(f"It must return a vector of real numbers, not {vectors[0].tolist()!r:.80}.")
        if len(lengths := {len(each) for each in vectors}) > 1 or 0 in lengths:
            raise PluginError(
                f"Its vectors must be of one length above 0, but have {sorted(lengths)} values."
            )
        rows = np.array(vectors, dtype=np.float64)
        if not np.isfinite(rows).all():
            raise PluginError("Its vectors hold NaN or infinity.")
        return rows

    def compare(self, queries: Floats | Sequence[Pixels], gallery: Floats | Sequence[Pixels]) -> Floats:
        """Of two sets of descriptions, or of two lists of images."""
        one, other = (
            each if isinstance(each, np.ndarray) else self.describe(each) for each in (queries, gallery)
        )
        return _unit(one) @ _unit(other).T

    def fit(self, images: Sequence[Pixels], labels: Ints, *_: Any) -> None:
        """Identification calls this too, and needs no probe, so the work waits for the first `scores`."""
        self._images, self._labels = images, labels

    def scores(self, images: Sequence[Pixels]) -> Floats:
        vectors = self._training if images is self._images else self.describe(images)
        return np.asarray(self._probe.decision_function(vectors))

    @cached_property
    def _training(self) -> Floats:
        return self.describe(self._images)

    @cached_property
    def _probe(self) -> Any:
        from sklearn.linear_model import LogisticRegression
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        probe = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=1000))
        return probe.fit(self._training, self._labels)


def _unit(rows: Floats) -> Floats:
    """Each row at length 1; a row of zeros stays as it is."""
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), np.finfo(float).tiny))
