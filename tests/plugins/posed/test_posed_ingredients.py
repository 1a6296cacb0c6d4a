import cv2
import numpy as np
import pytest
from scipy import ndimage
from sklearn.gaussian_process.kernels import RBF

from patchbench import UsageError, load_plugin
from patchbench.contracts import Training
from patchbench.matching import Matcher
from patchbench_plugins.baselines.hog_svm import HogSvm, _validated
from patchbench_plugins.classification.candidates import draw_candidates
from patchbench_plugins.classification.counts import without_own_source
from patchbench_plugins.posed._channels import ridge_planes
from patchbench_plugins.posed.contours import Contours
from patchbench_plugins.posed.kernel_ridge import KernelRidge
from patchbench_plugins.posed.model import Posed
from patchbench_plugins.posed.poses import Pose
from patchbench_plugins.posed.whitening import Whitening


def textures(count, shape=(32, 40), seed=0):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(count, *shape)), (0, 1.5, 1.5))
    return list((128 + 200 * noise).clip(0, 255).astype(np.uint8))


def test_ridges_are_scipys_second_derivatives():
    image = textures(1)[0].astype(np.float32) / 255
    planes = ridge_planes(image)
    smooth = ndimage.gaussian_filter(image, 1, mode="reflect")
    across, down = (ndimage.correlate1d(smooth, [1, -2, 1], axis, mode="mirror") for axis in (1, 0))
    assert planes.min() == 0
    np.testing.assert_allclose(planes[..., :2] - planes[..., 4:6], np.dstack([across, down]), atol=1e-5)


