from itertools import product

import numpy as np
import pytest

from patchbench import load_plugin
from patchbench.contracts import Training, best_threshold
from patchbench.matching import Matcher, ScoreMaps
from patchbench_plugins.classification.candidates import draw_candidates
from patchbench_plugins.classification.counts import log_likelihood_ratios
from patchbench_plugins.classification.holistic import Holistic
from patchbench_plugins.classification.regions import learn_region
from patchbench_plugins.grid import grid_boxes


def test_a_region_grows_along_the_axis_on_which_the_part_moves():
    rng = np.random.default_rng(0)
    labels = np.repeat([1, 0], 60)
    scores = rng.random((120, 25, 25), np.float32) / 2
    # The part wanders sideways, and a decoy lies above or below it in the other images.
    scores[np.arange(60), 12, rng.integers(0, 25, 60)] = 1
    scores[np.arange(60, 120), rng.choice([9, 15], 60), rng.integers(0, 25, 60)] = 1
    region = learn_region(ScoreMaps(scores, np.arange(25) + 8, np.arange(25)), (20, 12), labels)
    assert region.bounds.tolist() == [18, 0, 22, 24]
    assert region.bits == pytest.approx(1)
    np.testing.assert_array_equal(region.scores, scores[:, 10:15].max(axis=(1, 2)))


def test_candidates_are_distinct_of_many_sizes_and_cut_from_the_class():
    members = np.arange(0, 300, 2)
    rows = draw_candidates(members, (96, 128), (16, 24, 32, 40, 48), 8, 12_000, 50, np.random.default_rng(0))
    assert len(np.unique(rows, axis=0)) == 12_000
    assert len(np.unique(rows[:, 3:], axis=0)) == 25
    assert np.isin(rows[:, 0], members).all()
    assert (rows[:, 1:3] + rows[:, 3:] <= (96, 128)).all()


def test_candidates_can_be_every_box_and_are_drawn_from_a_huge_window_without_listing_it():
    rng = np.random.default_rng(0)
    every = np.vstack([grid_boxes((20, 31), *shape, 4) for shape in product((8, 12), (8, 12, 24))])
    np.testing.assert_array_equal(draw_candidates([7], (20, 31), (8, 12, 24), 4, 999, 1, rng)[:, 1:], every)
    rows = draw_candidates([7], (2048, 2048), range(300, 1000), 1, 50, 1, rng)
    assert len(rows) == 50
    assert (rows[:, 1:3] + rows[:, 3:] <= 2048).all()


def test_a_region_scores_the_maximum_within_its_bounds():
    rng, labels = np.random.default_rng(2), np.tile([0, 1], 15)
    for rows, columns in rng.integers(1, 30, (20, 2)):
        scores = rng.normal(size=(30, rows, columns)).astype(np.float32)
        maps = ScoreMaps(scores, 2 * np.arange(rows), 2 * np.arange(columns))
        region = learn_region(maps, tuple(rng.integers(0, 30, 2)), labels)
        top, left, bottom, right = region.bounds // 2
        np.testing.assert_array_equal(
            region.scores, scores[:, top : bottom + 1, left : right + 1].max((1, 2))
        )


def test_weights_are_eq_22_with_half_counts_and_without_the_source():
    found = np.array([[1, 1, 1, 0, 0, 0, 0]], bool)
    weights = log_likelihood_ratios(found, np.array([1, 1, 1, 1, 0, 0, 0]), np.array([0]))
    assert weights == pytest.approx([np.log((2.5 / 4) / (0.5 / 4))])


@pytest.mark.parametrize("similarity", ["ncc", "dncc", "sift", "oriented"])
def test_evidence_is_what_training_saw_but_for_each_source(similarity):
    rng = np.random.default_rng(1)
    matcher = Matcher(load_plugin("similarity", similarity))
    pictures = [matcher.encode(rng.integers(0, 255, (32, 40), np.uint8), index) for index in range(20)]
    labels = np.repeat([1, 0], 10)
    candidates = draw_candidates(np.arange(10), (32, 40), (8, 16), 4, 100, 5, rng)
    training, model, chosen = (
        Training(pictures, labels, np.arange(20), candidates, 4),
        Holistic(),
        np.array([3, 50, 99]),
    )
    model.fit(training, matcher, rng)
    trained, tested = model.refine(chosen, training, matcher, rng), model.evidence(pictures, matcher)
    own = np.arange(20)[:, None] == candidates[chosen, 0]
    np.testing.assert_allclose(tested.scores[own], 1, atol=1e-4)
    assert (trained.scores[own] < 0.99).all()
    np.testing.assert_allclose(trained.scores[~own], tested.scores[~own], atol=1e-4)
    np.testing.assert_allclose(model.evidence(pictures[7:8], matcher).scores[0], tested.scores[7], atol=1e-5)


def test_the_learned_threshold_balances_unequal_classes():
    scores, labels = np.array([0, 1, 2, 3, 4, 5, 6, 7.0]), np.array([0, 0, 0, 0, 1, 0, 0, 1])
    assert best_threshold(scores, labels) == 3.5
