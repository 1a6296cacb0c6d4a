"""The estimates of information against Monte Carlo."""

import numpy as np
import pytest
from scipy import special, stats

from patchbench_plugins.grid import grid_boxes
from patchbench_plugins.identification.copula import Copula, entropy_left, separation_of
from patchbench_plugins.identification.gamma import bits
from patchbench_plugins.identification.gamma_regression import Gammas

DRAWS = 100_000
WEIGHTS = 0.3, 0, 0.1, 0.1, 0.1, 0.2
MISMATCH = Gammas(np.array([9.0, 12, 7, 10]), np.array([0.055, 0.04, 0.07, 0.05]))
MATCH = Gammas(np.array([4.0, 6, 4, 6]), np.array([0.07, 0.05, 0.08, 0.055]))
CORRELATION = np.array([[1, 0.6, 0.2, 0.1], [0.6, 1, 0.3, 0.1], [0.2, 0.3, 1, 0.2], [0.1, 0.1, 0.2, 1]])


def sampled_bits(draws, log_ratio):
    return 1 - np.mean(
        [np.logaddexp(0, (1 - 2 * c) * log_ratio(x)).mean() for c, x in enumerate(draws)]
    ) / np.log(2)


def information(separations):
    def quantiles(label, shares):
        return (MISMATCH, MATCH)[label].quantile(shares)

    copula = Copula(np.zeros((4, 4), int), np.array([CORRELATION, np.zeros((4, 4))]))
    return copula.information(separations, quantiles, np.random.default_rng(0))


@pytest.mark.parametrize(
    "parameters", [(9, 0.055, 4, 0.07), (30, 0.02, 2, 0.03), (5, 0.1, 5, 0.1), (60, 0.01, 1.5, 0.2)]
)
def test_a_patchs_information_agrees_with_monte_carlo(parameters):
    mismatch, match = (stats.gamma(shape, scale=scale) for shape, scale in np.reshape(parameters, (2, 2)))
    draws = [each.rvs(DRAWS, random_state=0) for each in (mismatch, match)]
    found = bits(*(Gammas(*each) for each in np.reshape(parameters, (2, 2, 1))))
    assert found[0] == pytest.approx(
        sampled_bits(draws, lambda d: match.logpdf(d) - mismatch.logpdf(d)), abs=0.007
    )


def test_conditional_information_is_exact_for_normal_marginals():
    separations, noise = np.array([1.5, 1.3, 1.0, 0.9]), np.random.default_rng(0).normal(size=(2, DRAWS, 4))
    draws = noise @ np.linalg.cholesky(CORRELATION).T + [[0 * separations], [separations]]

    def joint(some):
        direction = np.linalg.solve(CORRELATION[np.ix_(some, some)], separations[some])
        return sampled_bits(draws[..., some], lambda x: (x - separations[some] / 2) @ direction)

    found = information(separations)
    assert found.alone()[2] == pytest.approx(joint([2]), abs=0.004)
    assert found.given(0)[1] == pytest.approx(joint([0, 1]) - joint([0]), abs=0.004)
    assert found.given_set([0, 2])[3] == pytest.approx(joint([0, 2, 3]) - joint([0, 2]), abs=0.004)
    assert found.given_set([3])[1] == pytest.approx(joint([3, 1]) - joint([3]), abs=0.004)


def test_conditional_information_is_close_for_gamma_marginals():
    normal = np.random.default_rng(0).normal(size=(20_000, 4)) @ np.linalg.cholesky(CORRELATION).T
    draws = [each.quantile(special.ndtr(normal)) for each in (MISMATCH, MATCH)]

    def joint(some):
        def log_density(gammas, d):
            z = special.ndtri(gammas.cumulative(d).clip(1e-12, 1 - 1e-12))[:, some]
            copula = stats.multivariate_normal(cov=CORRELATION[np.ix_(some, some)]).logpdf(z)
            return copula + (gammas.log_density(d)[:, some] - stats.norm.logpdf(z)).sum(axis=1)

        return sampled_bits(draws, lambda d: log_density(MATCH, d) - log_density(MISMATCH, d))

    found = information(separation_of(bits(MISMATCH, MATCH)))
    for known, candidate in [([0], 1), ([0], 3), ([0, 3], 2)]:
        assert found.given_set(known)[candidate] == pytest.approx(
            joint([*known, candidate]) - joint(known), abs=0.02
        )


def test_sample_rows_follow_the_marginals_and_the_copula():
    rows, labels = information(np.ones(4)).rows()
    assert rows[labels == 1].mean(axis=0) == pytest.approx(MATCH.mean, abs=0.03)
    assert stats.spearmanr(rows[labels == 0]).statistic == pytest.approx(CORRELATION, abs=0.15)


def test_the_copula_recovers_a_known_correlation():
    rng, boxes = np.random.default_rng(0), grid_boxes((40, 40), 16, 16, 8)
    truth, looks = Copula.of(boxes, np.array(WEIGHTS)), rng.normal(size=(1500, len(boxes), 2))
    normal = [np.linalg.cholesky(truth.correlation(each)) @ rng.normal(size=len(boxes)) for each in looks]
    found = Copula.fit(boxes, special.ndtr(normal), looks)
    assert found.correlation(looks[0]) == pytest.approx(truth.correlation(looks[0]), abs=0.04)


@pytest.mark.parametrize("scale", [0.3, 2, 12])
def test_conditioning_row_by_row_agrees_with_solving_for_the_whole_set(scale):
    rng, boxes = np.random.default_rng(0), grid_boxes((40, 40), 16, 16, 8)
    copula, looks, s = Copula.of(boxes, np.array(WEIGHTS)), rng.normal(size=(16, 3)), scale * rng.random(16)
    found, r = copula.information(s, None, rng, looks), copula.correlation(looks)
    for known in ([3], [3, 7], [3, 7, 0, 15], [7, 3], [], [12]):
        regression = np.linalg.solve(r[np.ix_(known, known)], r[known])
        square, rest = (
            s[known] @ np.linalg.solve(r[np.ix_(known, known)], s[known]),
            np.delete(range(16), known),
        )
        excess, variance = (s - s[known] @ regression)[rest], (1 - (r[known] * regression).sum(axis=0))[rest]
        expected = entropy_left(square) - entropy_left(square + excess.clip(0) ** 2 / variance)
        assert found.given_set(known)[rest] == pytest.approx(expected, abs=1e-12)
    with pytest.raises(IndexError, match="0 to 15"):
        found.given(16)
