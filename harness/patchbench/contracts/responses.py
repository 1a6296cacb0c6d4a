"""The simplest `Information`, for a model that has a table of responses and nothing cleverer."""

from collections.abc import Sequence

import numpy as np

from patchbench.arrays import Floats, Ints


class Responses:
    """What each column of `responses` ``(samples, candidates)`` tells of `labels`, by counting.

    A candidate counts as found above its entry in `thresholds`: by default, midway between its class means.
    """

    def __init__(
        self, boxes: Ints, responses: Floats, labels: Ints, thresholds: Floats | None = None
    ) -> None:
        self.boxes, self._responses, self._labels = boxes, responses, labels
        if thresholds is None:
            thresholds = np.mean(
                [responses[labels == each].mean(axis=0) for each in np.unique(labels)], axis=0
            )
        self.thresholds = thresholds
        self._found = (responses > thresholds).astype(np.float32)

    def alone(self) -> Floats:
        return self.given_set(())

    def given(self, other: int) -> Floats:
        return self.given_set((other,))

    def given_set(self, others: Sequence[int]) -> Floats:
        """I(C; k | S) = H(k | S) − H(k | S, C)."""
        conditions = self._found[:, list(others)]
        gains = self._entropy(conditions) - self._entropy(np.column_stack([conditions, self._labels]))
        return np.asarray(np.maximum(gains, 0).round(12))

    def rows(self) -> tuple[Floats, Ints]:
        return self._responses, self._labels

    def _entropy(self, conditions: Floats) -> Floats:
        """Of each candidate, in bits, given the columns of `conditions`."""
        cells = np.unique(
            np.column_stack([conditions, np.zeros(len(conditions))]), axis=0, return_inverse=True
        )[1]
        members = (cells.ravel() == np.arange(cells.max() + 1)[:, None]).astype(np.float32)
        sizes = members.sum(axis=1, dtype=float)
        found = (members @ self._found) / sizes[:, None]
        bits = sum(-share * np.log2(np.where(share > 0, share, 1)) for share in (found, 1 - found))
        return np.asarray(sizes @ bits / sizes.sum())
