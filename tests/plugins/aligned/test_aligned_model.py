from functools import cache

import numpy as np
import pytest

import patchbench
from patchbench.contracts import PairMatcher, Pairs
from patchbench.data import read_images
from patchbench.matching import Matcher
from patchbench_datasets.cars import generated_cars
from patchbench_plugins.aligned.roster import Roster
from patchbench_plugins.aligned.search import Search
from patchbench_plugins.grid import grid_boxes
from patchbench_plugins.identification import lazy, steps
from patchbench_plugins.identification.on_line import OnLine

SIZE, TRAINED = (32, 64), 24


@cache
def world(similarity="edge-colour"):
    engine, samples = (
        Matcher(patchbench.load_plugin("similarity", similarity)),
        generated_cars(40, seed=3).samples,
    )
    pictures = [
        engine.encode(image, k, samples[k].camera) for k, image in enumerate(read_images(samples, SIZE))
    ]
    training, test = (
        Pairs(each[::2], each[1::2]) for each in (pictures[: 2 * TRAINED], pictures[2 * TRAINED :])
    )
    return training, test, PairMatcher(engine, grid_boxes(SIZE, 12, 12, 6), 8)


@cache
def fitted(name="aligned", similarity="edge-colour"):
    training, _, matcher = world(similarity)
    return steps.fit_model(patchbench.load_plugin("model", name), [training], [np.eye(TRAINED)], matcher, 0)


def weigh(model, pairs, budget=10, similarity="edge-colour"):
    matcher, selector = world(similarity)[2], patchbench.load_plugin("selector", "cmi")
    return steps.weigh_afresh(model, selector, budget, pairs, matcher, 0)


def sums(model, pairs, *arguments):
    return weigh(model, pairs, *arguments).evidence.votes.sum(axis=1).reshape(len(pairs.queries), -1)


@pytest.mark.parametrize(
    ("name", "similarity"),
    [
        ("aligned", "edge-colour"),
        ("aligned[regions=False,folds=1]", "oriented"),
        ("aligned[cohort=0,folds=1,learn=False,weigh=False,mirror=False,scales=(1)]", "edge-colour"),
    ],
)
def test_it_recognises_cars_that_it_never_saw(name, similarity):
    scores = sums(fitted(name, similarity), world(similarity)[1], 36, similarity)
    assert (scores.argmax(axis=1) == np.arange(16)).mean() >= 0.6  # Chance is 0.06.


def test_a_score_depends_on_its_own_pair_alone():
    model, (_, test, matcher) = fitted(), world()
    some = Pairs(test.queries[5:7], model.enrol(test.gallery[12:2:-1], matcher))
    np.testing.assert_allclose(sums(model, some), sums(model, test)[5:7, 12:2:-1], atol=1e-5)


def test_a_budget_is_all_that_a_query_matches(monkeypatch):
    model, (_, test, matcher), sought, search = fitted(), world(), [], Search.__call__
    pairs = Pairs(test.queries[:1], model.enrol(test.gallery, matcher))

    def spy(self, queries, gallery):
        sought.extend(each.which.tolist() for each in queries)
        return search(self, queries, gallery)

    monkeypatch.setattr(Search, "__call__", spy)
    weighed = weigh(model, pairs, 4)
    assert sought == [weighed.patches[0].tolist()] * 2  # In the gallery, then in the cohort.
    assert weighed.evidence.bits.shape == (16, 4)


def test_on_line_it_alone_does_the_matching(monkeypatch):
    model, (_, test, matcher) = fitted(), world()
    rule = OnLine(0, 0).fit(weigh(model, test, 3).evidence.votes[:, :3], np.eye(16).ravel())
    monkeypatch.delattr(PairMatcher, "_match")
    ratios, _ = lazy.decide(rule, model, patchbench.load_plugin("selector", "cmi"), test, matcher, 0)
    np.testing.assert_allclose(ratios, np.polyval(rule.lines[-1], sums(model, test, 3)), atol=1e-4)


def test_the_regions_only_add_a_column():
    both, alone = (weigh(fitted(name), world()[1]).evidence for name in ("aligned", "aligned[regions=False]"))
    np.testing.assert_array_equal(both.votes[:, :-1], alone.votes)
    np.testing.assert_allclose(both.scores.sum(axis=1), both.votes.sum(axis=1), atol=1e-4)


def test_training_pairs_are_scored_as_if_they_were_new():
    training, test, _ = world()
    new, held_out, seen = (
        np.diag(sums(fitted(name), pairs)).mean()
        for name, pairs in [("aligned", test), ("aligned", training), ("aligned[folds=1]", training)]
    )
    assert abs(held_out - new) < (seen - new) / 3


def test_identities_are_recovered_from_blocks_and_stay_within_folds():
    pictures = world()[0].queries[:12]
    labels = np.equal.outer(*[np.arange(6) // 3] * 2) - 2 * np.eye(6, dtype=int)
    roster = Roster.of([Pairs(each, each) for each in (pictures[:6], pictures[6:])], [labels, labels])
    assert roster.identities.tolist() == np.arange(4).repeat(3).tolist()
    assert roster.folds(4).tolist() == [0] * 6 + [1] * 6
    assert len(roster.matches) == 24


def test_two_flat_identities_are_enough_to_give_finite_ties():
    matcher = world()[2]
    flat = [matcher.matcher.encode(np.full(SIZE, 90, np.uint8), k) for k in range(4)]
    pairs = Pairs(flat[:2], flat[2:])
    model = steps.fit_model(patchbench.load_plugin("model", "aligned"), [pairs], [np.eye(2)], matcher, 0)
    assert np.ptp(sums(model, pairs)) == 0


def test_a_deep_encoding_is_reduced_before_the_metric_is_learned():
    def deep(image):
        return np.dstack([np.roll(image, shift, axis=1) for shift in range(40)])

    scores = sums(model := fitted("aligned[folds=1,cohort=8]", deep), world(deep)[1], 10, deep)
    assert len(model.judges[None].metric.projection) == 36 * 16
    assert np.diag(scores).mean() > scores.mean()
