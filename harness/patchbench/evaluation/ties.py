"""Expectations over every order of tied scores, so that no metric depends on the order of the samples."""

import numpy as np

from patchbench.arrays import Floats, Ints

_HARMONIC = np.concatenate([[0], np.cumsum(1 / np.arange(1, 257))])


def precision_sum(before: Ints, hits_before: Ints, tied: Ints, hits: Ints) -> Floats:
    """The expected sum of the precisions at the `hits` among `tied` samples that follow `before` others.

    Place i of the tie holds a hit with probability hits / tied. If it does, each earlier place of the tie
    holds one with probability (hits − 1) / (tied − 1). Summing over i leaves a difference of harmonic numbers.
    """
    sums: Floats = hits * (hits_before + 1) / (before + 1)
    several = (tied > 1) & (hits > 0)
    if several.any():
        before, hits_before, tied, hits = (each[several] for each in (before, hits_before, tied, hits))
        rate = (hits - 1) / (tied - 1)
        reciprocals = _harmonic(before + tied) - _harmonic(before)
        sums[several] = hits / tied * ((hits_before + 1 - rate * (before + 1)) * reciprocals + rate * tied)
    return sums


def hit_within(places: Ints, tied: Ints, hits: Ints) -> Floats:
    """The probability of a hit in the first `places` of `tied` samples, of which `hits` ≥ 1 are hits."""
    places, tied, hits = np.broadcast_arrays(places, tied, hits)
    probability = (places > tied - hits).astype(float)
    unsure = (places > 0) & (places <= tied - hits)
    if unsure.any():
        places, tied, hits = places[unsure], tied[unsure], hits[unsure]
        log_factorial = np.concatenate([[0], np.cumsum(np.log(np.arange(1, tied.max() + 1)))])
        misses = log_factorial[tied - hits] - log_factorial[tied - hits - places]
        probability[unsure] = -np.expm1(misses - log_factorial[tied] + log_factorial[tied - places])
    return probability


def _harmonic(n: Ints) -> Floats:
    """1 + 1/2 + … + 1/n. Past the table, Euler's series is exact to rounding."""
    large = np.maximum(n, 1.0)
    inverse_square = 1 / (large * large)
    series = np.log(large) + np.euler_gamma + 0.5 / large - inverse_square * (1 / 12 - inverse_square / 120)
    return np.where(n < len(_HARMONIC), _HARMONIC.take(n, mode="clip"), series)
