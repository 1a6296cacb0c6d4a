"""The classifiers that are linear in their evidence, against scikit-learn's own pipelines."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from patchbench_plugins.classifiers.linear import LinearSvm, Logistic
from patchbench_plugins.classifiers.naive_bayes import NaiveBayes

LABELS = np.repeat([1, 0], [15, 65])


@pytest.mark.parametrize(("ours", "theirs"), [(Logistic, LogisticRegression), (LinearSvm, LinearSVC)])
def test_scores_are_those_of_a_balanced_pipeline_with_a_scaler(ours, theirs):
    scores = np.random.default_rng(0).normal(3, [1, 9, 0.01, 2], (80, 4)) + LABELS[:, None]
    scores[:, 3] = 0.1
    pipeline = make_pipeline(StandardScaler(), theirs(C=0.3, class_weight="balanced")).fit(scores, LABELS)
    found = ours(0.3).fit(scores, LABELS).decision_function(scores + 1)
    np.testing.assert_allclose(found, pipeline.decision_function(scores + 1), atol=1e-6)


@pytest.mark.parametrize("features", [3, 3000])
def test_naive_bayes_gives_the_log_likelihood_ratio_however_large(features):
    bits = (np.random.default_rng(1).random((80, features)) < 0.1 + 0.7 * LABELS[:, None]).astype(float)
    logs = BernoulliNB(alpha=2, fit_prior=False).fit(bits, LABELS).predict_joint_log_proba(bits)
    assert NaiveBayes(2).fit(bits, LABELS).decision_function(bits) == pytest.approx(logs[:, 1] - logs[:, 0])