@pytest.mark.parametrize("cell", [1, 2, 3, 4])
def test_contours_hardly_change_with_contrast(cell):
    image, contours = textures(1, (33, 43))[0].astype(np.float32) / 255, Contours(cell=cell)
    bright, dim = contours.encode(image), contours.encode(image / 2 + 0.1)
    assert bright.shape == (33 // cell, 43 // cell, 24)
    assert np.corrcoef(bright.ravel(), dim.ravel())[0, 1] > 0.98
    assert dim.mean() > 0.85 * bright.mean()


@pytest.mark.parametrize(("side", "stride"), [(8, 2), (63, 2), (64, 4)])
def test_the_stride_suits_the_training_images_even_blank_ones(side, stride):
    matcher = Matcher(load_plugin("similarity", "contours")).fitted([np.full((side, 70), 9, np.uint8)] * 3)
    assert matcher.stride == stride
    assert not matcher.encode(np.full((side, 70), 200, np.uint8)).encoding.any()


def test_whitening_decorrelates_channels_and_neighbours():
    noise = np.random.default_rng(0).normal(size=(20, 30, 30, 2))
    encodings = ((noise + 0.4 * np.roll(noise, 1, axis=2)) @ [[1, 0.8], [0, 0.6]] + 5).astype(np.float32)
    white = np.array(list(map(Whitening.fit(encodings, 1e-6), encodings)))[:, 1:-1, 1:-1]
    np.testing.assert_allclose(np.cov(white.reshape(-1, 2).T), np.eye(2), atol=0.05)
    assert abs(white.mean()) < 0.02
    assert abs((white[:, :, 1:] * white[:, :, :-1]).mean()) < 0.05


def test_poses_mirror_exactly_and_zoom_about_the_centre():
    image = textures(1)[0]
    np.testing.assert_array_equal(Pose(mirrored=True)(image), image[:, ::-1])
    spot = cv2.circle(np.zeros((41, 61), np.uint8), (38, 16), 3, 255, -1)
    assert ndimage.center_of_mass(Pose(1.25)(spot)) == pytest.approx((15, 40), abs=0.1)


def test_scores_are_the_best_over_poses_less_the_cost_and_never_flatter_a_group():
    rng, images = np.random.default_rng(1), textures(140)
    matcher = Matcher(load_plugin("similarity", "contours")).fitted(images)
    pictures = [matcher.encode(image, index) for index, image in enumerate(images)]
    candidates = draw_candidates(np.arange(10), (32, 40), (8, 16), 4, 100, 5, rng)
    groups, chosen = np.arange(20) // 2, np.array([99, 3, 50])
    training = Training(pictures[:20], np.repeat([1, 0], 10), groups, candidates, 4)
    model = Posed(zooms=(1.25,), cost=0.1)
    trained, tested = model.refine(chosen, training, matcher, rng), model.evidence(pictures, matcher)

    def plain(pose):
        copies = [matcher.encode(pose(image)) for image in images]
        return matcher.best_matches(pictures, candidates[chosen], copies, 4).scores.T

    expected = np.max([plain(np.array), plain(np.fliplr) - 0.1, plain(Pose(1.25)) - 0.1], axis=0)
    np.testing.assert_allclose(tested.scores, expected, atol=1e-4)
    own = groups[:, None] == groups[candidates[chosen, 0]]
    np.testing.assert_allclose(trained.scores[~own], expected[:20][~own], atol=1e-4)
    for k in range(3):
        median = np.median(expected[:10, k][~own[:10, k]])
        np.testing.assert_allclose(trained.scores[own[:, k], k], median, atol=1e-4)
    mirrored = model.evidence([matcher.encode(np.fliplr(images[candidates[99, 0]]))], matcher)
    assert mirrored.scores[0, 0] == pytest.approx(0.9, abs=1e-4)
    assert {panel.image for panel in model.exhibits()[0].rows[0]} == set(candidates[chosen, 0])


def test_a_class_of_one_group_loses_only_the_source():
    scores, labels = np.array([[1, 0.2, 0.4, 0]]), np.array([1, 1, 1, 0])
    assert without_own_source(scores, labels, np.array([0]), labels)[0] == pytest.approx([0.3, 0.2, 0.4, 0])


def test_kernel_ridge_solves_the_weighted_normal_equations():
    rng = np.random.default_rng(2)
    X, y = rng.normal(3, [1, 5, 9, 2], (50, 4)), np.repeat([1, 0], [10, 30])
    standard = (X - X[:40].mean(axis=0)) / X[:40].std(axis=0)
    kernel = RBF(np.sqrt(4 / 0.8))(standard, standard[:40])
    weights = 20 / np.bincount(y)[y]
    system = np.block([[kernel[:40] + np.diag(0.03 / weights), np.ones((40, 1))], [np.ones(40), 0]])
    *duals, bias = np.linalg.solve(system, [*(2 * y - 1), 0])
    found = KernelRidge().fit(X[:40], y).decision_function(X[40:])
    np.testing.assert_allclose(found, kernel[40:] @ duals + bias, atol=1e-6)


def test_kernel_ridge_learns_a_ring_from_few_landmarks():
    X = np.random.default_rng(3).normal(size=(3000, 2))
    y = np.hypot(*X.T) < 1.2
    assert ((KernelRidge(landmarks=30).fit(X, y).decision_function(X) > 0) == y).mean() > 0.93


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("similarity", "contours[sigmas=()]"),
        ("similarity", "contours[shrinkage=0]"),
        ("model", "posed[zooms=(0)]"),
        ("classifier", "kernel-ridge[alpha=-1]"),
    ],
)
def test_senseless_parameters_are_refused(kind, name):
    with pytest.raises(UsageError, match="got"):
        load_plugin(kind, name)


def test_the_baseline_trains_on_mirrored_copies_where_they_validate_better():
    """The class faces either way, but one group holds all that face left."""
    images, labels = textures(60, (32, 32)), np.repeat([1, 0], 30)
    pattern = textures(1, (32, 32), seed=5)[0] // 2
    for k in range(30):
        images[k] = images[k] // 2 + (np.fliplr(pattern) if k < 15 else pattern)
    copying, told = HogSvm((8,), (1,), copies=True), HogSvm((8,), (1,))
    copying.fit(images, labels, np.arange(60) // 15)
    told.fit([*images, *map(np.fliplr, images)], np.tile(labels, 2), np.arange(120))
    np.testing.assert_allclose(copying.weights, told.weights, atol=1e-5)


def test_the_baseline_never_validates_on_an_image_whose_copy_trained():
    rng = np.random.default_rng(4)
    rows, labels = np.tile(rng.normal(size=(100, 300)), (2, 1)), np.tile([0, 1], 50)
    assert _validated(rows @ rows.T, [1], labels, [(np.arange(50), np.arange(50, 100))]) < 0.7
