from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import multivariate_normal

import patchbench
from patchbench.matching import Matcher, Matches
from patchbench_plugins.semantic import equivalent_parts
from patchbench_plugins.semantic.context import Company, Sightings, covered, retrieve, tolerance_of
from patchbench_plugins.semantic.equivalence import Members, Retrieval
from patchbench_plugins.semantic.placing import Context, most_likely

SIZE = np.array([16, 16])


def unit_context(count):
    return Context(
        np.zeros((count, 5), int),
        np.zeros((count, 2)),
        np.tile(np.eye(2), (count, 1, 1)),
        np.full(count, 0.6),
        np.zeros(count),
        tolerance=4.0,
    )


def sightings(boxes, positions):
    return Sightings.of(np.array(boxes), Matches(np.ones(positions.shape[:2]), positions))


def test_eq_20_is_corrected_by_the_factor_that_it_drops():
    predictions, rhos = np.array([[0.0, 0], [10, 0]]), np.array([0.8, -0.8])
    precisions = np.linalg.inv([[[1, rho], [rho, 1]] for rho in rhos])
    assert most_likely(predictions[None], precisions, np.ones((1, 2)))[0] == pytest.approx([5, 4])

    (xs, ys), factor = predictions.T, 1 / (1 - rhos**2)
    A, B, D = factor.sum(), rhos.sum(), factor.sum()
    C, E = (rhos * ys - factor * xs).sum(), (rhos * xs - factor * ys).sum()
    y = (A * E + B * C) / (B**2 - A * D)
    assert ((B * y - C) / A, y) == pytest.approx((5, 1.44))


@pytest.mark.parametrize("seed", range(3))
def test_the_place_maximises_eq_18(seed):
    rng = np.random.default_rng(seed)
    predictions, roots = rng.normal(0, 3, (5, 2)), rng.normal(size=(5, 2, 2))
    covariances = roots @ roots.swapaxes(1, 2) + 0.2 * np.eye(2)
    terms = [multivariate_normal(*each) for each in zip(predictions, covariances, strict=True)]
    best = minimize(lambda place: -sum(term.logpdf(place) for term in terms), np.zeros(2)).x
    found = most_likely(predictions[None], np.linalg.inv(covariances), np.ones((1, 5)))[0]
    assert found == pytest.approx(best, abs=1e-3)


def test_false_matches_are_rejected_even_when_they_are_most():
    positions = np.array([[20, 20], [21, 20], [19, 20], [60, 5], [3, 70], [90, 90], [45, 50]])[:, None]
    places, _ = unit_context(7).place(np.zeros((7, 1)), positions)
    assert places[0] == pytest.approx([20, 20], abs=1e-4)


def test_missing_and_discordant_context_both_lower_the_rank():
    exact, loose = [[20, 20]] * 4, [[18, 20], [22, 20], [20, 18], [20, 22]]
    partly = [[20, 20], [20, 20], [70, 0], [0, 70]]
    _, strengths = unit_context(4).place(np.zeros((4, 3)), np.array([exact, loose, partly]).swapaxes(0, 1))
    peak = np.log(0.6 * 32**2 / (2 * np.pi))
    assert strengths == pytest.approx([4 * peak, 4 * (peak - 2), 2 * peak + 2 * np.log(0.4)], abs=1e-4)


def test_the_prior_settles_a_tie_between_two_places():
    positions = np.array([[10, 10], [10, 10], [50, 50], [50, 50]])[:, None]
    context = unit_context(4).with_prior(np.array([[48.0, 48], [52, 51], [50, 49]]))
    assert context.place(np.zeros((4, 1)), positions)[0][0] == pytest.approx([50, 50], abs=1e-3)


