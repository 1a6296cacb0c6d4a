"""Our estimate of the conditional information that §5 of Ferencz et al. asserts without an algorithm.

Each patch keeps the marginals that the model predicts, and a Gaussian copula joins them. Its correlation is
regressed on how near and how alike two patches are. For a closed form, a patch stands in as the pair of unit
Gaussians that carries the same bits; their distance is its **separation** s. A set then has the separation
√(sᵀR⁻¹s), and a candidate adds e²/v to its square, where e and v are its separation and variance left after
regression on the set. A candidate with e < 0 would help only by cancelling the noise of others, which a sum of
votes cannot do, so it counts as adding nothing.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from patchbench.arrays import Floats, Ints

_MOST_SHARED = 0.98
"""Some of each patch's variance is always its own, which keeps R invertible."""
_DRAWS = 250
_FITTED_PATCHES = 128
"""The most whose pairs enter the fit, which keeps its cost the same on a dense grid."""


def mutual_information(mismatch: Floats, match: Floats) -> Floats:
    """I(C; d) in bits at equal priors (footnote 11), from probabilities along the last axis."""
    mismatch, match = (np.maximum(each, 1e-300) for each in (mismatch, match))
    mismatch, match = (each / each.sum(axis=-1, keepdims=True) for each in (mismatch, match))
    mixture = (mismatch + match) / 2
    return np.asarray(sum((each * np.log2(each / mixture)).sum(axis=-1) for each in (mismatch, match)) / 2)


def separation_of(bits: Floats) -> Floats:
    squares, log_left = _table()
    return np.asarray(np.sqrt(np.interp(-np.log(np.maximum(1 - bits, 1e-9)), -log_left, squares)))


def entropy_left(squared_separation: Floats | float) -> Floats:
    """H(C | x) in bits, where x is a unit Gaussian whose mean moves by the separation with the class."""
    return np.asarray(np.exp(np.interp(squared_separation, *_table())))


@cache
def _table() -> tuple[Floats, Floats]:
    squares = np.linspace(0, 15, 301) ** 2
    noise = np.linspace(-12, 12, 241)
    log_odds = squares[:, None] / 2 + np.sqrt(squares)[:, None] * noise
    weights = np.exp(-(noise**2) / 2)
    return squares, np.log(np.logaddexp(0, -log_odds) @ weights / weights.sum() / np.log(2))


@dataclass(frozen=True, eq=False)
class Copula:
    """R as a non-negative sum of kernels, which makes it a correlation matrix for any query."""

    weights: Floats
    nearness: Floats
    """``(kernels, patches, patches)``: those that are the same for every query."""

    @classmethod
    def fit(cls, boxes: Ints, samples: Sequence[tuple[Floats, Floats]]) -> "Copula":
        """Each sample is a pair's ``(patches,)`` cumulative probabilities of d, and its query's `looks`."""
        from scipy.optimize import nnls
        from scipy.special import ndtri

        boxes = np.asarray(boxes)
        nearness = _nearness(boxes)
        some = np.unique(np.linspace(0, len(boxes) - 1, _FITTED_PATCHES).astype(int))
        near, upper = nearness[:, some[:, None], some], np.triu_indices(len(some), 1)
        count = len(nearness) + 2
        gram, moments = 1e-6 * np.eye(count), np.zeros(count)
        for shares, looks in samples:
            normal = ndtri(shares[some].clip(1e-3, 1 - 1e-3))
            kernels = _kernels(near, looks[some])[:, *upper]
            gram += kernels @ kernels.T
            moments += kernels @ np.outer(normal, normal)[upper]
        root = np.linalg.cholesky(gram)
        weights = nnls(root.T, np.linalg.solve(root, moments))[0]
        return cls(weights * min(1, _MOST_SHARED / max(weights.sum(), 1e-9)), nearness)

    def correlation(self, looks: Floats) -> Floats:
        """`looks` is ``(patches, any)``: standardised features by which patches are alike."""
        *fixed, alone, overlapping = self.weights
        correlation = np.tensordot(fixed, self.nearness, 1)
        correlation += _likeness(looks) * (alone + overlapping * self.nearness[0])
        np.fill_diagonal(correlation, 1)
        return correlation


def _nearness(boxes: Ints) -> Floats:
    corners, sides = boxes[:, :2], boxes[:, 2:]
    shared = np.minimum((corners + sides)[:, None], corners + sides) - np.maximum(corners[:, None], corners)
    area = sides.prod(axis=1)
    overlap = shared.clip(0).prod(axis=2) / np.sqrt(np.outer(area, area))
    centres = (corners + sides / 2) / np.sqrt(area.mean())
    apart = np.linalg.norm(centres[:, None] - centres, axis=2)
    return np.array([overlap, np.exp(-apart), np.exp(-apart / 3), np.ones_like(apart)])


def _likeness(looks: Floats) -> Floats:
    lengths = (looks**2).sum(axis=1)
    return np.asarray(np.exp((2 * looks @ looks.T - lengths - lengths[:, None]) / looks.shape[1]))


def _kernels(nearness: Floats, looks: Floats) -> Floats:
    alike = _likeness(looks)
    return np.concatenate([nearness, [alike, alike * nearness[0]]])


class CopulaInformation:
    """`patchbench.contracts.Information` for the patches of one query.

    ``quantiles(label, shares)`` turns ``(samples, patches)`` cumulative probabilities into responses.
    """

    def __init__(
        self,
        boxes: Ints,
        separations: Floats,
        correlation: Floats,
        quantiles: Callable[[int, Floats], Floats],
        rng: np.random.Generator,
    ) -> None:
        self.boxes = boxes
        self._separations, self._correlation, self._quantiles = separations, correlation, quantiles
        self._seed = rng.integers(2**63)
        self._factor = np.empty_like(correlation)
        self._restart()

    def alone(self) -> Floats:
        return 1 - entropy_left(self._separations**2)

    def given(self, other: int) -> Floats:
        rho, known = self._correlation[other], self._separations[other]
        return _gains(known**2, self._separations - rho * known, 1 - rho**2)

    def given_set(self, others: Sequence[int]) -> Floats:
        # A greedy selector asks about one more patch each time, which is one more row of a Cholesky factor.
        if list(others[: len(self._conditions)]) != self._conditions:
            self._restart()
        for other in others[len(self._conditions) :]:
            done = self._factor[: len(self._conditions)]
            deviation = np.sqrt(max(self._variance[other], 1e-9))
            row = self._factor[len(done)] = (self._correlation[other] - done[:, other] @ done) / deviation
            step = self._excess[other] / deviation
            self._known += step**2
            self._excess -= step * row
            self._variance -= row**2
            self._conditions.append(other)
        return _gains(self._known, self._excess, self._variance)

    def rows(self) -> tuple[Floats, Ints]:
        from scipy.special import ndtr

        noise = np.random.default_rng(self._seed).standard_normal((2, _DRAWS, len(self.boxes)))
        shares = ndtr(noise @ np.linalg.cholesky(self._correlation).T)
        return np.concatenate([self._quantiles(c, shares[c]) for c in (0, 1)]), np.repeat([0, 1], _DRAWS)

    def _restart(self) -> None:
        self._conditions: list[int] = []
        self._known, self._excess, self._variance = 0.0, self._separations.copy(), np.ones(len(self.boxes))


def _gains(known: float, excess: Floats, variance: Floats) -> Floats:
    added = np.maximum(excess, 0) ** 2 / np.maximum(variance, 1e-9)
    return entropy_left(known) - entropy_left(known + added)
