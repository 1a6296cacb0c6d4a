from itertools import product

import numpy as np
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree
from sklearn.metrics import mutual_info_score, roc_auc_score
from sklearn.naive_bayes import BernoulliNB

from patchbench_plugins.classifiers.tan import Tan


def chained(seed, samples=300, features=6):
    """Each feature copies an earlier one, more or less faithfully by class."""
    rng = np.random.default_rng(seed)
    labels = (rng.random(samples) < 0.3).astype(int)
    bits = np.zeros((samples, features))
    for k in range(features):
        flips = rng.random(samples) < rng.uniform(0.05, 0.6, 2)[labels]
        bits[:, k] = bits[:, rng.integers(max(k, 1))] != flips
    return bits, labels


@pytest.mark.parametrize("seed", range(4))
def test_the_tree_is_scipys_over_scikit_learns_information(seed):
    bits, labels = chained(seed)
    weights = np.zeros((6, 6))
    for i, j in zip(*np.triu_indices(6, 1), strict=True):
        weights[i, j] = -sum(mutual_info_score(bits[labels == c, i], bits[labels == c, j]) for c in (0, 1))
    expected = set(map(frozenset, np.transpose(minimum_spanning_tree(weights).nonzero()).tolist()))
    parents = Tan().fit(bits, labels).parents_.tolist()
    assert {frozenset(edge) for edge in list(enumerate(parents))[1:]} == expected


@pytest.mark.parametrize("seed", range(4))
def test_scores_are_the_log_ratio_of_counted_tables(seed):
    bits, labels = chained(seed)
    tan, rows = Tan(prior_count=2).fit(bits, labels), np.array(list(product((0.0, 1.0), repeat=6)))

    def probability(row, label):
        total = 1.0
        for k, parent in enumerate(tan.parents_):
            alike = (labels == label) & ((bits[:, parent] == row[parent]) | (k == 0))
            total *= ((bits[alike, k] == row[k]).sum() + 2) / (alike.sum() + 4)
        return total

    table = np.array([[probability(row, label) for label in (0, 1)] for row in rows])
    assert table.sum(axis=0) == pytest.approx(1)
    assert tan.decision_function(rows) == pytest.approx(np.log(table[:, 1] / table[:, 0]))


def test_it_learns_an_exclusive_or_that_naive_bayes_cannot():
    bits = np.random.default_rng(0).integers(2, size=(800, 4)).astype(float)
    labels = (bits[:, 1] != bits[:, 3]).astype(int)
    train, test = slice(400), slice(400, None)
    naive = BernoulliNB().fit(bits[train], labels[train]).predict_proba(bits[test])[:, 1]
    assert (
        roc_auc_score(labels[test], Tan().fit(bits[train], labels[train]).decision_function(bits[test])) == 1
    )
    assert roc_auc_score(labels[test], naive) < 0.8


def test_several_classes_get_a_column_each():
    labels = np.arange(30) % 3
    bits = np.eye(3)[labels]
    assert (Tan().fit(bits, labels).decision_function(bits).argmax(axis=1) == labels).all()
