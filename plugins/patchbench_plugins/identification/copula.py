"""Our estimate of the conditional information that §5 of Ferencz et al. asserts without an algorithm.

Each patch keeps the marginals that the model predicts, and a Gaussian copula joins them. Its correlation is
regressed on how near and how alike two patches are. For a closed form, a patch stands in as the pair of unit
Gaussians that carries the same bits; their distance is its **separation** s. A set then has the separation
√(sᵀR⁻¹s), and a candidate adds e²/v to its square, where e and v are its separation and variance left after
regression on the set. A candidate with e < 0 would help only by cancelling the noise of others, which a sum of
votes cannot do, so it counts as adding nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.contracts import Information
from patchbench_plugins.identification.boxes import centres

_MOST_SHARED = 0.98
"""Some of each patch's variance is always its own, which keeps R invertible."""
_FITTED_PATCHES = 128
"""The most whose pairs enter the fit, which keeps its cost the same on a dense grid."""
Quantiles: TypeAlias = Callable[[int, Floats], Floats]
"""From a class and ``(samples, patches)`` cumulative probabilities to responses."""


def mutual_information(mismatch: Floats, match: Floats) -> Floats:
    """I(C; d) in bits at equal priors (footnote 11), from probabilities along the last axis."""
    mismatch, match = (np.maximum(each, 1e-300) for each in (mismatch, match))
    mismatch, match = (each / each.sum(axis=-1, keepdims=True) for each in (mismatch, match))
    mixture = (mismatch + match) / 2
    return np.asarray(sum((each * np.log2(each / mixture)).sum(axis=-1) for each in (mismatch, match)) / 2)


def separation_of(bits: Floats) -> Floats:
    squares, log_left = entropy_table()
    return np.asarray(np.sqrt(np.interp(-np.log(np.maximum(1 - bits, 1e-9)), -log_left, squares)))


def entropy_left(squared_separation: Floats) -> Floats:
    """H(C | x) in bits, where x is a unit Gaussian whose mean moves by the separation with the class."""
    return np.asarray(np.exp(np.interp(squared_separation, *entropy_table())))


@cache
def entropy_table() -> tuple[Floats, Floats]:
    """The squares of evenly spaced separations, and the logarithm of `entropy_left` at each."""
    squares = np.linspace(0, 15, 301) ** 2
    noise = np.linspace(-12, 12, 241)
    log_odds = squares[:, None] / 2 + np.sqrt(squares)[:, None] * noise
    weights = np.exp(-(noise**2) / 2)
    return squares, np.log(np.logaddexp(0, -log_odds) @ weights / weights.sum() / np.log(2))


@dataclass(frozen=True, eq=False)
class Copula:
    """R as a non-negative sum of kernels, which makes it a correlation matrix for any query.

    A query's **looks** are ``(patches, any)`` standardised features, and the **likeness** of two patches is
    exp(−the mean squared difference of their looks). Without looks, all patches are alike.
    """

    boxes: Ints
    terms: Floats
    """``(2, patches, patches)``: off its diagonal, R is the first plus the likeness times the second."""

    @classmethod
    def of(cls, boxes: Ints, weights: Floats) -> "Copula":
        """The `weights` are those of the four kernels of nearness, of likeness, and of likeness times overlap."""
        nearness = _nearness(boxes)
        by_likeness = weights[4] + weights[5] * nearness[0]
        return cls(boxes, np.array([np.tensordot(weights[:4], nearness, 1), by_likeness]))

    @classmethod
    def fit(cls, boxes: Ints, shares: Floats, looks: Floats | None = None) -> "Copula":
        """`shares` is ``(pairs, patches)`` cumulative probabilities of d. `looks` has those of each query."""
        from scipy.optimize import nnls
        from scipy.special import ndtri

        some = np.unique(np.linspace(0, len(boxes) - 1, _FITTED_PATCHES).astype(int))
        first, second = np.triu_indices(len(some), 1)
        nearness = _nearness(boxes[some])[:, first, second]
        kernels = np.concatenate([nearness, np.ones((1, len(first))), nearness[:1]])
        gram, moments = 1e-6 * np.eye(len(kernels)), np.zeros(len(kernels))
        for pair, normal in enumerate(ndtri(shares[:, some].clip(1e-3, 1 - 1e-3))):
            if looks is not None:
                kernels[4] = _likeness(looks[pair, some])
                kernels[5] = kernels[4] * nearness[0]
            gram += kernels @ kernels.T
            moments += kernels @ (normal[first] * normal[second])
        root = np.linalg.cholesky(gram)
        weights = nnls(root.T, np.linalg.solve(root, moments))[0]
        return cls.of(boxes, weights * min(1, _MOST_SHARED / max(weights.sum(), 1e-9)))

    def correlation(self, looks: Floats) -> Floats:
        from scipy.spatial.distance import squareform

        correlation: Floats = self.terms[0] + squareform(_likeness(looks)) * self.terms[1]
        np.fill_diagonal(correlation, 1)
        return correlation

    def information(
        self, separations: Floats, quantiles: Quantiles, rng: np.random.Generator, looks: Floats | None = None
    ) -> Information:
        """For the patches of one query."""
        from patchbench_plugins.identification._conditioning import CopulaInformation

        looks = np.zeros((len(separations), 1)) if looks is None else looks
        return CopulaInformation(self, separations, looks, quantiles, rng.integers(2**63))


def _nearness(boxes: Ints) -> Floats:
    """``(4, patches, patches)``: overlap, two decays with distance, and a constant."""
    corners, sides = boxes[:, :2], boxes[:, 2:]
    shared = np.minimum((corners + sides)[:, None], corners + sides) - np.maximum(corners[:, None], corners)
    area = sides.prod(axis=1)
    overlap = shared.clip(0).prod(axis=2) / np.sqrt(np.outer(area, area))
    middles = centres(boxes) / np.sqrt(area.mean())
    apart = np.linalg.norm(middles[:, None] - middles, axis=2)
    return np.array([overlap, np.exp(-apart), np.exp(-apart / 3), np.ones_like(apart)])


def _likeness(looks: Floats) -> Floats:
    """Of every two patches, in the order of `numpy.triu_indices`."""
    from scipy.spatial.distance import pdist

    return np.asarray(np.exp(pdist(looks, "sqeuclidean") / -looks.shape[1]))
