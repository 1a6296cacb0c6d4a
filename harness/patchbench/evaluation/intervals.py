"""Intervals for a mean over overlapping splits, and for any linear combination of such means.

An estimate is one vector: its value, its scaled jackknife deviations (`FOLDS` numbers), its scaled residual on each
split and, with several splits, its churn: how each fold's deviation changes from split to split. The vector of a
difference is the difference of the vectors, and its variance is

    testing  = |deviations|²
    training = weight · max(0, |residuals|² − max(explained · testing, |churn|²))

The first is the jackknife over units, in which a unit tested in five splits still counts once. The second is
the spread between splits that their test samples do not explain, inflated because the training sets overlap,
as by Nadeau and Bengio (2003). Test samples explain some spread even if each unit fares alike in every split, and
more if a unit that is right in one is wrong in the next. Satterthwaite's rule gives the degrees of freedom of the sum.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from patchbench.arrays import Bools, Floats, Ints
from patchbench.errors import UsageError
from patchbench.evaluation.jackknife import FOLDS
from patchbench.evaluation.student import quantile, tail

ALPHA = 0.05

_ROUNDING = 1e-7
"""Deviations are stored in single precision."""
_SAME_TRAINING = 0.95
"""Past this overlap the splits differ by their seeds, and tell nothing of other training sets."""


@dataclass(frozen=True)
class Interval:
    """A value with its 95% interval. The ends are infinite where the samples are too few to bound it."""

    value: float
    low: float
    high: float

    def __contains__(self, value: float) -> bool:
        return self.low <= value <= self.high

    def __format__(self, spec: str) -> str:
        spec = spec or ".3f"
        if not np.isfinite(self.high - self.low):
            return f"{self.value:{spec}} [no interval]"
        return f"{self.value:{spec}} [{self.low:{spec}}, {self.high:{spec}}]"

    def __str__(self) -> str:
        return format(self)


@dataclass(frozen=True, eq=False)
class Design:
    """How the splits of one target share their samples."""

    splits: int
    units: int
    """Tested in any split."""
    occupied: Bools
    """``(FOLDS,)``: which folds hold any of them."""
    explained: float
    weight: float
    fractions: bool = False
    """Whether the metric lies in [0, 1]."""
    unsigned: bool = False
    """Whether it is never negative, as a count or a loss."""

    @classmethod
    def of(cls, tested: Sequence[Ints], trained: Sequence[Ints]) -> "Design":
        """From the distinct units that each split tested, and the distinct samples that it trained on."""
        splits, units = len(tested), np.unique(np.concatenate(tested))
        test_overlap, train_overlap = _overlap(tested), _overlap(trained)
        # Test noise of variance v gives a mean the variance v·(overlap + (1 − overlap) / splits), and splits
        # the spread v·(1 − overlap). Training noise does likewise.
        explained = (1 - test_overlap) / (test_overlap + (1 - test_overlap) / splits)
        weight = 1 / splits + (0 if train_overlap > _SAME_TRAINING else train_overlap / (1 - train_overlap))
        return cls(splits, len(units), np.bincount(units % FOLDS, minlength=FOLDS) > 0, explained, weight)

    @property
    def folds(self) -> int:
        return int(np.count_nonzero(self.occupied))

    @property
    def unseen_error(self) -> float:
        """For a difference that no sample shows. Three units in n may still differ: about twice this."""
        return 1.5 / max(self.units, 1) if self.fractions else 0

    def vectors(self, values: Floats, deviations: Floats) -> Floats:
        """One for each row of `values` ``(..., splits)`` and `deviations` ``(..., splits, FOLDS)``."""
        mean, centres = values.mean(-1, keepdims=True), deviations.sum(-1, dtype=float) / max(self.folds, 1)
        scale = self.occupied * (np.sqrt(1 - 1 / self.folds) if self.folds > 1 else np.nan)
        moved = deviations.mean(-2, dtype=float) - centres.mean(-1, keepdims=True)
        parts = [mean, moved * scale, (values - mean) / np.sqrt(max(self.splits - 1, 1))]
        if self.splits > 1:
            contrasts = _contrasts(self.splits)
            parts.append((np.einsum("...sf,sf->...f", deviations, contrasts) - centres @ contrasts) * scale)
        return np.concatenate(parts, -1)

    def parts(self, vectors: Floats) -> tuple[Floats, Floats, Floats]:
        """The deviations, the residuals and the churn."""
        end = 1 + FOLDS + self.splits
        return vectors[..., 1 : 1 + FOLDS], vectors[..., 1 + FOLDS : end], vectors[..., end:]

    def variances(self, vectors: Floats, peers: Floats | None = None) -> tuple[Floats, Floats]:
        """What the choice of test samples adds, and what training adds.

        Among many comparisons on a few splits, some will show little spread by luck. So one that was picked
        from `peers` has its spread raised towards theirs, as in Smyth's (2004) moderated t. None is lowered.
        """
        testing, spread, explained = self._squares(vectors)
        if peers is not None and (borrowed := _borrowed(peers)):
            known = peers[np.isfinite(peers).all(1)]
            _, all_spread, all_explained = (each.sum() for each in self._squares(known - known.mean(0)))
            usual = explained * all_spread / all_explained if all_explained else all_spread / len(known)
            spread = spread + np.maximum(0, usual - spread) * borrowed / (borrowed + self.splits - 1)
        return testing, self.weight * np.maximum(0, spread - explained)

    def errors(self, vectors: Floats, peers: Floats | None = None) -> tuple[Floats, Floats]:
        """The standard error, infinite where it is unknown, and its degrees of freedom."""
        testing, training = self.variances(vectors, peers)
        total = np.nan_to_num(testing + training, nan=np.inf)
        share = np.divide(training, total, out=np.zeros_like(total), where=(total > 0) & (total < np.inf))
        between = max(self.splits - 1, 1) + (0 if peers is None else _borrowed(peers))
        return np.sqrt(total), 1 / ((1 - share) ** 2 / max(self.folds - 1, 1) + share**2 / between)

    def half_widths(self, vectors: Floats) -> Floats:
        error, freedom = self.errors(vectors)
        return np.asarray(error * quantile(ALPHA, freedom))

    def scores(self, vectors: Floats) -> Floats:
        """``(..., 3)``: value, low and high."""
        value, half = vectors[..., 0], self.half_widths(vectors)
        if self.fractions:
            return self._wilson(value, half)
        return self.cut(np.stack([value, value - half, value + half], -1))

    def cut(self, scores: Floats) -> Floats:
        """``(..., 3)`` with the ends held to what the metric can be."""
        return scores.clip(0, 1) if self.fractions else self._floored(scores)

    def _floored(self, scores: Floats) -> Floats:
        """A value that was extrapolated below 0 keeps its ends."""
        return np.where(self.unsigned & np.isfinite(scores) & (scores[..., :1] >= 0), scores.clip(0), scores)

    def differences(self, gaps: Floats) -> Floats:
        """As `scores`, for one vector less another. Those of fractions stay within [−1, 1], if they have ends."""
        value, (error, freedom) = gaps[..., 0], self._gap_errors(gaps)
        half = error * quantile(ALPHA, freedom)
        ends = np.stack([value, value - half, value + half], -1)
        return np.where(np.isfinite(ends) & self.fractions, ends.clip(-1, 1), ends)

    def t_values(self, gaps: Floats, peers: Floats | None = None) -> tuple[Floats, Floats]:
        """Each difference in standard errors, and its degrees of freedom."""
        error, freedom = self._gap_errors(gaps, peers)
        return gaps[..., 0] / np.maximum(error, 1e-9), freedom

    def p_values(self, gaps: Floats, peers: Floats | None = None) -> Floats:
        """Two-sided, for a true difference of 0. None is below the chance that every fold agrees by luck."""
        return np.asarray(tail(*self.t_values(gaps, peers)).clip(2.0 ** (1 - max(self.folds, 1)), 1))

    def _squares(self, vectors: Floats) -> tuple[Floats, Floats, Floats]:
        """The test variance, the spread between splits, and how much of that the test samples explain."""
        testing, spread, churn = (np.vecdot(each, each) for each in self.parts(vectors))
        return testing, spread, np.maximum(self.explained * testing, churn)

    def _gap_errors(self, gaps: Floats, peers: Floats | None = None) -> tuple[Floats, Floats]:
        error, freedom = self.errors(gaps, peers)
        return np.where(error < _ROUNDING, np.maximum(error, self.unseen_error), error), freedom

    def _wilson(self, value: Floats, half: Floats) -> Floats:
        """Wilson's interval, for the number of samples that the half-width implies.

        It stays within [0, 1], leans away from the nearer end, and gives a perfect score a width too.
        """
        value, half = np.clip(value, 0, 1), np.minimum(half, 1e6)
        spread = value * (1 - value)
        # This is z² / n. At 0 or 1 the scores show no variation, and the units are taken as n.
        step = np.where(spread > 1e-12, half**2 / np.maximum(spread, 1e-12), 1.96**2 / max(self.units, 1))
        # Doubt beyond that of half the units is doubt about training, which does not lean. Read as a tiny n,
        # it would stretch an error rate of 1% up to 30%.
        step = np.minimum(step, 2 * 1.96**2 / max(self.units, 1))
        rest = np.sqrt(np.maximum(half**2 - step * spread, 0))
        centre, reach = value + step / 2, np.sqrt(step * spread + step**2 / 4)
        low = value - np.hypot(value - (centre - reach) / (1 + step), rest)
        high = value + np.hypot((centre + reach) / (1 + step) - value, rest)
        correction = 0.5 / max(self.units, 1)  # For continuity: half a unit more, wrong or right.
        low, high = low * (1 - correction), high + (1 - high) * correction
        return np.stack([value, np.clip(low, 0, value), np.clip(high, value, 1)], -1)

    def ratio(self, numerator: Floats, denominator: Floats) -> Interval:
        """Fieller's interval: every r for which numerator − r · denominator cannot be told from 0."""
        from scipy.optimize import brentq

        value = float(numerator[0] / denominator[0]) if denominator[0] else float("nan")
        if abs(denominator[0]) <= self.half_widths(denominator) or not np.isfinite(
            self.half_widths(numerator)
        ):
            return Interval(value, -np.inf, np.inf)

        def excess(distance: float, side: int) -> float:
            vector = numerator - (value + side * distance) * denominator
            return distance * abs(float(denominator[0])) - float(self.half_widths(vector))

        def end(side: int) -> float:
            far = 1e-3
            while excess(far, side) < 0:
                far *= 2
            return value + side * float(brentq(excess, 0, far, args=(side,)))

        return Interval(*self._floored(np.array([value, end(-1), end(1)])).tolist())


