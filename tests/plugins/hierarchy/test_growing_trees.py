"""Hierarchies on images whose parts move, and on noise; and the study that compares them."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from sklearn.metrics import mutual_info_score, roc_auc_score

import patchbench
from patchbench.contracts import Training
from patchbench.data import Dataset
from patchbench.evaluation import Prediction, Truth
from patchbench.matching import Matcher
from patchbench_plugins.classification.holistic import Holistic
from patchbench_plugins.hierarchy.decomposing import Decomposition, Search, examples, sub_boxes
from patchbench_plugins.hierarchy.disturbing import disturbed
from patchbench_plugins.hierarchy.information import fragment_auc, information
from patchbench_plugins.hierarchy.learning import Learner, graded_bits, held_out
from patchbench_plugins.hierarchy.models import GridHierarchy, Hierarchy
from patchbench_plugins.hierarchy.responses import Responses
from patchbench_plugins.hierarchy.tree import Node
from patchbench_plugins.ullman.hierarchies import hierarchy_claims, hierarchy_tests

NCC = Matcher(patchbench.load_plugin("similarity", "ncc"))
PLACES = ((8, 8), (8, 24), (24, 8), (24, 24))


def loose_parts(count, seed, shake=(2, 2), noise=0.6):
    """Four textures in noise, each moved on its own. The other half of the images is noise alone."""
    parts = [
        cv2.GaussianBlur(each, (0, 0), 0.8) * 3 for each in np.random.default_rng(0).normal(size=(4, 8, 8))
    ]
    rng, labels = np.random.default_rng(seed), np.repeat([1, 0], count)
    images = rng.normal(size=(2 * count, 40, 40)) * noise
    for image in images[:count]:
        for part, place in zip(parts, PLACES, strict=True):
            top, left = place + rng.integers(np.negative(shake), np.add(shake, 1))
            image[top : top + 8, left : left + 8] += part
    return np.clip(128 + 25 * images, 0, 255).astype(np.uint8), labels


def pictures_of(images):
    return [NCC.encode(image, index) for index, image in enumerate(images)]


def trained(model, images, labels, box=(8, 8, 24, 24)):
    training = Training(pictures_of(images), labels, np.arange(len(labels)), np.array([[0, *box]]), 2)
    model.refine(np.arange(1), training, NCC, np.random.default_rng(0))
    return model


@pytest.fixture(scope="module")
def hierarchy():
    return trained(Hierarchy(candidates=300), *loose_parts(60, 1))


def test_a_hierarchy_finds_parts_that_a_whole_fragment_cannot_follow(hierarchy):
    images, labels = loose_parts(100, 2)
    whole, parts = (
        roc_auc_score(labels, model.evidence(pictures_of(images), NCC).scores[:, 0])
        for model in (trained(Holistic(), *loose_parts(60, 1)), hierarchy)
    )
    assert 1 - parts < (1 - whole) / 2


def test_only_atomic_fragments_are_matched_and_each_image_stands_alone(hierarchy, monkeypatch):
    pictures, asked, score_maps = pictures_of(loose_parts(3, 3)[0]), set(), NCC.score_maps
    monkeypatch.setattr(
        NCC, "score_maps", lambda looks, *rest: asked.update(looks) or score_maps(looks, *rest)
    )
    together = hierarchy.evidence(pictures, NCC).scores
    assert hierarchy.trees[0].children
    assert asked == {atom.fragments[0] for atom in hierarchy.trees[0].atoms()}
    assert hierarchy.evidence(pictures[4:5], NCC).scores == pytest.approx(together[4:5], abs=1e-3)


def test_depth_zero_is_the_holistic_model():
    tests = pictures_of(loose_parts(5, 2)[0])
    whole, flat = (
        trained(model, *loose_parts(20, 1), (0, 4, 24, 24)) for model in (Holistic(), Hierarchy(depth=0))
    )
    assert flat.evidence(tests, NCC).scores == pytest.approx(whole.evidence(tests, NCC).scores, abs=1e-4)


def test_what_is_kept_is_judged_on_images_that_did_not_choose_it():
    """With labels that mean nothing, a tree that judges itself always grows, and believes in itself."""
    grown = {0: 0, 1 / 3: 0}
    for seed in range(6):
        images, labels = (
            np.random.default_rng(seed).integers(0, 256, (60, 40, 40), np.uint8),
            np.repeat([1, 0], 30),
        )
        for judges in grown:
            model = trained(Hierarchy(candidates=200, judges=judges, depth=1, rois="none"), images, labels)
            grown[judges] += bool(model.trees[0].children)
    assert grown[0] == 6
    assert grown[1 / 3] <= 3


def test_regions_shrink_to_how_the_parts_move():
    images, labels = loose_parts(200, 4, shake=(0, 3), noise=3)
    source = NCC.encode(loose_parts(1, 5, shake=(0, 0), noise=0)[0][0])
    atoms = tuple(Node((NCC.cut(source, (*place, 8, 8)),), place, (4, 4)) for place in PLACES)
    root = Node((NCC.cut(source, (8, 8, 24, 24)),), (8, 8), (0, 0), atoms, (1,) * 4)
    learner = Learner(Responses(pictures_of(images), NCC), labels, 0.01, 3)
    free, shared = (learner.fit_regions(learner.alternate(root), shared) for shared in (False, True))
    assert np.median([atom.reach for atom in free.children], axis=0).tolist() == [0, 3]
    assert {atom.reach for atom in shared.children} == {(0, 3)}


def test_the_grid_tiles_its_fragment():
    tree = trained(GridHierarchy(depth=1, side=0.5, cells=4, penalty=10), *loose_parts(30, 1, (0, 0))).trees[
        0
    ]
    assert [(*each.place, *each.size) for each in tree.children] == [
        (t, k, 12, 12) for t in (8, 20) for k in (8, 20)
    ]


def test_positives_are_widened_by_a_fifth_and_negatives_are_the_nearest_misses():
    members, others = np.r_[np.linspace(0.6, 0.9, 50), np.linspace(0, 0.3, 20)], np.linspace(0, 0.5, 200)
    labels = np.repeat([1, 0], [70, 200])
    used = examples(np.r_[members, others], labels, 0.2)
    assert np.array_equal(used[:70], members >= np.sort(members)[-60])
    assert np.array_equal(used[70:], others >= np.sort(members)[-60])
    assert examples(np.r_[members + 1, others], labels, 0.2)[70:].tolist() == [False] * 130 + [True] * 70


def test_sub_fragments_are_centred_in_the_parent_and_a_quarter_of_it_at_most():
    top, left, height, width = sub_boxes((24, 40), 4, 8).T
    assert (height * width).max() == 24 * 40 / 4
    assert [(top + height / 2).min(), (top + height / 2).max(), (left + width / 2).max()] == [0, 24, 40]
    assert len(sub_boxes((12, 16), 4, 8)) == 0


def test_a_large_fragment_is_decomposed_on_a_coarser_grid():
    images = np.random.default_rng(0).integers(0, 256, (4, 200, 200), np.uint8)
    pictures, labels = pictures_of(images), np.array([1, 1, 0, 0])
    root = Node((NCC.cut(pictures[0], (20, 20, 160, 160)),), (20, 20), (0, 0))
    found, rng = Responses(pictures, NCC).place(root)[()], np.random.default_rng(0)
    parts = Decomposition(root, found, pictures, labels, labels == 1, NCC, Search(), rng)
    assert np.gcd.reduce(parts.boxes, axis=None) == 12


def test_judges_are_whole_groups_of_both_classes():
    labels, groups = np.repeat([1, 0], 60), np.arange(120) // 5
    held = held_out(labels, groups, 1 / 3, np.random.default_rng(0))
    assert np.bincount(labels[held]).tolist() == [20, 20]
    assert not set(groups[held]) & set(groups[~held])
    assert not held_out(labels, np.maximum(groups, 11), 1 / 3, np.random.default_rng(0)).any()


def test_graded_bits_match_the_information_of_two_gaussians():
    rng, labels = np.random.default_rng(0), np.repeat([1, 0], [20_000, 40_000])
    assert graded_bits(rng.normal(2.0 * labels), labels) == pytest.approx(
        0.486, abs=0.01
    )  # Binary input at 0 dB.
    assert graded_bits(np.ones(len(labels)), labels) == graded_bits(-1.0 * labels, labels) == 0


def test_errors_have_the_stated_size():
    pictures = pictures_of(np.random.default_rng(0).integers(0, 256, (1, 120, 120), np.uint8))
    atom = Node((NCC.cut(pictures[0], (40, 40, 40, 40)),), (30, 50), (2, 2))
    wrong = disturbed(atom, pictures, NCC, 0.13, 0.25, np.random.default_rng(0))
    moved = np.add(wrong.place, np.divide(wrong.size, 2)) - (50, 70)
    assert set(wrong.size) <= {35, 45}
    assert np.hypot(*moved) == pytest.approx(10, abs=0.8)
    assert np.subtract(wrong.fragments[0].box[:2], wrong.place).tolist() == [10, -10]


def test_the_metrics_agree_with_scikit_learn():
    rng, labels, rows = np.random.default_rng(0), np.repeat([1, 0], 50), np.arange(100)
    responses = rng.normal(labels[:, None] * np.arange(3)).round(1)
    truth, found = Truth(labels, rows, rows), responses > 0.5
    prediction = Prediction(responses[:, 0], extras={"responses": responses, "found": found})
    assert information(truth, prediction) == pytest.approx(
        np.mean([mutual_info_score(labels, f) for f in found.T]) / np.log(2)
    )
    assert fragment_auc(truth, prediction) == pytest.approx(
        np.mean([roc_auc_score(labels, r) for r in responses.T])
    )
    with pytest.raises(patchbench.Skip, match="fragment-information"):
        information(truth, replace(prediction, extras={}))


def test_the_preset_measures_every_claim_and_draws_the_figures(tmp_path):
    images, labels = loose_parts(90, 6)
    dataset = Dataset.from_arrays(images, np.where(labels, "thing", "background"))
    results = patchbench.run(
        preset="ullman", task="fragment-information[candidates=100,sides=(24,)]", dataset=dataset, budget=2,
        splits=1, jobs=1, out=tmp_path, quiet=True,
    )  # fmt: skip
    assert set(results.frame.status) == {"ok"}
    claims = next(hierarchy_claims(results.run.leaderboard())).rows
    assert not any("not measured" in row[-2] for row in claims)
    bits = results.frame.query("metric == 'information'").set_index("model").value
    assert claims[0][-2].startswith(f"{bits['hierarchy[depth=1]'] / bits['holistic'] - 1:+.1%}")
    assert len(next(hierarchy_tests(results.run)).rows) == 4
    page = (tmp_path / "report.html").read_text()
    for title in (
        "their sub-fragments",
        "Full hierarchies",
        "Atomic fragments",
        "mean gain in ROC",
        "region of interest",
    ):
        assert title in page
