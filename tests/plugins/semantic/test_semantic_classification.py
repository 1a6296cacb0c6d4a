import numpy as np
import pytest
from sklearn.metrics import mutual_info_score

import patchbench
from patchbench.contracts import Training
from patchbench.matching import Matcher
from patchbench_plugins.hierarchy.models import GridHierarchy, Hierarchy
from patchbench_plugins.semantic.equivalence import Members
from patchbench_plugins.semantic.models import Semantic, Visual
from patchbench_plugins.semantic.representing import representatives
from patchbench_plugins.semantic.trees import SemanticHierarchy

RNG = np.random.default_rng


@pytest.fixture(scope="module")
def matcher():
    return Matcher(patchbench.load_plugin("similarity", "ncc"))


def learned(model, images, clutter, root, matcher):
    """Fits a model whose only root is `root`, in the first of `images`. The two classes alternate."""
    mixed = [image for pair in zip(clutter(len(images)), images, strict=True) for image in pair]
    pictures = [matcher.encode(image, index) for index, image in enumerate(mixed)]
    grid = Members(pictures, matcher, None).grid([1, 3, 5], np.array([16, 16]))
    labels = np.arange(len(mixed)) % 2
    training = Training(pictures, labels, np.arange(len(mixed)), np.vstack([[1, *root], grid]), 10)
    model.fit(training, matcher, RNG(0))
    return model, model.refine(np.array([0]), training, matcher, RNG(0))


def test_representatives_are_the_greedy_choice_by_information():
    rng, labels = RNG(0), np.arange(60) % 2
    votes = (rng.random((12, 60)) < 0.2 + 0.3 * labels) * rng.uniform(0.5, 2, (12, 1))

    def information(rows):
        total = votes[rows].sum(axis=0)
        return max(mutual_info_score(labels, total > cut) for cut in np.unique(total) + 1e-6)

    chosen = representatives(votes, labels, 4).tolist()
    assert len(set(chosen)) == 4
    for step in range(4):
        best = max(information([*chosen[:step], k]) for k in range(12) if k not in chosen[:step])
        assert information(chosen[: step + 1]) == pytest.approx(best)


def test_semantic_members_show_the_part_and_visual_ones_only_resemble_it(objects, clutter, matcher):
    images, corners = objects(16)

    def on_the_part(model):
        (part,) = learned(model, images, clutter, (*corners[0], 16, 16), matcher)[0].parts
        return [np.abs(corners[each.source // 2] - each.box[:2]).max() <= 1 for each in part.fragments]

    assert on_the_part(Semantic(members=8)) == [True] * 8
    assert sum(on_the_part(Visual(members=8))) <= 3


def test_a_vote_is_eq_23_and_depends_on_no_other_image(objects, clutter, matcher):
    images, corners = objects(16)
    model, _ = learned(Semantic(members=5), images, clutter, (*corners[0] - 8, 16, 16), matcher)
    tests = [matcher.encode(image) for image in [*objects(6, seed=1)[0], *clutter(6, seed=1)]]
    evidence, (part,) = model.evidence(tests, matcher), model.parts
    found = part.thresholds < matcher.find(part.fragments, tests, [part.region] * 5).scores.T
    assert evidence.votes[:, 0] == pytest.approx(found @ part.weights)
    assert evidence.votes[:6].min() > evidence.votes[6:].max()
    assert model.evidence(tests[:1], matcher).scores == pytest.approx(evidence.scores[:1], abs=1e-5)


def test_a_tree_learns_the_second_look_of_its_part_and_places_it(objects, clutter, matcher):
    looks = [each[:16, :16] for each in clutter(2, seed=5)]

    def two_looks(count, seed):
        images, corners = objects(count, seed=seed)
        for number, (image, (top, left)) in enumerate(zip(images, corners, strict=True)):
            image[top : top + 16, left : left + 16] = looks[number % 2]
        return images, corners

    images, corners = two_looks(16, 0)
    model, _ = learned(SemanticHierarchy(depth=0, upper=1), images, clutter, (*corners[0], 16, 16), matcher)
    assert {each.source // 2 % 2 for each in model.trees[0].fragments} == {0, 1}
    tests, corners = two_looks(8, 1)
    (placed,) = model.interpret([matcher.encode(image) for image in tests], matcher)
    assert np.abs(placed[()].positions - corners).max() <= 1


def test_every_sub_part_moves_with_the_object(objects, clutter, matcher, monkeypatch):
    # The whole fragment is already perfect here, so only the grid would divide it.
    monkeypatch.setattr(Hierarchy, "grow", lambda _, *arguments: GridHierarchy(cells=4).grow(*arguments))
    images, corners = objects(16)
    model, _ = learned(SemanticHierarchy(depth=1), images, clutter, (*corners[0] - 8, 32, 32), matcher)
    tests, corners = objects(6, seed=1)
    (placed,) = model.interpret([matcher.encode(image) for image in tests], matcher)
    assert len(placed) > 1
    offsets = np.array([each.positions - corners for path, each in placed.items() if path])
    assert (offsets == np.median(offsets, axis=1, keepdims=True)).all(axis=2).mean() > 0.8
    assert [each.title for each in model.exhibits()] == [
        "Semantic hierarchy 1",
        "Roots, context and equivalents",
    ]
