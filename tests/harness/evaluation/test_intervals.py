from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import patchbench
from patchbench.evaluation import (
    FOLDS,
    Design,
    Prediction,
    Truth,
    measure,
    paired_interval,
    student,
    tied_with_best,
)


@patchbench.metric(reads="outcome")
def average(truth, prediction):
    return prediction.scores


def estimate(scores, units=None, repeats=1):
    units = np.arange(len(scores)) if units is None else units
    truth = Truth(np.ones(len(scores), int), np.arange(len(scores)), units)
    found = measure(truth, Prediction(scores), [patchbench.load_plugin("metric", average)])
    design = Design.of([np.unique(units)] * repeats, [np.arange(9)] * repeats)
    values, deviations = (
        np.array([found.values["average"]] * repeats),
        np.array([found.deviations["average"]] * repeats),
    )
    return design, design.vectors(values, deviations)


SCORES = np.random.default_rng(0).normal(2, 1, 30)
STUDENT = tuple(stats.ttest_1samp(SCORES, 0).confidence_interval())


def ends(interval):
    return interval.low, interval.high


def test_students_t_agrees_with_scipy():
    freedom, t = np.geomspace(1, 5000, 100), np.r_[0, np.geomspace(1e-4, 30, 50)][:, None]
    assert student.tail(t, freedom) == approx(2 * stats.t.sf(t, freedom), rel=1e-6, abs=0)
    for alpha, within in ((0.05, 1e-6), (1e-4, 1e-5), (1e-10, 1e-4)):
        assert student.quantile(alpha, freedom) == approx(stats.t.isf(alpha / 2, freedom), rel=within)


def test_the_interval_of_a_mean_is_students():
    design, vector = estimate(SCORES)
    assert tuple(design.scores(vector)[1:]) == approx(STUDENT)
    assert design.p_values(estimate(SCORES - 1.7)[1]) == approx(
        stats.ttest_1samp(SCORES, 1.7).pvalue, rel=1e-5
    )


def test_more_images_of_the_same_units_add_no_confidence():
    design, vector = estimate(SCORES.repeat(50), np.arange(30).repeat(50))
    assert tuple(design.scores(vector)[1:]) == approx(STUDENT)


def test_testing_the_same_units_again_adds_no_confidence():
    design, vector = estimate(SCORES, repeats=10)
    assert tuple(design.scores(vector)[1:]) == approx(STUDENT)


def test_spread_between_splits_is_corrected_as_by_nadeau_and_bengio():
    rng = np.random.default_rng(0)
    orders, values = [rng.permutation(10_000) for _ in range(10)], rng.normal(size=10)
    design = Design.of([each[:5000] for each in orders], [each[5000:] for each in orders])
    half = stats.t.ppf(0.975, 9) * np.sqrt(values.var(ddof=1) * (1 / 10 + 1))
    assert design.half_widths(design.vectors(values, np.zeros((10, FOLDS)))) == approx(half, rel=0.01)
    assert paired_interval(values, overlap=0.5).high == approx(values.mean() + half)


def test_mistakes_that_change_between_splits_are_not_all_put_down_to_training():
    """Ten models of equal skill err on different units. Their mean is surer than any one of them."""
    rng, trained = np.random.default_rng(0), [np.r_[:50, 50 * n : 50 * n + 50] for n in range(1, 11)]
    design = Design.of([np.arange(FOLDS)] * 10, trained)
    errors = rng.normal(size=(200, 10, FOLDS))
    vectors = design.vectors(errors.mean(-1), (errors.mean(-1, keepdims=True) - errors) / (FOLDS - 1))
    testing, training = (each.mean() for each in design.variances(vectors))
    assert testing == approx(1 / errors[0].size, rel=0.05)
    assert training == approx(design.weight / FOLDS / 2, rel=0.15)


def test_a_perfect_score_is_not_certain():
    design, vector = estimate(np.ones(87))
    wilson = stats.binomtest(87, 87).proportion_ci(method="wilsoncc")
    assert replace(design, fractions=True).scores(vector) == approx([1, wilson.low, 1], abs=0.006)


def test_a_difference_that_no_sample_shows_is_not_certain():
    design, vector = estimate(np.ones(100))
    exact = stats.binomtest(0, 100, alternative="less").proportion_ci().high
    assert replace(design, fractions=True).differences(vector - vector) == approx(
        [0, -exact, exact], rel=0.05
    )


def test_a_difference_of_fractions_stays_within_one():
    rng = np.random.default_rng(0)
    orders = [rng.permutation(100) for _ in range(2)]
    design = Design.of([each[:50] for each in orders], [each[50:] for each in orders])
    gap = design.vectors(np.array([0.1, 0.5]), np.zeros((2, FOLDS)))
    assert design.differences(gap)[2] > 2
    assert replace(design, fractions=True).differences(gap) == approx([0.3, -1, 1])


@pytest.mark.parametrize(("units", "paired"), [(100, False), (60, True)])
def test_equal_error_rates_with_hardly_an_error_are_covered(units, paired):
    rng, each, eer = np.random.default_rng(5), np.arange(units), [patchbench.load_plugin("metric", "eer")]
    truth = (
        Truth(np.eye(units, dtype=int), *[each] * 4)
        if paired
        else Truth(rng.permutation(each % 2), each, each)
    )
    design = replace(Design.of([each], [each]), fractions=True)

    def vector(rate):
        scores = 2 * stats.norm.isf(rate) * truth.labels + rng.normal(size=truth.labels.shape)
        found = measure(truth, Prediction(scores), eer)
        return design.vectors(np.array([found.values["eer"]]), found.deviations["eer"][None])

    gaps = np.array([vector(0.01) - vector(0.003) for _ in range(200)])
    value, low, high = design.differences(gaps).T
    assert np.mean((low <= value.mean()) & (value.mean() <= high)) >= 0.93
    assert (high - low).min() > 0.005


def test_too_few_units_prove_nothing():
    design, vector = estimate(np.ones(4), np.zeros(4, int))
    assert tuple(design.scores(vector)[1:]) == (-np.inf, np.inf)
    design, vector = estimate(np.ones(3))
    assert tied_with_best(design, np.array([vector, 0 * vector])).all()


def test_a_ratio_ends_where_the_difference_becomes_significant():
    other = SCORES + np.random.default_rng(1).normal(1, 0.5, 30)
    (design, above), (_, below) = estimate(SCORES), estimate(other)
    for end in ends(design.ratio(above, below)):
        assert stats.ttest_rel(SCORES, end * other).pvalue == approx(0.05, rel=1e-4)
    assert design.ratio(above, estimate(SCORES - SCORES.mean())[1]).high == np.inf
    assert ends(design.ratio(above, above)) == (1, 1)


def test_paired_values_agree_with_scipy_and_bad_ones_are_refused():
    assert ends(paired_interval(SCORES, SCORES**2)) == approx(
        tuple(stats.ttest_rel(SCORES, SCORES**2).confidence_interval())
    )
    for bad in (([1, 2], [1]), ([1, np.nan],), ([],)):
        with pytest.raises(patchbench.UsageError):
            paired_interval(*bad)