def test_company_agrees_with_a_plain_count():
    rng = np.random.default_rng(0)
    places = rng.integers(20, 40, (30, 2)).astype(float)
    boxes = np.array([[source, *(places[source] + [10, -12]), 16, 16] for source in (0, 3)], int)
    positions = (places + np.array([10, -12]) + rng.integers(-7, 8, (2, 30, 2))).astype(int)
    company = Company.of(sightings(boxes, positions), places, 4.8)
    for k, source in enumerate(boxes[:, 0]):
        offsets = np.delete(places - positions[k], source, axis=0)
        together = offsets[(np.abs(offsets - [-10, 12]) <= 4.8).all(axis=1)]
        rate, variances = (len(together) + 0.5) / 30, together.var(axis=0) + 1
        assert company.offsets[k] == pytest.approx(together.mean(axis=0), abs=1e-5)
        assert company.covariances[k] == pytest.approx(np.cov(together.T, bias=True) + np.eye(2), abs=1e-4)
        assert company.weights[k] == pytest.approx(rate / (1 + np.sqrt(variances.max())), abs=1e-5)


def test_retrieval_keeps_steady_company_and_drops_its_overlapping_copy():
    rng = np.random.default_rng(0)
    places = rng.integers(20, 60, (30, 2)).astype(float)
    offsets = np.array([[0, 18], [0, 20], [18, 0], *rng.integers(-18, 18, (30, 2))])
    boxes = np.array([[0, *(places[0] + offset), 16, 16] for offset in offsets], int)
    positions = rng.integers(0, 90, (33, 30, 2))
    positions[:3] = places + offsets[:3, None]
    assert retrieve(sightings(boxes, positions), places, SIZE, 10).boxes.tolist() == boxes[[0, 2]].tolist()


def test_a_part_is_found_by_its_context_where_its_look_has_been_replaced(objects):
    images, corners = objects(12, decoy=True)
    visual = patchbench.best_matches(images, [[0, *corners[0], 16, 16]], images, "dncc").positions[0]
    assert (visual[1:] == [48, 30]).all()
    found = equivalent_parts(images, (*corners[0], 16, 16))
    assert np.abs(found.boxes[:, :2] - corners).max() <= 1


@pytest.mark.parametrize("count", [1, 3])
def test_a_few_images_of_any_size_and_type_are_enough(objects, count):
    images, corners = objects(count)
    images = [np.pad(np.kron(each, np.ones((3, 3))), ((9 * n, 0), (0, 5))) for n, each in enumerate(images)]
    corners = 3 * corners + np.arange(count)[:, None] * [9, 0]
    found = equivalent_parts(images, (*corners[-1], 48, 48), source=count - 1, radius=60)
    assert np.abs(found.boxes[:, :2] - corners).max() <= 3
    assert found.boxes[-1].tolist() == [*corners[-1], 48, 48]
    assert found.order[0] == count - 1


def test_images_without_the_object_rank_last(objects, clutter):
    images, corners = objects(10)
    found = equivalent_parts([*images, *clutter(2), np.zeros((64, 64), np.uint8)], (*corners[0], 16, 16))
    assert set(found.order[-3:]) == {10, 11, 12}


@pytest.mark.parametrize(
    ("box", "options", "message"),
    [
        ((60, 60, 16, 16), {}, "not inside source 0"),
        ((0, 0, 16, 16), {"source": 5}, "source 5"),
        ((0, 0, 2, 16), {}, "2×16"),
        ((0, 0, 60, 60), {}, "room for context"),
        ((0, 0, 16, 16), {"radius": -1}, "radius"),
    ],
)
def test_a_bad_call_is_refused_by_name(objects, box, options, message):
    with pytest.raises(patchbench.UsageError, match=message):
        equivalent_parts(objects(2)[0], box, **options)


def test_refinement_raises_the_weights_and_pure_context_keeps_off_the_part(objects):
    images, corners = objects(12)
    matcher = Matcher(patchbench.load_plugin("similarity", "ncc"))
    members = Members([matcher.encode(image) for image in images], matcher, 10)
    seen, root = members.sight(members.grid([0, 1, 2], SIZE)), np.array([0, *corners[0], 16, 16])
    plain = Retrieval(passes=1, refined=0, looks=False)
    before, after = (each.learn(root, seen, members) for each in (plain, replace(plain, refined=80)))
    for found in before, after:
        parts = members.boxes_at(corners, SIZE)[found.context.boxes[:, 0], 1:]
        assert covered(found.context.boxes[:, 1:], parts).max() <= 0.3
    weights = [
        Company.of(members.sight(each.context.boxes), corners, tolerance_of(SIZE)).weights.mean()
        for each in (before, after)
    ]
    assert weights[1] > weights[0]
