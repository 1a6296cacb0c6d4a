"""What each patch is expected to tell, from its place and its descriptor alone."""

from dataclasses import dataclass

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench_plugins.aligned.search import UNIT
from patchbench_plugins.identification.boxes import places

_RIDGE = 0.05
_LEAST = 0.1
"""No patch is worth less than this share of the mean."""


def strength(scores: Floats) -> Floats:
    """A patch's term in the sum. The cube lets a few close matches outweigh many vague ones."""
    return np.asarray(scores * scores * scores)


def looks(descriptors: Ints, boxes: Ints) -> Floats:
    """``(patches, any)``: a quadratic in the place, the same times the energy, and the descriptor."""
    y, x = (2 * places(boxes) - 1).T
    place = np.column_stack([np.ones(len(boxes)), y, x, y * y, x * x, x * y])
    unit = descriptors / UNIT
    return np.column_stack([place, place * (unit**2).sum(axis=1, keepdims=True), unit])


@dataclass(frozen=True, eq=False)
class Worth:
    """A ridge regression of how much stronger a patch is in a match than in a mismatch, as a share of the mean."""

    weights: Floats
    constant: float

    @classmethod
    def of(cls, rows: Floats, gains: Floats) -> "Worth":
        if not len(gains) or gains.mean() <= 0:
            return cls(np.zeros(rows.shape[1]), 1.0)
        mean = rows.mean(axis=0)
        centred = rows - mean
        gram = centred.T @ centred / len(rows)
        gram += (_RIDGE * np.trace(gram) / len(gram) + 1e-9) * np.eye(len(gram))
        weights = np.linalg.solve(gram, centred.T @ gains / gains.sum())
        return cls(weights, 1 - mean @ weights)

    def __call__(self, rows: Floats) -> Floats:
        return np.asarray(np.maximum(rows @ self.weights + self.constant, _LEAST))
