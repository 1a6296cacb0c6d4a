import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, log_loss

import patchbench
from patchbench.contracts import PairMatcher
from patchbench.evaluation import Prediction, Truth, measure
from patchbench_plugins.identification import lazy, steps
from patchbench_plugins.identification.on_line import OnLine


def simulated(seed, matches=3000, mismatches=9000):
    """Votes that share most of their noise, so that their sum is overconfident."""
    rng, labels = np.random.default_rng(seed), np.repeat([1, 0], [matches, mismatches])
    return rng.normal(2 * labels - 1, 0.8)[:, None] + rng.normal(size=(len(labels), 60)), labels


def decided(rule, votes):
    return rule.decide(len(votes), lambda pairs, count: votes[pairs, :count].sum(axis=1))


@pytest.mark.parametrize(("miss", "false_alarm"), [(0.01, 0.04), (0.02, 0.005)])
def test_stopping_early_adds_errors_at_the_rates_set(miss, false_alarm):
    rule, patient = OnLine(miss, false_alarm).fit(*simulated(0)), OnLine(0, 0).fit(*simulated(0))
    votes, labels = simulated(1)
    (early, used), (late, all_used) = decided(rule, votes), decided(patient, votes)
    assert ((late > 0) & (early <= 0))[labels == 1].mean() == pytest.approx(miss, rel=0.4)
    assert ((late <= 0) & (early > 0))[labels == 0].mean() == pytest.approx(false_alarm, rel=0.4)
    assert used.mean() < 15
    assert (all_used == 60).all()


def test_too_few_training_matches_never_reject_early():
    ratios, used = decided(OnLine(miss=0.02).fit(*simulated(0, matches=30)), simulated(1)[0])
    assert (used[ratios < 0] == 60).all()
    assert (used[ratios > 0] < 60).any()


def test_the_ratio_is_the_true_one():
    votes, _ = simulated(1)
    truth = 2 * votes.mean(axis=1) / (0.8**2 + 1 / 60)
    assert OnLine(0, 0).fit(*simulated(0)).decision_function(votes) == pytest.approx(
        truth, rel=0.08, abs=0.15
    )


def test_the_prior_and_the_cost_move_the_threshold_as_in_equation_1():
    rule = OnLine(prior=0.2, cost=3).fit(*simulated(0))
    assert rule.threshold == pytest.approx(np.log(3 * 0.8 / 0.2))
    assert (rule.bounds[:, 0] <= rule.threshold).all()
    assert (rule.bounds[:, 1] >= rule.threshold).all()


@pytest.mark.parametrize(
    ("growth", "budget", "rounds"),
    [(3, 121, [1, 3, 9, 27, 121]), (1, 4, [1, 2, 3, 4]), (3, 1, [1]), (1e300, 9, [9])],
)
def test_rounds(growth, budget, rounds):
    assert OnLine(growth=growth).rounds(budget) == rounds


@pytest.mark.parametrize(
    ("name", "selector", "budget"), [("gamma", "random", 20), ("gamma-position", "cmi", 53)]
)
def test_the_lazy_path_matches_just_what_it_uses_and_agrees_with_the_table(
    cars, monkeypatch, name, selector, budget
):
    model, classifier = (
        cars.fit(name),
        patchbench.load_plugin("classifier", "on-line[miss=0.1,false_alarm=0.1]"),
    )
    described = steps.describe_queries(model, cars.training, cars.matcher, 0)
    weighed = cars.weigh(name, cars.training[0], budget, selector)
    rule = lazy.fit_on_line(classifier, model, cars.training, described, weighed, cars.labels, cars.matcher)
    sums = {
        count: cars.weigh(name, cars.test, count, selector).evidence.votes.sum(axis=1)
        for count in rule.counts
    }
    ratios, used = rule.decide(400, lambda pairs, count: sums[count][pairs])
    matched, match = [], PairMatcher._match

    def counting(self, pairs, patches):
        matched.append(patches.size * len(pairs.gallery))
        return match(self, pairs, patches)

    monkeypatch.setattr(PairMatcher, "_match", counting)
    found = lazy.decide_on_line(
        rule, model, patchbench.load_plugin("selector", selector), cars.test, cars.bare, 0
    )
    assert found.ratios.ravel() == pytest.approx(ratios, abs=2e-3)
    assert np.array_equal(found.used.ravel(), used)
    assert sum(matched) == used.sum() < 400 * budget / 2


def test_where_no_pair_stops_early_the_rounds_add_up_to_the_whole_sum(cars):
    votes = cars.weigh("gamma", cars.test).evidence.votes
    rule, cmi = OnLine(0, 0).fit(votes, np.eye(20).ravel()), patchbench.load_plugin("selector", "cmi")
    ratios, used = lazy.decide(rule, cars.fit("gamma"), cmi, cars.test, cars.bare, 0)
    assert ratios.ravel() == pytest.approx(rule.decision_function(votes), abs=2e-3)
    assert (used == 53).all()


def test_the_metrics_of_decisions_agree_with_plain_references():
    rng = np.random.default_rng(0)
    labels, units = rng.choice([-1, 0, 0, 0, 1], (30, 30)), np.arange(30)
    scores, used, counted = rng.normal(2 * labels - 1, 1.5), rng.integers(1, 9, (30, 30)), labels >= 0
    names = "balanced_error", "cllr", "patches_matched", "precision_error[recall=1]", "precision_error", "ap"
    metrics = [patchbench.load_plugin("metric", name) for name in names]
    found = measure(
        Truth(labels, units, units, units, units), Prediction(scores, 0.5, {"patches": used}), metrics
    ).values
    y, s = labels[counted], scores[counted]
    assert found["balanced_error"] == pytest.approx(1 - balanced_accuracy_score(y, s > 0.5))
    assert found["cllr"] == pytest.approx(
        log_loss(y, 1 / (1 + np.exp(-s)), sample_weight=1 / np.bincount(y)[y]) / np.log(2)
    )
    assert found["patches_matched"] == pytest.approx(used[counted].mean())
    assert found["precision_error[recall=1]"] == pytest.approx(1 - found["ap"])
    precisions = np.arange(1, y.sum() + 1) / (np.flatnonzero(y[np.argsort(-s)]) + 1)
    assert found["precision_error"] == pytest.approx(1 - precisions[: round(0.9 * y.sum())].mean(), abs=2e-3)
