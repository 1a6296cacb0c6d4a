"""Choosing the best of many estimates without being fooled by the choice. Higher values are better."""

from functools import cache

import numpy as np

from patchbench.arrays import Bools, Floats
from patchbench.evaluation.intervals import ALPHA, Design, Interval
from patchbench.evaluation.jackknife import FOLDS

_LEADERS = 16
"""With several splits. One best that happens to swing between them would otherwise keep every contender tied."""
_RESAMPLES = 400
_HELD_OUT = 0.25


def tied_with_best(design: Design, vectors: Floats) -> Bools:
    """Which of `vectors` cannot be told from the one with the highest value.

    The best was picked after seeing the scores, so any pair of the contenders might have been the one
    tested, and Bonferroni's correction counts every pair. That also pays for testing against the runners-up: what
    is below one of them is not the best. As contenders drop out the correction eases, as in
    Holm's procedure. The chance of dropping any that is truly best is at most `ALPHA`. Estimates with the same
    vector, such as two budgets that came to the same features, are one contender.
    """
    distinct = np.zeros(len(vectors), bool)
    distinct[list({vector.tobytes(): index for index, vector in enumerate(vectors)}.values())] = True
    leaders = vectors[distinct][
        np.argsort(-vectors[distinct, 0], kind="stable")[: _LEADERS if design.splits > 1 else 1]
    ]
    gaps = leaders[:, None] - vectors
    p_values = np.where(gaps[..., 0] > 0, design.p_values(gaps, vectors[distinct]), 1).min(0)
    tied = np.ones(len(vectors), bool)
    while True:
        remaining = tied & (p_values >= ALPHA / pairs(int((tied & distinct).sum())))
        if remaining.sum() == tied.sum():
            return tied
        tied = remaining


def pairs(count: int) -> int:
    return max(1, count * (count - 1) // 2)


def quotable(design: Design, vectors: Floats, sign: int, fractions: bool) -> Interval:
    """The best of `vectors` less its `optimism`. `sign` is -1 where lower is better.

    The correction is an estimate too, so its own size is added to the interval, in quadrature.
    """
    vector, excess = vectors[(sign * vectors[:, 0]).argmax()].copy(), optimism(design, sign * vectors)
    vector[0] -= sign * excess
    value, low, high = design.fraction_intervals(vector) if fractions else design.intervals(vector)
    ends = np.array([value, value - np.hypot(value - low, excess), value + np.hypot(high - value, excess)])
    return Interval(*(ends.clip(0, 1) if fractions else ends).tolist())


def optimism(design: Design, vectors: Floats) -> float:
    """How much of the highest value among `vectors` it owes to having been chosen.

    Each resample chooses on three quarters of the folds and splits, and scores its choice on the rest. A
    vector's deviations and residuals give its value on any such part without measuring again. The best
    is never put below the mean of those tied with it, which a pick at random would score.
    """
    vectors = vectors[np.isfinite(vectors).all(1)]
    if len(vectors) < 2:
        return 0.0
    gaps = vectors - vectors[vectors[:, 0].argmax()]
    deviations, residuals = gaps[:, 1 : FOLDS + 1][:, design.occupied], gaps[:, FOLDS + 1 :]
    # Folds carry the test noise already, so the splits are scaled to carry the training noise alone.
    centred = vectors - vectors.mean(0)
    training, spread = design.variances(centred)[1].sum(), np.square(centred[:, FOLDS + 1 :]).sum()
    scale = np.sqrt(training / spread) if spread else 0
    choosing, scoring = (
        gaps[:, 0] + by_fold @ deviations.T + scale * by_split @ residuals.T
        for by_fold, by_split in zip(_parts(design.folds, 0), _parts(design.splits, 1), strict=True)
    )
    loss = -scoring[np.arange(_RESAMPLES), choosing.argmax(1)].mean()
    return float(np.clip(loss, 0, -gaps[tied_with_best(design, vectors), 0].mean()))


@cache
def _parts(count: int, seed: int) -> tuple[Floats, Floats]:
    """``(resamples, count)`` twice: weights on centred terms that give the kept part, and the held-out part."""
    if count < 2:
        return np.zeros((_RESAMPLES, count)), np.zeros((_RESAMPLES, count))
    held = max(1, round(count * _HELD_OUT))
    # Every turn of each random order is used, so that all terms are held out about equally often.
    orders = np.random.default_rng(seed).random((-(-_RESAMPLES // count), count)).argsort(1)
    out = ((orders[:, None] + np.arange(count)[:, None]) % count < held).reshape(-1, count)[:_RESAMPLES]
    scale = np.sqrt(count * (count - 1))
    return ~out * scale / (count - held), out * scale / held
