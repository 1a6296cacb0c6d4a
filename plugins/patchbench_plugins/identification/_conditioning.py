"""A selector's questions about one query, answered under a copula.

A greedy selector asks about one more patch each time, which is one more row of a Cholesky factor of R. Only those
rows of R are ever computed, so ordering k of n patches takes O(k²n).
"""

import math
from collections.abc import Sequence

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.matching import compiled
from patchbench_plugins.identification.copula import Copula, Quantiles, entropy_left, entropy_table

_DRAWS = 250
_LEAST_VARIANCE = 1e-9
_SQUARES, _LOG_LEFT = entropy_table()
_SLOPES = np.append(np.diff(_LOG_LEFT) / np.diff(_SQUARES), 0)
_STEP = math.sqrt(_SQUARES[1])


class CopulaInformation:
    """`patchbench.contracts.Information` for the patches of one query."""

    def __init__(
        self, copula: Copula, separations: Floats, looks: Floats, quantiles: Quantiles, seed: np.integer
    ) -> None:
        self.boxes = copula.boxes
        self._copula, self._quantiles, self._seed = copula, quantiles, seed
        self._looks = np.array(looks.T, float, order="C")
        self._prior = np.array([separations, np.ones(len(separations))])
        self._left = np.empty_like(self._prior)
        self._factor = np.empty((len(separations), len(separations)))
        self._conditions: list[int] = []
        self._known = 0.0
        self._alone = self._gains = 1 - entropy_left(separations**2)

    def alone(self) -> Floats:
        return self._alone

    def given(self, other: int) -> Floats:
        return self.given_set([other])

    def given_set(self, others: Sequence[int]) -> Floats:
        conditions = self._conditions
        if list(others[: len(conditions)]) != conditions:
            conditions.clear()
            self._known, self._gains = 0.0, self._alone
        for other in others[len(conditions) :]:
            if not 0 <= other < len(self.boxes) or len(conditions) == len(self.boxes):
                raise IndexError(f"{others} are not different patches from 0 to {len(self.boxes) - 1}.")
            before, self._gains = self._left if conditions else self._prior, np.empty(len(self.boxes))
            self._known = _condition(
                self._copula.terms,
                self._looks,
                self._factor,
                len(conditions),
                int(other),
                self._known,
                before,
                self._left,
                self._gains,
            )
            conditions.append(other)
        return self._gains

    def rows(self) -> tuple[Floats, Ints]:
        from scipy.special import ndtr

        noise = np.random.default_rng(self._seed).standard_normal((2, _DRAWS, len(self.boxes)))
        shares = ndtr(noise @ np.linalg.cholesky(self._copula.correlation(self._looks.T)).T)
        return np.concatenate([self._quantiles(c, shares[c]) for c in (0, 1)]), np.repeat([0, 1], _DRAWS)


@compiled(_nrt=False, no_cfunc_wrapper=True)
def _condition(
    terms: Floats,
    looks: Floats,
    factor: Floats,
    done: int,
    other: int,
    known: float,
    before: Floats,
    after: Floats,
    gains: Floats,
) -> float:
    """Add `other` to a set of `done` patches whose squared separation is `known`, and return the new one.

    `before` has each patch's separation and variance left by the set. This fills `after` with those that the
    larger set leaves, row `done` of `factor`, and `gains` with the bits that each patch would add.
    """
    features, patches = looks.shape
    row = factor[done]
    for k in range(patches):
        row[k] = 0
    for feature in range(features):
        own = looks[feature, other]
        for k in range(patches):
            row[k] -= (looks[feature, k] - own) * (looks[feature, k] - own)
    for k in range(patches):
        row[k] = terms[0, other, k] + math.exp(row[k] / features) * terms[1, other, k]
    row[other] = 1
    for earlier in range(done):
        own = factor[earlier, other]
        for k in range(patches):
            row[k] -= own * factor[earlier, k]
    deviation = math.sqrt(max(before[1, other], _LEAST_VARIANCE))
    step = before[0, other] / deviation
    known += step * step
    entropy = _entropy_left(known)
    for k in range(patches):
        row[k] /= deviation
        after[0, k] = excess = before[0, k] - step * row[k]
        after[1, k] = variance = before[1, k] - row[k] * row[k]
        gains[k] = 0
        if excess > 0:
            gains[k] = entropy - _entropy_left(known + excess * excess / max(variance, _LEAST_VARIANCE))
    return float(known)


@compiled(_nrt=False, no_cfunc_wrapper=True, no_cpython_wrapper=True)
def _entropy_left(square: float) -> float:
    """`entropy_left` of one value, whose place in the table needs no search."""
    place = int(math.sqrt(square) / _STEP) if square < _SQUARES[-1] else -1
    return math.exp(_LOG_LEFT[place] + _SLOPES[place] * (square - _SQUARES[place]))
