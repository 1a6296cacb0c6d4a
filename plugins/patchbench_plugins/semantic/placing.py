"""Where a part is, given where its context was found (Eq. 10 to 21 of the chapter).

A **place** is the top-left corner of a box of the root's size, in fractions of a pixel.
"""

from dataclasses import dataclass, replace

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench_plugins.grid import blocks

_SHARPNESS = 8.0
"""A match counts e times as much for each 1/8 by which it beats its fragment's usual score."""
_BLOCK = 256


@dataclass(frozen=True, eq=False)
class Context:
    """Fragments that accompany a part, best first, and what each says of its place."""

    boxes: Ints
    """``(fragments, 5)``: the source among the training pictures, top, left, height and width."""
    offsets: Floats
    """``(fragments, 2)``: from a match to the place (Eq. 10)."""
    covariances: Floats
    """``(fragments, 2, 2)``: of that offset (Eq. 11)."""
    rates: Floats
    """P(f | F): how often each is found where it should be."""
    usual: Floats
    """Its mean score when it is."""
    tolerance: float
    """How far two predictions may differ on an axis and still agree, in pixels."""
    prior: tuple[Floats, Floats] | None = None
    """The mean and spread of the place on each axis: the non-uniform prior that Eq. 14 allows."""

    def with_prior(self, places: Floats) -> "Context":
        middle = np.median(places, axis=0)
        deviation = 1.48 * np.median(np.abs(places - middle), axis=0)
        return replace(self, prior=(middle, 1.5 * deviation + self.tolerance / 2))

    def place(self, scores: Floats, positions: Ints) -> tuple[Floats, Floats]:
        """The place in each image ``(images, 2)``, and the logarithm of Eq. 15 there, up to a constant.

        `scores` and `positions` are the fragments' best matches. A score of −∞ keeps one out of an image.
        """
        parts = blocks(scores.shape[1], _BLOCK)
        places, strengths = zip(*(self._place(scores[:, b], positions[:, b]) for b in parts), strict=True)
        return np.concatenate(places), np.concatenate(strengths)

    def _place(self, scores: Floats, positions: Ints) -> tuple[Floats, Floats]:
        predictions = positions.swapaxes(0, 1) + self.offsets
        # A graded weight stands for the chapter's threshold of detection, which needs images of another class.
        logs = _SHARPNESS * (scores.T - self.usual)
        if self.prior is not None:
            logs = logs - np.square((predictions - self.prior[0]) / self.prior[1]).sum(axis=2) / 2
        logs = np.maximum(logs, -1e6)
        weights = self.rates * np.exp(logs - logs.max(axis=1, keepdims=True))
        places, precisions = (
            densest(predictions, weights, 1.5 * self.tolerance),
            np.linalg.inv(self.covariances),
        )
        for _ in range(2):
            agreeing = np.square(predictions - places[:, None]).sum(axis=2) <= (1.25 * self.tolerance) ** 2
            places = most_likely(predictions, precisions, weights * (agreeing + 1e-9))
        errors = predictions - places[:, None]
        # Eq. 16 and 17 over the uniform density, whose area is taken as that of 8 × 8 tolerances for every image.
        density = np.log((8 * self.tolerance) ** 2 / (2 * np.pi * np.sqrt(np.linalg.det(self.covariances))))
        found = np.log(self.rates) + density - np.einsum("nki,kij,nkj->nk", errors, precisions, errors) / 2
        missed = np.log1p(-self.rates)
        return places, (np.where(agreeing, found, missed) * np.isfinite(scores.T)).sum(axis=1)


def densest(predictions: Floats, weights: Floats, reach: float) -> Floats:
    """Of ``(images, fragments, 2)`` predictions, the one in each image with most weight within `reach` of it.

    This rejects outliers: a false match predicts a place that no other fragment does.
    """
    rows, columns = np.moveaxis(predictions / reach, 2, 0).astype(np.float32)
    nearness = (
        1 - np.square(rows[:, :, None] - rows[:, None]) - np.square(columns[:, :, None] - columns[:, None])
    )
    support = np.maximum(nearness, 0, out=nearness) @ weights[:, :, None].astype(np.float32)
    return np.asarray(predictions[np.arange(len(predictions)), support[:, :, 0].argmax(axis=1)])


def most_likely(predictions: Floats, precisions: Floats, weights: Floats) -> Floats:
    """Eq. 18 for ``(images, fragments, 2)`` predictions: their mean, weighted by `weights` × `precisions`.

    Eq. 20 omits a factor 1 / (1 − ρ²) from the cross terms of B, C and E, so Eq. 21 is not the maximum as printed.
    """
    total = (weights @ precisions.reshape(-1, 4)).reshape(-1, 2, 2)
    pulls = np.einsum("nk,kij,nkj->ni", weights, precisions, predictions)
    return np.asarray(np.linalg.solve(total, pulls[:, :, None])[:, :, 0])
