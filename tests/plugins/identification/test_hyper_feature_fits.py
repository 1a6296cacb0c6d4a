"""The fits against simulated data with known parameters, and against SciPy."""

import numpy as np
import pytest
from scipy import stats

from patchbench_plugins.grid import grid_boxes
from patchbench_plugins.identification.alignment import _PRIOR, design, realign
from patchbench_plugins.identification.calibration import calibrate
from patchbench_plugins.identification.gamma import votes
from patchbench_plugins.identification.gamma_regression import GammaRegression, Gammas
from patchbench_plugins.identification.histogram import Histograms
from patchbench_plugins.identification.hyper_features import NAMES, Expansion, hyper_features
from patchbench_plugins.identification.normal_regression import fit_variance, variance
from patchbench_plugins.similarities.oriented import oriented_channels

BOXES = grid_boxes((48, 64), 16, 16, 8)


def test_hyper_features_are_plain_statistics_of_each_patch():
    pixels = np.random.default_rng(0).integers(0, 256, (48, 64), np.uint8)
    image = pixels / 255
    for (top, left, height, width), found in zip(BOXES, hyper_features(pixels, BOXES), strict=True):
        inside = np.s_[top : top + height, left : left + width]
        place = (left + 8) / 64, (top + 8) / 48
        energies = oriented_channels(image)[inside].mean(axis=(0, 1)) ** 0.5
        expected = [*place, image[inside].mean(), image[inside].std() ** 0.5, image.mean(), *energies]
        assert found == pytest.approx(expected, abs=1e-4)


def test_lars_finds_the_terms_that_matter_whatever_their_scale():
    rng = np.random.default_rng(0)
    z = rng.uniform(-1, 1, (3000, 5))
    target = z[:, 1] ** 2 + z[:, 0] * z[:, 3] + 0.5 * z[:, 2] + rng.normal(0, 0.1, len(z))
    target[::7] = np.nan
    expansion = Expansion.chosen(z * (1e3, 1, 1e-3, 1, 1e3), range(5), [target], 3)
    assert set(expansion.spelled(NAMES)) == {"1", "y²", "x · contrast", "intensity"}


def test_gamma_regression_recovers_known_weights():
    rng = np.random.default_rng(0)
    terms = np.column_stack([np.ones(5000), rng.normal(size=(5000, 2))])
    truth = GammaRegression(np.array([[-1.0, 0.3, -0.2], [-2.0, 0.1, 0.25]]))
    d = rng.gamma(truth(terms).shape, truth(terms).scale, (4, 5000))
    found = GammaRegression.fit(terms, np.full(5000, 4), d.mean(axis=0), np.log(d).mean(axis=0))
    assert found.weights == pytest.approx(truth.weights, abs=0.02)


def test_gamma_regression_without_terms_is_scipys_fit():
    d = np.random.default_rng(0).gamma(3, 0.1, 2000)
    found = GammaRegression.fit(np.ones((2000, 1)), np.ones(2000), d, np.log(d))(np.ones((1, 1)))
    shape, _, scale = stats.gamma.fit(d, floc=0)
    assert (found.shape[0], found.scale[0]) == pytest.approx((shape, scale), rel=1e-3)


def test_votes_are_the_log_ratio_of_the_densities_wherever_it_falls():
    d = np.linspace(0.01, 0.8, 50)
    found = votes(d, Gammas(np.array([8.0]), np.array([0.06])), Gammas(np.array([3.0]), np.array([0.08])))
    assert found == pytest.approx(stats.gamma.logpdf(d, 3, scale=0.08) - stats.gamma.logpdf(d, 8, scale=0.06))


def test_a_worse_match_never_gets_a_higher_vote():
    rng = np.random.default_rng(0)
    mismatch, match = (Gammas(rng.uniform(0.5, 20, 500), rng.uniform(0.01, 0.3, 500)) for _ in range(2))
    assert np.diff(votes(np.linspace(1e-3, 2, 200)[:, None], mismatch, match), axis=0).max() < 1e-9


def test_histogram_votes_approach_the_true_ratio():
    rng, mismatch, match = np.random.default_rng(0), stats.norm(0.6, 0.1), stats.norm(0.45, 0.1)
    found = Histograms.of([each.rvs(100_000, random_state=rng) for each in (mismatch, match)], 32)
    d = np.linspace(0.35, 0.7, 20)
    assert found.votes(d) == pytest.approx(match.logpdf(d) - mismatch.logpdf(d), abs=0.1)
    assert found.quantile(found.cumulative(d, 1), 1) == pytest.approx(d)


def test_the_variance_of_position_is_recovered_beside_that_of_the_alignment():
    rng, weights = np.random.default_rng(0), np.array([2.0, 0.8, -0.5])
    terms, known = np.column_stack([np.ones(40_000), rng.normal(size=(40_000, 2))]), rng.uniform(0, 4, 40_000)
    residuals = rng.normal(0, np.sqrt(variance(terms @ weights) + known))
    assert fit_variance(terms, residuals, known) == pytest.approx(weights, abs=0.04)


def test_an_affine_warp_is_recovered_and_leaves_nothing():
    phi, warp = design(BOXES, 12, "affine"), np.array([[0.3, 0.1, -0.2], [-0.5, 0.05, 0.15]])
    found = realign((warp @ phi.T)[None, None], np.full((1, 1, 2, len(BOXES)), 0.01), phi[None])
    assert found.warp[0, 0] == pytest.approx(warp, abs=1e-3)
    assert np.abs(found.residuals).max() < 0.01


@pytest.mark.parametrize("align", [None, "translation", "affine"])
@pytest.mark.parametrize("patches", [1, 2, 9])
def test_each_residual_is_that_of_a_fit_without_its_patch(align, patches):
    rng = np.random.default_rng(0)
    phi = design(BOXES, 12, align)[rng.integers(len(BOXES), size=(2, patches))]
    offsets, variances = rng.normal(0, 5, (2, 3, 2, patches)), rng.uniform(1, 30, (2, 3, 2, patches))
    found = realign(offsets, variances, phi)
    for *pair, j in np.ndindex(offsets.shape):
        own, others = phi[pair[0]], np.arange(patches) != j
        prior = own * _PRIOR[: own.shape[1]] ** 2 @ own.T
        gain = np.linalg.solve((prior + np.diag(variances[*pair]))[np.ix_(others, others)], prior[others, j])
        assert found.residuals[*pair, j] == pytest.approx(offsets[*pair, j] - gain @ offsets[*pair, others])
        assert found.variances[*pair, j] == pytest.approx(prior[j, j] - gain @ prior[others, j])


@pytest.mark.parametrize("balanced", [False, True])
def test_calibration_undoes_overconfidence_whatever_the_share_of_matches(balanced):
    rng = np.random.default_rng(0)
    labels = (rng.random(60_000) < 0.05).astype(int)
    ratios = rng.normal(4 * labels - 2, 2)  # A normal log ratio has half its variance for a mean.
    assert calibrate(10 * ratios[:, None] + 30, labels, balanced=balanced) == pytest.approx(
        (0.1, -3), rel=0.05
    )
