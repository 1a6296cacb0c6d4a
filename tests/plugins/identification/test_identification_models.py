from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import patchbench
from patchbench.contracts import Pairs
from patchbench.exhibits import Table
from patchbench_plugins.identification.gamma import Gamma

MODELS = ["histogram", "discrete", "gamma", "position", "position[align=none]", "gamma-position"]


def terms_of(model):
    return [row[0] for each in model.exhibits() if isinstance(each, Table) for row in each.rows]


@pytest.mark.parametrize("model", MODELS)
def test_each_model_tells_unseen_cars_apart(cars, model):
    sums = cars.weigh(model, cars.test).evidence.votes.sum(axis=1)
    assert roc_auc_score(np.eye(20).ravel(), sums) > 0.7


@pytest.mark.parametrize("model", MODELS)
def test_a_pair_scores_the_same_alone_and_without_a_table(cars, model):
    together = cars.weigh(model, cars.test, 5).evidence.votes.reshape(20, 20, 5)
    alone = cars.weigh(model, Pairs(cars.test.queries[3:4], cars.test.gallery[7:8]), 5, by=cars.bare)
    assert alone.evidence.votes[0] == pytest.approx(together[3, 7], abs=1e-3)


@pytest.mark.parametrize("model", MODELS)
def test_flat_images_and_exact_copies_get_finite_votes(cars, model):
    odd = [cars.bare.matcher.encode(np.full((32, 64), shade, np.uint8)) for shade in (0, 255)]
    pairs = Pairs(*[[*odd, cars.test.queries[0]]] * 2)
    sums = cars.weigh(model, pairs, by=cars.bare).evidence.votes.sum(axis=1).reshape(3, 3)
    assert np.isfinite(sums).all()
    assert sums[2, 2] > sums[2, 0]


def test_the_alignment_uses_the_chosen_patches_alone(cars):
    pairs, table = Pairs(cars.test.queries[:1], cars.test.gallery), cars.matcher.tables[0]
    before = cars.weigh("gamma-position", pairs, 6)
    offsets = np.full_like(table.bi_patches.offsets, 6)
    offsets[:, :, before.patches[0]] = table.bi_patches.offsets[:, :, before.patches[0]]
    spoilt = replace(
        cars.matcher, tables=[replace(table, bi_patches=replace(table.bi_patches, offsets=offsets))]
    )
    assert np.array_equal(
        cars.weigh("gamma-position", pairs, 6, by=spoilt).evidence.votes, before.evidence.votes
    )


def test_unweighed_votes_are_the_terms_of_equation_9(cars):
    both, appearance, position, x, y = (
        cars.weigh(model, cars.test, 8).evidence.votes
        for model in (
            "gamma-position[weigh=false]",
            "gamma",
            "position",
            "position[axes=x]",
            "position[axes=y]",
        )
    )
    assert both == pytest.approx(appearance + position, abs=1e-5)
    assert position == pytest.approx(x + y, abs=1e-5)


def test_discrete_has_one_value_for_each_half(cars):
    separations = cars.fit("discrete").describe(cars.test.queries[0], cars.matcher)[:, 0]
    top = cars.matcher.boxes[:, 0] + 4 < 16
    assert len(set(separations[top])) == len(set(separations[~top])) == 1
    assert separations[top][0] < separations[~top][0]  # The cars stand in the lower half.


def test_cmi_spreads_its_patches_further_than_mi(cars):
    by_mi, by_cmi = (
        cars.matcher.boxes[cars.weigh("gamma", cars.test, 5, each).patches] for each in ("mi", "cmi")
    )
    assert by_cmi.var(axis=1).sum() > by_mi.var(axis=1).sum()


def test_y_alone_is_the_cubic_of_figure_5(cars):
    assert sorted(terms_of(cars.fit("gamma[features=y]"))) == ["1", "y", "y²", "y³"]
    with pytest.raises(patchbench.UsageError, match=r"colour.*intensity"):
        patchbench.load_plugin("model", "gamma[features=colour]")


def test_a_subclass_adds_hyper_features(cars):
    class Own(Gamma):
        def more_features(self, pixels, boxes):
            return {"depth": boxes[:, 0]}

    own = Own(features=())
    own.fit(cars.training, cars.labels, cars.matcher, np.random.default_rng(0))
    assert sorted(terms_of(own)) == ["1", "depth", "depth²", "depth³"]
    expected = cars.fit("gamma[features=y]").describe(cars.test.queries[0], cars.matcher)
    assert own.describe(cars.test.queries[0], cars.matcher) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    ("values", "complaint"), [(lambda n: np.ones(3), "shape"), (lambda n: np.full(n, np.nan), "NaN")]
)
def test_a_faulty_hyper_feature_is_named(cars, values, complaint):
    class Faulty(Gamma):
        def more_features(self, pixels, boxes):
            return {"depth": values(len(boxes))}

    with pytest.raises(patchbench.PluginError, match=f"depth .*{complaint}"):
        Faulty().fit(cars.training, cars.labels, cars.matcher, np.random.default_rng(0))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["discrete", "gamma-position"])
@pytest.mark.parametrize(("patches", "radius", "flat"), [(1, 4, False), (6, 0, False), (6, 4, True)])
def test_two_identities_are_enough_to_fit(cars, name, patches, radius, flat):
    matcher = replace(cars.bare, boxes=cars.bare.boxes[:patches], radius=radius)
    blank = [matcher.matcher.encode(np.zeros((32, 64), np.uint8))] * 2
    pairs = Pairs(blank, blank) if flat else Pairs(cars.test.queries[:2], cars.test.gallery[:2])
    model = patchbench.load_plugin("model", name).build()
    model.fit([pairs], [np.eye(2, dtype=np.int8)], matcher, np.random.default_rng(0))
    described = np.array([model.describe(query, matcher) for query in cars.test.queries])
    assert np.isfinite(model.evidence(cars.test, described, np.zeros((20, 1), int), matcher).votes).all()
