"""Choosing the best of many estimates without being fooled by the choice. Higher values are better."""

from functools import cache

import numpy as np

from patchbench.arrays import Bools, Floats
from patchbench.evaluation.intervals import ALPHA, Design, Interval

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
    contenders = vectors[distinct]
    leaders = contenders[np.argsort(-contenders[:, 0], kind="stable")[: _LEADERS if design.splits > 1 else 1]]
    t, freedom = design.t_values(leaders[:, None] - vectors, contenders)
    # This rises with −log p, and picks the leader that is most clearly ahead without working out every p.
    clearest = ((freedom - 0.5) * np.log1p(np.maximum(t, 0) ** 2 / freedom)).argmax(0)
    gaps = leaders[clearest] - vectors
    p_values = np.where(gaps[:, 0] > 0, design.p_values(gaps, contenders), 1)
    tied = np.ones(len(vectors), bool)
    while True:
        remaining = tied & (p_values >= ALPHA / pairs(int((tied & distinct).sum())))
        if remaining.sum() == tied.sum():
            return tied
        tied = remaining


def pairs(count: int) -> int:
    return max(1, count * (count - 1) // 2)


def quotable(design: Design, vectors: Floats, tied: Bools, sign: int) -> Interval:
    """The best of `vectors` less its `optimism`. `sign` is -1 where lower is better.

    The correction is an estimate too, so its own size is added to the interval, in quadrature.
    """
    vector, excess = vectors[(sign * vectors[:, 0]).argmax()].copy(), optimism(design, sign * vectors, tied)
    vector[0] -= sign * excess
    value, low, high = design.scores(vector)
    ends = np.array([value, value - np.hypot(value - low, excess), value + np.hypot(high - value, excess)])
    return Interval(*design.cut(ends).tolist())


def optimism(design: Design, vectors: Floats, tied: Bools) -> float:
    """How much of the highest value among `vectors` it owes to having been chosen.

    Each resample chooses on three quarters of the folds and splits, and scores its choice on the rest. A
    vector's deviations and residuals give its value on any such part without measuring again. The best
    is never put below the mean of those `tied` with it, which a pick at random would score.
    """
    known = np.isfinite(vectors).all(1)
    vectors, tied = vectors[known], tied[known]
    if len(vectors) < 2 or not tied.any():
        return 0.0
    gaps = vectors - vectors[vectors[:, 0].argmax()]
    deviations, residuals, _ = design.parts(gaps)
    # Folds carry the test noise already, so the splits are scaled to carry the training noise alone.
    centred = vectors - vectors.mean(0)
    training, spread = design.variances(centred)[1].sum(), np.square(design.parts(centred)[1]).sum()
    scale = np.sqrt(training / spread) if spread else 0
    terms = np.hstack([gaps[:, :1], deviations[:, design.occupied], scale * residuals])
    choosing, scoring = (
        np.hstack([np.ones((_RESAMPLES, 1)), by_fold, by_split])
        for by_fold, by_split in zip(_parts(design.folds, 0), _parts(design.splits, 1), strict=True)
    )
    loss = -np.vecdot(scoring, terms[(choosing @ terms.T).argmax(1)]).mean()
    return float(np.clip(loss, 0, -gaps[tied, 0].mean()))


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
