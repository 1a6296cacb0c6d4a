from itertools import product

import cv2
import numpy as np
import pytest
from scipy.linalg import fractional_matrix_power
from scipy.ndimage import gaussian_filter

import patchbench
from patchbench.matching import Matcher
from patchbench_plugins.aligned.cohort import STRANGER, Cohort, draw_cohort
from patchbench_plugins.aligned.regions import RegionMetric, Whitening, region_statistics
from patchbench_plugins.aligned.sampling import CELLS, Sampler
from patchbench_plugins.aligned.search import UNIT, Search, Sought
from patchbench_plugins.grid import grid_boxes


def plain_search(patches, anchors, image, reach, slack):
    maps = np.einsum("vkd,yxd->vkyx", patches.astype(float), image.astype(float)) / UNIT**2

    def near(view, k, shift, steps, strain):
        y, x = np.indices(image.shape[:2]) - (anchors[view, k] + shift)[:, None, None]
        return (maps[view, k] - strain * (y * y + x * x))[steps(y, x)].max(initial=0)

    def tally(pose):
        square = lambda y, x: np.maximum(abs(y), abs(x)) <= 1  # noqa: E731
        return sum(near(pose[0], k, pose[1:], square, 0) ** 2 for k in range(patches.shape[1]))

    pose = max(product(range(len(patches)), *[range(-reach, reach + 1)] * 2), key=tally)
    disc = lambda y, x: y * y + x * x <= slack**2  # noqa: E731
    return pose, [near(pose[0], k, pose[1:], disc, 0.005) for k in range(patches.shape[1])]


@pytest.mark.parametrize("seed", range(3))
def test_the_search_agrees_with_a_plain_one(seed):
    rng = np.random.default_rng(seed)
    patches, gallery = (
        rng.integers(-40, 40, (2, 18, 9), np.int8),
        rng.integers(-40, 40, (9, 5, 7, 9), np.int8),
    )
    anchors = rng.integers(-4, 10, (2, 18, 2))  # Some lie outside the image.
    found = Search(anchors, 2, 2)([Sought(patches, np.arange(18))], list(gallery))
    for g in (0, 5, 8):
        pose, scores = plain_search(patches, anchors, gallery[g], 2, 2)
        assert tuple(found.poses[0, g]) == pose
        np.testing.assert_allclose(found.scores[0, g], scores, atol=1e-4)


@pytest.mark.parametrize(("scale", "mirrored"), [(0.75, False), (1.3, False), (1.3, True)])
def test_a_scale_a_shift_and_a_mirror_are_recovered(scale, mirrored):
    image = gaussian_filter(np.random.default_rng(0).normal(size=(64, 80)), 2).astype(np.float32)
    across = -scale if mirrored else scale
    warp = np.array([[across, 0, 39.5 * (1 - across) + 8], [0, scale, 31.5 * (1 - scale) - 4]])
    seen, scales, boxes = (
        cv2.warpAffine(image, warp, (80, 64)),
        (0.75, 1, 1.3),
        grid_boxes((64, 80), 16, 16, 8),
    )
    sampler, which = Sampler.of(boxes, (64, 80), 1, scales, True, 1), np.arange(len(boxes))

    def described(x):
        return np.rint(UNIT * x / (np.linalg.norm(x, axis=-1, keepdims=True) + 1e-9)).astype(np.int8)

    patches = sampler.patches([image[..., None], image[:, ::-1, None]], which)
    search = Search(sampler.anchors, 4, 2)
    found = search([Sought(described(patches), which)], [described(sampler.gallery(seen[..., None]))])
    view, *shift = found.poses[0, 0]
    assert view == scales.index(scale) + 3 * mirrored
    assert np.abs(np.subtract(shift, (-1, 2))).max() <= 1
    middle = len(boxes) // 2  # Its centre is the image's, so it moves by the shift alone.
    assert (found.places[0, 0, middle] * sampler.hop - boxes[middle, :2]).tolist() == [-4, 8]


