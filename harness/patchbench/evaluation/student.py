"""Student's t for any degrees of freedom ν ≥ 1. Importing SciPy's takes longer than all the statistics of a run.

The two-sided tail is an incomplete beta function. With L = log(1 + t²/ν) it is

    p = exp(−νL/2) · J(L) / J(0),    J(L) = ∫ exp(−y) / √(1 − exp(−L − 2y/ν)) dy  over y > 0,

and in log y the integrand is so smooth that the trapezoid rule gives seven digits.
"""

from functools import lru_cache

import numpy as np

from patchbench.arrays import Floats

_STEP = 0.5
_Y = np.exp(np.arange(-36, 3.5, _STEP))
_RECIPROCALS = np.linspace(1e-9, 1, 513)


def tail(t: Floats, freedom: Floats) -> Floats:
    """P(|T| > |t|)."""
    level = np.log1p(np.square(t) / freedom)
    return np.asarray(
        np.exp(-freedom * level / 2) * _integral(level, freedom) / _integral(0 * level, freedom)
    )


def quantile(alpha: float, freedom: Floats | float) -> Floats:
    """The t whose `tail` is `alpha`, which is at most 0.05."""
    return np.asarray(np.exp(np.interp(1 / freedom, _RECIPROCALS, log_quantiles(alpha))))


@lru_cache(maxsize=16)
def log_quantiles(alpha: float) -> Floats:
    """For 1/ν in even steps from 0 to 1, along which they are nearly straight. By Newton's method on L."""
    freedom = 1 / _RECIPROCALS
    level, target = -2 * np.log(alpha) / freedom, alpha * _integral(0 * freedom, freedom)
    for _ in range(3):
        integral = _integral(level, freedom)
        level += (2 / freedom * np.log(integral / target) - level) * integral * np.sqrt(-np.expm1(-level))
    return np.asarray(np.log(freedom * np.expm1(level)) / 2)


def _integral(level: Floats, freedom: Floats) -> Floats:
    exponents = np.asarray(level)[..., None] + 2 * _Y / np.asarray(freedom)[..., None]
    return np.asarray(1 / np.sqrt(-np.expm1(-exponents)) @ (_STEP * _Y * np.exp(-_Y)))
