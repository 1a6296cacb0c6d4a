"""Counted information against scikit-learn, and each selector against its definition."""

import numpy as np
import pytest
from sklearn.metrics import mutual_info_score

from patchbench import PluginError, Skip, load_plugin
from patchbench.contracts import select
from patchbench_plugins.classification.counts import CountedInformation, best_thresholds


def problem(seed, candidates=25, samples=90, classes=2, sourced=True):
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, classes, samples)
    scores = (rng.normal(size=(candidates, samples)) + labels * rng.random((candidates, 1))).round(1)
    sources = rng.integers(-1, samples, candidates) if sourced else np.full(candidates, -1)
    thresholds, _ = best_thresholds(scores, labels, sources)
    information = CountedInformation.of(np.zeros((candidates, 4), int), scores, thresholds, labels, sources)
    return information, scores > thresholds[:, None]


def bits(labels, features):
    """I(C; features), for rows of binary features."""
    joint = np.unique(np.vstack([np.zeros(len(labels)), *features]), axis=1, return_inverse=True)[1]
    return mutual_info_score(labels, joint.ravel()) / np.log(2)


def added(information, found, candidate, others):
    kept = ~np.isin(np.arange(found.shape[1]), information.sources[[candidate, *others]])
    labels, found = information.labels[kept], found[:, kept]
    return bits(labels, found[[candidate, *others]]) - bits(labels, found[list(others)])


def order(name, information, count, epsilon=None):
    return select(load_plugin("selector", name), information, count, np.random.default_rng(0), epsilon)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("others", [(), (3,), (1, 4, 7, 9)])
def test_counts_agree_with_scikit_learn_without_the_sources(others, classes):
    information, found = problem(0, classes=classes)
    expected = [added(information, found, candidate, others) for candidate in range(len(found))]
    np.testing.assert_allclose(information.given_set(others), expected, atol=1e-9)


@pytest.mark.parametrize("seed", range(2))
def test_a_threshold_is_the_best_midpoint_between_distinct_scores(seed):
    information, _ = problem(seed, candidates=4)
    thresholds, gains = best_thresholds(information.scores, information.labels, information.sources)
    for scores, source, threshold, gain in zip(
        information.scores, information.sources, thresholds, gains, strict=True
    ):
        kept = np.arange(len(scores)) != source
        values = np.unique(scores[kept])
        midpoints = (values[1:] + values[:-1]) / 2
        every = np.array([bits(information.labels[kept], [scores[kept] > cut]) for cut in midpoints])
        assert gain == pytest.approx(every.max())
        assert np.isclose(midpoints[every > every.max() - 1e-9], threshold, atol=1e-6).any()


def test_tied_scores_fake_no_information():
    thresholds, gains = best_thresholds(np.zeros((1, 10)), np.repeat([0, 1], 5))
    assert (thresholds[0], gains[0]) == (np.inf, 0)


@pytest.mark.parametrize(
    ("name", "criterion"),
    [
        ("mi", lambda gain, chosen: gain(())),
        ("cmi", lambda gain, chosen: gain(chosen)),
        ("max-min", lambda gain, chosen: min((gain([other]) for other in chosen), default=gain(()))),
    ],
)
def test_each_choice_maximises_its_criterion(name, criterion):
    information, found = problem(1, candidates=12)
    selection = order(name, information, 4)
    for step, (choice, gain) in enumerate(zip(selection.chosen, selection.gains, strict=True)):
        chosen = selection.chosen[:step].tolist()
        scores = {
            k: criterion(lambda others, k=k: added(information, found, k, others), chosen)
            for k in set(range(len(found))) - set(chosen)
        }
        assert scores[choice] == pytest.approx(max(scores.values())) == gain


def test_cmi_and_max_min_are_different_algorithms():
    information, _ = problem(2, candidates=200)
    assert order("cmi", information, 8).chosen.tolist() != order("max-min", information, 8).chosen.tolist()


def test_cmi_starts_afresh_when_counts_run_out():
    information, _ = problem(3, candidates=200, samples=40, sourced=False)
    selection = order("cmi", information, 30)
    assert (selection.gains > 0.01).all()
    assert selection.gains.sum() > 2  # One conditioning set cannot tell more than the class's one bit.


@pytest.mark.parametrize("name", ["random", "mi", "cmi", "max-min"])
def test_a_budget_takes_the_first_of_one_order(name):
    information, _ = problem(4)
    whole = order(name, information, 25).chosen.tolist()
    assert sorted(whole) == list(range(25))
    assert order(name, information, 5).chosen.tolist() == whole[:5]


def test_epsilon_stops_a_criterion_and_random_takes_the_cap():
    information, _ = problem(5)
    gains = order("max-min", information, 20).gains
    assert len(order("max-min", information, 20, epsilon=gains[6:8].mean()).chosen) == 7
    assert len(order("random", information, 20, epsilon=0.5).chosen) == 20


def test_too_few_candidates_or_choices_give_a_reason():
    import patchbench

    information, _ = problem(6)
    with pytest.raises(Skip, match="30 exceeds the 25"):
        order("mi", information, 30)
    with pytest.raises(PluginError, match="gave 1 candidates for a budget of 2"):
        order(patchbench.selector(lambda information: [0]), information, 2)
