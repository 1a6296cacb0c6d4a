import numpy as np
import pytest
from pytest import approx
from scipy import stats

import patchbench
from patchbench.evaluation import FOLDS, Design, Prediction, Truth, measure, paired_interval, tied_with_best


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


def test_the_interval_of_a_mean_is_students():
    design, vector = estimate(SCORES)
    assert ends(design.interval(vector)) == approx(STUDENT)
    assert design.p_values(estimate(SCORES - 1.7)[1]) == approx(
        stats.ttest_1samp(SCORES, 1.7).pvalue, rel=1e-5
    )


def test_more_images_of_the_same_units_add_no_confidence():
    design, vector = estimate(SCORES.repeat(50), np.arange(30).repeat(50))
    assert ends(design.interval(vector)) == approx(STUDENT)


def test_testing_the_same_units_again_adds_no_confidence():
    design, vector = estimate(SCORES, repeats=10)
    assert ends(design.interval(vector)) == approx(STUDENT)


def test_spread_between_splits_is_corrected_as_by_nadeau_and_bengio():
    rng = np.random.default_rng(0)
    orders, values = [rng.permutation(10_000) for _ in range(10)], rng.normal(size=10)
    design = Design.of([each[:5000] for each in orders], [each[5000:] for each in orders])
    half = stats.t.ppf(0.975, 9) * np.sqrt(values.var(ddof=1) * (1 / 10 + 1))
    assert design.half_widths(design.vectors(values, np.zeros((10, FOLDS)))) == approx(half, rel=0.01)
    assert paired_interval(values, overlap=0.5).high == approx(values.mean() + half)


def test_a_perfect_score_is_not_certain():
    design, vector = estimate(np.ones(87))
    wilson = stats.binomtest(87, 87).proportion_ci(method="wilsoncc")
    assert design.fraction_intervals(vector) == approx([1, wilson.low, 1], abs=0.006)


def test_too_few_units_prove_nothing():
    design, vector = estimate(np.ones(4), np.zeros(4, int))
    assert ends(design.interval(vector)) == (-np.inf, np.inf)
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


def test_the_documented_formula_for_a_browser_is_within_a_percent():
    freedom = np.geomspace(1, 100, 50)
    t = 1.96 * np.exp(1.2104 / freedom + 0.7076 / freedom**2 + 0.095 / freedom**3 - 0.144 / freedom**4)
    assert t == approx(stats.t.ppf(0.975, freedom), rel=0.01)