def test_a_cell_is_the_mean_around_its_centre():
    ramps = np.moveaxis(np.indices((24, 24), np.float32) * 2 + 1, 0, -1)  # Each cell's place, at stride 2.
    sampler = Sampler.of(grid_boxes((48, 48), 16, 16, 8), (48, 48), 2, (1,), False, 1.5)
    cells = sampler.unscaled(ramps)[12].reshape(CELLS, CELLS, 2)
    np.testing.assert_allclose(cells[..., 0], np.tile(np.arange(14, 35, 4), (CELLS, 1)), rtol=1e-5)


def test_whitening_is_the_inverse_root_of_the_shrunk_covariance():
    rng = np.random.default_rng(0)
    rows, others = rng.normal(size=(2, 6, 20)).astype(np.float32)
    covariance = (rows.T @ rows).astype(float)
    ridge = 0.02 * np.trace(covariance)
    root = fractional_matrix_power(covariance / ridge + np.eye(20), -0.5)
    np.testing.assert_allclose(Whitening.of(rows, 0.02)(others), others @ root, atol=1e-4)


def test_the_metric_of_regions_learns_to_ignore_what_varies_within_identities():
    rng = np.random.default_rng(0)
    nuisance = rng.normal(size=(3, 50))
    views = (rng.normal(size=(60, 1, 50)) + 4 * rng.normal(size=(60, 2, 3)) @ nuisance).astype(np.float32)
    metric = RegionMetric.of(views[:30].reshape(60, 50), np.arange(30).repeat(2))
    hits = [
        ((x[:, 0] @ x[:, 1].T).argmax(axis=1) == np.arange(30)).mean()
        for x in (views[30:], metric(views[30:]))
    ]
    assert hits[0] < 0.3
    assert hits[1] == 1


@pytest.mark.parametrize("shape", [(8, 8), (8, 200, 3), (90, 30, 3)])
@pytest.mark.parametrize("level", [0, 255])
def test_flat_images_of_any_shape_have_finite_descriptions(shape, level):
    image = np.full(shape, level, np.uint8)
    assert np.isfinite(region_statistics(image)).all()
    assert (
        not Matcher(patchbench.load_plugin("similarity", "edge-colour"))
        .encode(image)
        .encoding[..., :10]
        .any()
    )


def test_an_edge_excites_one_orientation_whatever_its_contrast():
    matcher, responses = Matcher(patchbench.load_plugin("similarity", "edge-colour")), []
    for bright in (120, 240):
        image = np.repeat([[0] * 16 + [bright] * 16], 32, axis=0).astype(np.uint8)
        responses.append(matcher.encode(image).encoding[8, 8, :8])
    assert responses[0][1:].max() < 0.01 * responses[0][0]
    assert responses[1][0] / responses[0][0] < 1.1


def test_what_is_usual_comes_from_one_camera_and_never_from_the_own_identity():
    cohort = Cohort(np.arange(20), ["a"] * 10 + ["b"] * 10)
    scores = np.tile(np.repeat([1.0, 5.0], 10)[:, None], (2, 1, 1))
    scores[:, 3] = 100
    own, stranger = cohort.usual(scores, np.array([3, STRANGER]), "a")[:, 0]
    assert own == pytest.approx(1)
    assert stranger > scores[1, :10].mean()  # A look-alike counts for more than its share.
    assert cohort.usual(scores, np.array([3, STRANGER]), "b") == pytest.approx(5)
    assert 1 < cohort.usual(scores, np.array([3, 3]), "new")[0, 0] < 5


def test_many_cameras_share_one_total():
    cameras = [str(k % 12) for k in range(1200)]
    drawn = draw_cohort(np.arange(1200) >= 600, cameras, 40, np.random.default_rng(0))
    assert drawn.min() >= 600
    assert np.bincount(drawn % 12).tolist() == [10] * 12


def test_a_grid_too_fine_for_memory_is_refused():
    with pytest.raises(patchbench.UsageError, match="Raise patch"):
        Sampler.of(grid_boxes((2048, 2048), 4, 4, 64), (2048, 2048), 2, (1,), False, 1)
