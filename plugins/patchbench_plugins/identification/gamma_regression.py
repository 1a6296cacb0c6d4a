"""Gamma distributions whose mean and deviation depend on hyper-features (Eq. 7 and 8 of Ferencz et al.).

The paper floors linear functions, and a floor has no gradient. Here both pass through a log link.
"""

from dataclasses import dataclass

import numpy as np

from patchbench.arrays import Floats

_LEAST_DEVIATION = 0.005
_LOG_RANGE = (-8.0, 1.0)
_RIDGE = 1.0


@dataclass(frozen=True, eq=False)
class Gammas:
    """One gamma distribution to an element. `scale` is footnote 6's β."""

    shape: Floats
    scale: Floats

    @property
    def log_normaliser(self) -> Floats:
        from scipy.special import gammaln

        return np.asarray(gammaln(self.shape) + self.shape * np.log(self.scale))

    @property
    def mean(self) -> Floats:
        return self.shape * self.scale

    @property
    def deviation(self) -> Floats:
        return np.asarray(np.sqrt(self.shape) * self.scale)

    def log_density(self, d: Floats) -> Floats:
        return np.asarray((self.shape - 1) * np.log(d) - d / self.scale - self.log_normaliser)

    def cumulative(self, d: Floats) -> Floats:
        from scipy.special import gammainc

        return np.asarray(gammainc(self.shape, d / self.scale))

    def quantile(self, share: Floats) -> Floats:
        from scipy.special import gammaincinv

        return np.asarray(gammaincinv(self.shape, share) * self.scale)


@dataclass(frozen=True, eq=False)
class GammaRegression:
    weights: Floats
    """``(2, terms)``: the paper's α for the mean and for the deviation. The first term is the constant."""

    @classmethod
    def fit(cls, terms: Floats, count: Floats, mean: Floats, mean_log: Floats) -> "GammaRegression":
        """Maximum likelihood, starting from least squares as in footnote 9.

        Each row of `terms` has `count` distances, of which the likelihood needs only the mean and the mean log.
        """
        from scipy.optimize import minimize
        from scipy.special import digamma

        share = count / count.sum()
        ridge = np.r_[0, np.full(terms.shape[1] - 1, _RIDGE / count.sum())]
        # The terms are nearly collinear. In a basis that whitens them, the search takes a fifth of the steps.
        basis = np.linalg.inv(np.linalg.cholesky((terms.T * share) @ terms + np.diag(ridge)))

        def loss(flat: Floats) -> tuple[float, Floats]:
            weights = flat.reshape(2, -1) @ basis
            mu, sigma = _moments(weights, terms)
            shape = (mu / sigma) ** 2
            gammas = Gammas(shape, mu / shape)
            log_likelihood = (shape - 1) * mean_log - mean / gammas.scale - gammas.log_normaliser
            by_log_shape = shape * (mean_log - mean / mu + 1 - np.log(gammas.scale) - digamma(shape))
            by_links = [
                shape * (mean / mu - 1) + 2 * by_log_shape,
                -2 * by_log_shape * (1 - _LEAST_DEVIATION / sigma),
            ]
            gradient = (ridge * weights - (share * by_links) @ terms) @ basis.T
            return float((ridge * weights**2).sum() / 2 - share @ log_likelihood), gradient.ravel()

        guesses = np.log([mean, np.full_like(mean, (share @ mean) / 2)])
        start = (share * guesses) @ terms @ basis.T
        found = minimize(
            loss, start.ravel(), jac=True, method="L-BFGS-B", options={"ftol": 1e-14, "gtol": 1e-7}
        )
        return cls(found.x.reshape(2, -1) @ basis)

    def __call__(self, terms: Floats) -> Gammas:
        mu, sigma = _moments(self.weights, terms)
        return Gammas((mu / sigma) ** 2, sigma**2 / mu)


def _moments(weights: Floats, terms: Floats) -> tuple[Floats, Floats]:
    mu, sigma = np.exp(np.inner(weights, terms).clip(*_LOG_RANGE))
    return mu, sigma + _LEAST_DEVIATION
