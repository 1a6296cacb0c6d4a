"""The helpers that keep a model or a baseline short."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import mutual_info_score

import patchbench
from patchbench.contracts import Responses


@pytest.mark.parametrize("given", [(), (3,), (0, 2, 5)])
def test_responses_tell_what_scikit_learn_counts(given):
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=90)
    responses = rng.normal(size=(90, 6)) + labels[:, None] * rng.random(6)
    found = responses > 0.5
    cells = found[:, list(given)] @ 2 ** np.arange(len(given))
    expected = [
        sum(
            (cells == c).mean() * mutual_info_score(labels[cells == c], column[cells == c])
            for c in set(cells)
        )
        for column in found.T
    ]
    information = Responses(np.zeros((6, 4), int), responses, labels, np.full(6, 0.5))
    assert information.given_set(given) == pytest.approx(np.array(expected) / np.log(2), abs=1e-9)


def test_a_function_as_a_baseline_compares_by_cosine_and_classifies():
    rng = np.random.default_rng(0)
    labels = np.arange(40) % 2
    images = list((rng.integers(1, 100, (40, 4, 4)) + 80 * labels[:, None, None]).astype(np.uint8))
    baseline = patchbench.load_plugin("baseline", lambda image: image).build()
    rows = baseline.describe([*images, 0 * images[0]])
    cosines = 1 - cdist(*[np.reshape(images, (40, -1))] * 2, "cosine")
    assert baseline.compare(rows, rows) == pytest.approx(np.pad(cosines, (0, 1)), abs=1e-6)
    assert baseline.compare(images[:2], images) == pytest.approx(cosines[:2], abs=1e-6)
    baseline.fit(images[:20], labels[:20], np.arange(20))
    assert ((baseline.scores(images[20:]) > 0) == labels[20:]).all()


def test_a_baseline_that_returns_no_vector_is_told_so():
    baseline = patchbench.load_plugin("baseline", lambda image: None).build()
    with pytest.raises(patchbench.PluginError, match="vector of real numbers"):
        baseline.describe([np.zeros((4, 4), np.uint8)])