def paired_interval(
    first: Sequence[float] | Floats, second: Sequence[float] | Floats | None = None, *, overlap: float = 0
) -> Interval:
    """Student's interval for the mean of `first`, or of `first` − `second`.

    The values are taken as independent. For one from each of several splits, `overlap` is the share of its
    samples that a split has in common with another, and widens the interval as by Nadeau and Bengio (2003).
    """
    values = np.asarray(first, float)
    other = np.zeros_like(values) if second is None else np.asarray(second, float)
    if values.ndim != 1 or values.shape != other.shape or not values.size:
        raise UsageError(
            f"Paired values need two lists of one length, but got {values.shape} and {other.shape}."
        )
    if not np.isfinite([values, other]).all():
        raise UsageError("Paired values must be finite, but some are NaN or infinite.")
    if not 0 <= overlap < 1:
        raise UsageError(f"The overlap must be at least 0 and below 1, but is {overlap}.")
    values = values - other
    mean, count, half = float(values.mean()), len(values), np.inf
    if count > 1:
        variance = values.var(ddof=1) * (1 / count + overlap / (1 - overlap))
        half = float(quantile(ALPHA, count - 1) * np.sqrt(variance))
    return Interval(mean, mean - half, mean + half)


def _contrasts(splits: int) -> Floats:
    """``(splits, FOLDS)``: for each fold, a cosine over the splits, which sums to 0.

    One number for a fold then shows how much its deviations vary, where all of them would take a page too much room.
    Only half of that is credited, since a jackknife over queries and gallery counts a pair's noise twice.
    """
    waves = 1 + np.arange(FOLDS) % (splits - 1)
    return np.asarray(np.cos(np.pi * np.outer(np.arange(splits) + 0.5, waves) / splits) / np.sqrt(splits))


def _borrowed(peers: Floats) -> int:
    """The degrees of freedom that peers lend: few, since combinations differ in how steadily they train."""
    return int(np.clip(np.isfinite(peers).all(1).sum() - 2, 0, 4))


def _overlap(sets: Sequence[Ints]) -> float:
    """The mean share of one set's members that another set has too."""
    counts = np.unique(np.concatenate(sets), return_counts=True)[1]
    if len(sets) < 2 or not len(counts):
        return 1.0
    return float((counts * (counts - 1)).sum() / (counts.sum() * (len(sets) - 1)))
