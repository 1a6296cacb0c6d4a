import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import patchbench
from patchbench.matching import Matcher
from patchbench_plugins.similarities.oriented import oriented_channels

NAMES = ["ncc", "dncc", "sift", "oriented", "colour"]
IMAGE = np.random.default_rng(0).integers(0, 256, (25, 25), dtype=np.uint8)


def encoded(name, image):
    return Matcher(patchbench.load_plugin("similarity", name)).encode(image).encoding


@pytest.mark.parametrize("name", NAMES)
def test_a_tiny_patch_matches_itself_under_other_light_and_a_flat_one_matches_nothing(name):
    flat = np.full((25, 25), 201, np.uint8)
    boxes = [[0, 0, 0, 25, 25], [0, 9, 3, 8, 8], [1, 0, 0, 25, 25]]
    scores = patchbench.best_matches([IMAGE, flat], boxes, [IMAGE / 600 + 0.3, flat], name).scores
    np.testing.assert_allclose(scores[:2, 0], 1, atol=1e-4)
    assert not scores[2].any() and not scores[:, 1].any()


def test_dncc_is_a_signed_difference_of_gaussians():
    expected = gaussian_filter(IMAGE / 255, 1) - gaussian_filter(IMAGE / 255, 1.8)
    np.testing.assert_allclose(encoded("dncc", IMAGE)[..., 0], expected, atol=1e-4)


@pytest.mark.parametrize("degrees", [0, 30, 90, 200, 350])
def test_a_ramp_fills_the_channels_of_its_direction(degrees):
    rows, columns = np.mgrid[-12:13, -12:13]
    ramp = 0.5 + 0.01 * (columns * np.cos(np.radians(degrees)) + rows * np.sin(np.radians(degrees)))
    apart = (degrees - 45 * np.arange(8) + 180) % 360 - 180
    np.testing.assert_allclose(
        oriented_channels(ramp)[12, 12], 0.01 * np.cos(np.radians(apart)).clip(0), atol=1e-6
    )
    np.testing.assert_allclose(encoded("sift", ramp)[6, 6], 0.01 * (1 - abs(apart) / 45).clip(0), atol=1e-6)


def test_eight_channels_make_one_correlation():
    other = IMAGE.T
    score = patchbench.best_matches([IMAGE], [[0, 0, 0, 25, 25]], [other], "oriented").scores[0, 0]
    assert score == pytest.approx(
        np.corrcoef([encoded("oriented", each).ravel() for each in (IMAGE, other)])[0, 1], abs=1e-5
    )


def test_colour_tells_paints_apart():
    red, darker, blue = (
        IMAGE[..., None] / 2550 + paint for paint in [(0.8, 0.2, 0.2), (0.6, 0.1, 0.1), (0.2, 0.2, 0.8)]
    )
    scores = patchbench.best_matches([red], [[0, 4, 4, 16, 16]], [darker, blue], "colour", 0).scores[0]
    assert scores[0] > 0.9 and scores[1] < 0.2


@pytest.mark.parametrize("name", ["dncc[sigma=-1]", "dncc[sigma=0]", "dncc[ratio=1]", "sift[stride=0]"])
def test_senseless_parameters_are_refused(name):
    with pytest.raises(patchbench.PatchbenchError):
        encoded(name, IMAGE)
