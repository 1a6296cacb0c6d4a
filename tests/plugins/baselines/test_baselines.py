import numpy as np
import pytest
import skimage.feature
from scipy.ndimage import gaussian_filter

from patchbench.matching import grey
from patchbench_plugins.baselines.colour_histogram import ColourHistogram
from patchbench_plugins.baselines.direct import Direct
from patchbench_plugins.baselines.hog_svm import HogSvm, hog


def scores(baseline, queries, gallery):
    return baseline.compare(baseline.describe(queries), baseline.describe(gallery))


def test_direct_overcomes_a_slight_misalignment_and_gives_a_flat_image_zero():
    noise = gaussian_filter(np.random.default_rng(0).normal(size=(4, 80, 80)), (0, 2, 2))
    scenes = (128 + 200 * noise).clip(0, 255).astype(np.uint8)
    queries, gallery = list(scenes[:, :64, :64]), [*scenes[:, 6:70, 4:68], np.full((64, 64), 9, np.uint8)]
    found = scores(Direct(), queries, gallery)
    assert found.diagonal().min() > 0.95
    assert found[:, :4][~np.eye(4, dtype=bool)].max() < 0.5
    assert (found[:, 4] == 0).all()
    assert scores(Direct(shift=0), queries, gallery).diagonal().max() < 0.6


def test_direct_is_the_best_correlation_of_the_centre_with_a_shifted_window():
    images = np.random.default_rng(0).integers(0, 256, (5, 12, 20), np.uint8)
    planes = Direct().describe(images)
    expected = [
        [
            max(
                np.corrcoef(a[3:9, 3:17].ravel(), b[y : y + 6, x : x + 14].ravel())[0, 1]
                for y, x in np.ndindex(7, 7)
            )
            for b in planes
        ]
        for a in planes[:2]
    ]
    assert Direct().compare(planes[:2], planes) == pytest.approx(np.array(expected), abs=1e-5)


def test_a_colour_histogram_sees_colour_and_not_orientation():
    red = np.random.default_rng(1).integers(0, (255, 60, 60), (20, 20, 3)).astype(np.uint8)
    same, blue = scores(ColourHistogram(), [red], [red[::-1].copy(), red[..., ::-1].copy()])[0]
    assert same == pytest.approx(1, abs=1e-5)
    assert blue < 0.5


@pytest.mark.parametrize(
    "groups", [np.arange(20), np.tile([0, 1], 10)], ids=["many groups", "too few to fold"]
)
def test_hog_svm_tells_stripes_apart(groups):
    rng = np.random.default_rng(2)
    stripes = 60 * np.sin(np.arange(32) / 2) + 100
    labels = np.tile([0, 1], 20)
    images = [
        ((stripes if label else stripes[:, None]) + rng.normal(0, 9, (32, 32))).astype(np.uint8)
        for label in labels
    ]
    baseline = HogSvm()
    baseline.fit(images[:20], labels[:20], groups)
    found = baseline.scores(images[20:])
    assert found[1::2].min() > found[::2].max()


@pytest.mark.parametrize(("shape", "cell", "block"), [((40, 50), 4, 2), ((35, 27, 3), 8, 2), ((9, 30), 5, 1)])
def test_hog_is_scikit_images(shape, cell, block):
    image = (
        np.random.default_rng(3).integers(0, 4, shape).astype(np.uint8) * 70
    )  # Many gradients lie on an axis.
    image[:17, :17] = 9
    expected = skimage.feature.hog(grey(image), 9, (cell, cell), (block, block), feature_vector=False)
    np.testing.assert_allclose(hog(image, cell, block), expected.reshape(*expected.shape[:2], -1), atol=1e-5)
