"""Normal distributions of mean 0 whose variance depends on hyper-features (§4.1 of Ferencz et al.)."""

import numpy as np

from patchbench.arrays import Floats

_LEAST = 1 / 3
"""In px². Offsets come in whole cells of the encoding, and equal ones would otherwise have an infinite density."""
_LOG_RANGE = (-10.0, 14.0)
_RIDGE = 1.0


def variance(link: Floats) -> Floats:
    return np.asarray(np.exp(link.clip(*_LOG_RANGE)) + _LEAST)


def log_density(residuals: Floats, variances: Floats) -> Floats:
    return np.asarray(-(residuals**2 / variances + np.log(2 * np.pi * variances)) / 2)


def fit_variance(terms: Floats, residuals: Floats, known: Floats) -> Floats:
    """The weights of maximum likelihood, if `residuals` have the variance ``variance(terms @ weights) + known``.

    The first term is the constant.
    """
    from scipy.optimize import minimize

    ridge = np.r_[0, np.full(terms.shape[1] - 1, _RIDGE / len(terms))]
    squares = residuals**2

    def loss(weights: Floats) -> tuple[float, Floats]:
        own = variance(terms @ weights)
        total = own + known
        by_link = (squares / total - 1) * (own - _LEAST) / total / 2
        penalty = ridge @ weights**2 / 2
        return penalty - log_density(residuals, total).mean(), ridge * weights - by_link @ terms / len(terms)

    start = np.zeros(terms.shape[1])
    start[0] = np.log(squares.mean() + _LEAST)
    return np.asarray(minimize(loss, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-6}).x)
