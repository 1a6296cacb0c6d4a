import numpy as np
import pytest

import patchbench
from patchbench.evaluation import Prediction, Truth, measure
from patchbench_plugins.identification.open_set import OpenSet


def rate(labels, scores, extras):
    rows, columns = map(np.arange, np.shape(labels))
    truth = Truth(np.array(labels), rows, rows, columns, columns)
    return measure(
        truth, Prediction(np.array(scores), None, extras), [patchbench.load_plugin("metric", "open_set")]
    )


@pytest.mark.parametrize(
    ("labels", "scores", "expected"),
    [
        ([1, 0, 0], [3, 0, 0], 1),
        ([1, 0, 0], [3, 2, 0], 0.5),  # Named rightly, but a stranger would be let in.
        ([1, 0, 0], [1, 0, 0], 0.5),  # First, but not above the threshold.
        ([1, 0, 0], [2, 3, 0], 0),
        ([1, 0, 0], [3, 3, 0], 0.25),
        ([1, -1, 0], [3, 9, 0], 1),
        ([0, 0, 0], [0, 1, 0], 1),
        ([0, 0, 0], [0, 2, 0], 0),
    ],
)
def test_each_query_is_asked_with_and_without_its_matches(labels, scores, expected):
    found = rate([labels, [0, 0, 1]], [scores, [0, 0, 5.0]], {"unknown_below": np.array([1.0])})
    assert found.values["open_set"] == (expected + 1) / 2


def test_without_a_threshold_it_is_not_measurable():
    assert "no threshold" in rate([[1, 0]], [[1.0, 0]], {}).unmeasurable["open_set"]


@pytest.mark.parametrize("gallery", [5, 300])
def test_the_learned_threshold_is_near_the_best_for_that_size_of_gallery(gallery):
    rng = np.random.default_rng(0)
    blocks = [np.eye(60, dtype=np.int8)] * 8
    learned = OpenSet.of(
        np.concatenate([(4 * each + rng.normal(size=each.shape)).ravel() for each in blocks]), blocks
    )
    labels = np.eye(gallery, dtype=np.int8)[rng.integers(gallery, size=1500)]
    scores = 4 * labels + rng.normal(size=labels.shape)
    cuts = [learned.threshold(gallery), 2, 2.5, 3, 3.5, 4]
    rates = [rate(labels, scores, {"unknown_below": np.array([cut])}).values["open_set"] for cut in cuts]
    assert rates[0] > max(rates) - 0.02
    assert learned.threshold(300) > learned.threshold(5) + 0.5


def test_a_useless_method_learns_to_answer_unknown():
    rng, labels = np.random.default_rng(0), np.eye(80, dtype=np.int8)
    learned = OpenSet.of(rng.normal(size=labels.size), [labels])
    found = rate(labels, rng.normal(size=labels.shape), learned.extras(80))
    assert found.values["open_set"] > 0.45
