from itertools import permutations

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import brentq
from sklearn import metrics as reference

import patchbench
from patchbench.evaluation import IGNORED, Prediction, Truth, measure


def measured(labels, scores, *names, threshold=None):
    labels = np.array(labels)
    rows, columns = np.arange(len(labels)), np.arange(labels.shape[1]) if labels.ndim == 2 else None
    truth = Truth(labels, rows, rows, columns, columns, score_shape=np.shape(scores))
    chosen = [patchbench.load_plugin("metric", name) for name in names]
    return measure(truth, Prediction(np.array(scores, float), threshold), chosen)


def value(labels, scores, name, **options):
    return measured(labels, scores, name, **options).values[name]


def test_constant_scores_are_at_chance_wherever_the_match_is():
    for place in (0, 9):
        found = measured(
            [np.arange(10) == place] * np.array(1), [[3] * 10], "rank1", "rank5", "map", "auc", "eer"
        )
        expected = {"rank1": 0.1, "rank5": 0.5, "map": np.mean(1 / np.arange(1, 11)), "auc": 0.5, "eer": 0.5}
        assert found.values == approx(expected)
        assert found.chance == approx(expected)


@pytest.mark.parametrize(("ranks", "expected"), [((1, 3), 0.833333), ((1, 2, 4, 7), 0.830357)])
def test_average_precision_is_the_step_sum(ranks, expected):
    labels, scores = np.isin(np.arange(1, 9), ranks).astype(int), -np.arange(8)
    assert value(labels, scores, "ap") == approx(expected, abs=1e-6)
    assert measured([labels], [scores], "map", "pair_ap").values == approx(
        {"map": expected, "pair_ap": expected}, abs=1e-6
    )


@pytest.mark.parametrize("seed", range(20))
def test_ties_are_the_mean_over_every_order(seed):
    rng = np.random.default_rng(seed)
    labels, scores = rng.permutation([1, 0, 0, 0, *rng.integers(0, 2, 3)]), rng.integers(0, 1 + seed % 3, 7)
    orders = np.array(list(permutations(range(7))))
    hits = labels[orders[(np.diff(scores[orders]) <= 0).all(1)]]
    precision = (hits * hits.cumsum(1) / np.arange(1, 8)).sum(1).mean() / labels.sum()
    expected = {
        "rank1": hits[:, 0].mean(),
        "rank5": hits[:, :5].any(1).mean(),
        "map": precision,
        "pair_ap": precision,
    }
    assert measured([labels], [scores], *expected).values == approx(expected)


def test_a_long_tie_has_the_exact_expectation():
    assert value([np.eye(5000, dtype=int)[7]], np.zeros((1, 5000)), "map") == approx(
        np.mean(1 / np.arange(1, 5001)), rel=1e-10
    )


@pytest.mark.parametrize("seed", range(10))
def test_threshold_metrics_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, 2, 300)
    exact = rng.normal(size=300) + labels
    assert value(labels, exact, "ap") == approx(reference.average_precision_score(labels, exact))
    for scores in (exact, exact.round(1)):
        rates, recalls, _ = reference.roc_curve(labels, scores, drop_intermediate=False)
        assert value(labels, scores, "auc") == approx(reference.roc_auc_score(labels, scores))
        assert value(labels, scores, "eer") == approx(
            brentq(lambda x, a=rates, b=recalls: 1 - x - np.interp(x, a, b), 0, 1)
        )
        assert value(labels, scores, "recall[far=0.1]") == approx(recalls[rates <= 0.1].max())
        assert value(labels, scores, "accuracy", threshold=0.5) == approx(
            reference.accuracy_score(labels, scores > 0.5)
        )


def test_recall_never_exceeds_the_rate_though_another_point_is_nearer():
    labels, scores = [1, 0, 1, 0, 1, *[0] * 8], -np.arange(13)
    assert value(labels, scores, "recall[far=0.19]") == approx(2 / 3)
    assert value(labels, scores, "recall[far=0.2]") == 1


def test_what_cannot_be_measured_says_why():
    found = measured([1, 0, 0], [2, 1, 0], "recall[far=0.01]", "accuracy", "rank1", "auc")
    assert list(found.values) == ["auc"]
    assert found.unmeasurable["recall[far=0.01]"].startswith("not measurable")
    assert "needs 100 negatives, and there are 2" in found.unmeasurable["recall[far=0.01]"]
    assert "no threshold" in found.unmeasurable["accuracy"]
    assert "one class" in measured([1, 1], [0, 1], "eer").unmeasurable["eer"]


def test_a_rate_outside_its_range_is_refused():
    with pytest.raises(patchbench.UsageError, match="far=5"):
        measured([1, 0], [1, 0], "recall[far=5]")


def test_an_ignored_gallery_image_is_neither_a_hit_nor_in_the_way():
    assert value([[IGNORED, 0, 1]], [[9, 5, 1]], "rank1") == 0
    assert value([[IGNORED, 0, 1]], [[9, 1, 5]], "rank1") == 1


def test_queries_without_a_match_are_left_out_and_none_left_is_an_error():
    assert value([[1, 0], [0, 0]], [[1, 0], [1, 0]], "map") == 1
    with pytest.raises(patchbench.DataError, match="None of the 2 queries has a match"):
        measured([[0, 0], [0, IGNORED]], [[1, 0], [1, 0]], "map")


def test_accuracy_over_several_classes_shares_a_tie():
    found = measured([0, 1, 2, 2], [[1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1]], "accuracy", "auc")
    assert found.values == {"accuracy": 2.5 / 4}
    assert found.chance == {"accuracy": 0.5}


def test_one_error_of_each_kind_leaves_the_equal_error_rate_uncertain():
    labels = np.r_[[0] * 49, 1, 0, [1] * 49]
    found = measured(labels, np.arange(100), "eer")
    assert found.values["eer"] == approx(0.02)
    as_seen, with_two_misses = np.sqrt(np.array([0.02 * 0.98, 0.04 * 0.96]) / 100)
    assert as_seen < np.linalg.norm(found.deviations["eer"]) < with_two_misses
