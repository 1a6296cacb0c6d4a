"""The public functions, the similarity contract, and what they refuse."""

import os
import pickle
import subprocess
import sys

import cv2
import numpy as np
import pytest
from skimage.feature import match_template

import patchbench
from patchbench import DataError, PluginError, UsageError, best_matches
from patchbench.matching import Matcher, learns

IMAGE, OTHER = np.random.default_rng(0).integers(0, 256, (2, 40, 51), dtype=np.uint8)
BOX = [[0, 5, 7, 12, 15]]


def matcher_of(similarity):
    return Matcher(patchbench.load_plugin("similarity", similarity))


def test_agrees_with_opencv_and_scikit_image():
    matcher, template = matcher_of("ncc"), IMAGE[5:17, 7:22]
    (maps,) = matcher.score_maps([matcher.cut(matcher.encode(IMAGE), BOX[0][1:])], [matcher.encode(OTHER)])
    np.testing.assert_allclose(
        maps.scores[0], cv2.matchTemplate(OTHER, template, cv2.TM_CCOEFF_NORMED), atol=1e-4
    )
    np.testing.assert_allclose(maps.scores[0], match_template(OTHER / 255, template / 255), atol=1e-5)


def test_a_bright_faint_template_scores_one_against_itself_and_never_more(path):
    image = IMAGE.copy()
    image[:30, :30] = 254
    image[9, 11] = 255
    matcher = matcher_of("ncc")
    picture = matcher.encode(image.astype(np.float32) / 255)
    (maps,) = matcher.score_maps([matcher.cut(picture, BOX[0][1:])], [picture])
    assert maps.scores[0, 5, 7] == pytest.approx(1, abs=1e-5)
    assert np.abs(maps.scores).max() <= 1


@pytest.mark.parametrize(
    "convert",
    [
        lambda image: image.astype(np.uint16) * 257,
        lambda image: image.astype(">u2"),
        lambda image: image / 255,
        lambda image: image - 1000.0,
        lambda image: image.astype(int).tolist(),
        lambda image: np.asfortranarray(image)[..., None],
        lambda image: np.dstack([image, image, image, OTHER]),
    ],
)
def test_the_type_of_an_array_changes_nothing(convert):
    expected, got = best_matches([IMAGE], BOX, [OTHER]), best_matches([convert(IMAGE)], BOX, [convert(OTHER)])
    np.testing.assert_allclose(got.scores, expected.scores, atol=1e-5)
    assert (got.positions == expected.positions).all()


def test_nothing_to_match():
    assert best_matches([IMAGE], [], [IMAGE > 9]).positions.shape == (0, 1, 2)
    assert best_matches([IMAGE], BOX, []).scores.shape == (1, 0)


@pytest.mark.parametrize(
    ("boxes", "image", "radius", "error", "message"),
    [
        (BOX, IMAGE[:10, :30], None, UsageError, "12×15 pixels.*10×30"),
        ([[0, 25, 30, 12, 15]], IMAGE[:20], 3, UsageError, "no place within the radius"),
        ([[1, 0, 0, 4, 4]], IMAGE, None, UsageError, "names source 1"),
        ([[0, 38, 0, 4, 4]], IMAGE, None, UsageError, "not inside source 0"),
        ([[0, 0, 0, 0, 4]], IMAGE, None, UsageError, "empty"),
        ([[0, 0.5, 0, 4, 4]], IMAGE, None, UsageError, "not whole numbers"),
        ([[0, 0, 4, 4]], IMAGE, None, UsageError, r"shape is \(1, 4\)"),
        (BOX, IMAGE, -1, UsageError, "radius.*-1"),
        (BOX, IMAGE * np.nan, None, DataError, "Image 0 holds NaN"),
        (BOX, np.zeros((40, 40, 2)), None, DataError, r"\(40, 40, 2\)"),
    ],
)
def test_bad_input_is_named(boxes, image, radius, error, message):
    with pytest.raises(error, match=message):
        best_matches([IMAGE], boxes, [image], radius=radius)


@pytest.mark.parametrize("fault", [lambda image: image * np.nan, lambda image: image[1:], lambda image: None])
def test_a_broken_similarity_is_named(fault):
    with pytest.raises(PluginError, match="similarity faulty"):
        best_matches([IMAGE], BOX, [OTHER], patchbench.similarity(name="faulty")(fault))


@pytest.mark.parametrize("stride", [2, 3, 5])
def test_strided_fragments_find_themselves_and_stay_in_bounds(path, stride):
    rng = np.random.default_rng(stride)
    sizes = rng.integers(10, 25, (60, 2))
    boxes = np.column_stack([np.zeros(60, int), rng.integers(np.add(IMAGE.shape, 1) - sizes), sizes])
    images = [IMAGE, OTHER, OTHER[:-2, :-3]]
    matches = best_matches([IMAGE], boxes, images, f"oriented[stride={stride}]", 4)
    np.testing.assert_allclose(matches.scores[:, 0], 1, atol=1e-5)
    assert (matches.positions[:, 0] == boxes[:, 1:3]).all()
    assert np.abs(matches.positions - boxes[:, None, 1:3]).max() <= 4
    assert matches.positions.min() >= 0
    assert (matches.positions + sizes[:, None] <= [image.shape for image in images]).all()


@patchbench.similarity(colour=True)
class Distance:
    def fit(self, images):
        self.gain = len(images)

    def encode(self, image):
        image *= self.gain
        return image

    def score_map(self, template, encoding):
        return -cv2.matchTemplate(encoding, template, cv2.TM_SQDIFF)


def test_a_similarity_that_learns_and_scores_for_itself():
    assert learns(patchbench.load_plugin("similarity", Distance)) and not matcher_of("sift").learns
    image = IMAGE.astype(np.float32) / 255
    matches = best_matches([image, OTHER], BOX, [image, OTHER], Distance, radius=0)
    squares = ((IMAGE / 255 - OTHER / 255)[5:17, 7:22] ** 2).sum()
    np.testing.assert_allclose(matches.scores, [[0, -3 * 2**2 * squares]], atol=1e-2)
    assert (image == IMAGE.astype(np.float32) / 255).all()


def test_a_pickled_matcher_reads_memory_maps(tmp_path):
    matcher = pickle.loads(pickle.dumps(matcher_of("sift")))
    picture = matcher.encode(IMAGE)
    np.save(tmp_path / "encoding.npy", picture.encoding)
    mapped = type(picture)(picture.pixels, np.load(tmp_path / "encoding.npy", mmap_mode="r"))
    assert matcher.find([matcher.cut(mapped, (5, 7, 16, 16))], [mapped]).positions.tolist() == [[[5, 7]]]
    with pytest.raises(UsageError, match="did not make"):
        matcher_of("ncc").find([], [mapped])
    with pytest.raises(UsageError, match="did not cut"):
        matcher_of("oriented[stride=1]").find([matcher.cut(mapped, (5, 7, 16, 16))], [])


def test_compiled_code_follows_an_edit_to_a_callee_and_needs_no_cache(tmp_path):
    header = "from patchbench.matching import compiled\n"
    (tmp_path / "caller.py").write_text(
        f"{header}from callee import g\n@compiled\ndef f(): return g()\nprint(f())"
    )
    for answer, cache in (1, "cache"), (22, "cache"), (333, "caller.py/not-a-folder"):
        (tmp_path / "callee.py").write_text(f"{header}@compiled\ndef g(): return {answer}")
        environment = os.environ | {"PATCHBENCH_CACHE": str(tmp_path / cache)}
        assert (
            int(subprocess.check_output([sys.executable, tmp_path / "caller.py"], env=environment)) == answer
        )
    for stored in (files := list((tmp_path / "cache").rglob("caller.f*.nbc"))):
        stored.write_bytes(stored.read_bytes()[:100])
    (tmp_path / "callee.py").write_text(f"{header}@compiled\ndef g(): return 22")
    environment = os.environ | {"PATCHBENCH_CACHE": str(tmp_path / "cache")}
    assert (
        files
        and int(subprocess.check_output([sys.executable, tmp_path / "caller.py"], env=environment)) == 22
    )


def test_importing_the_api_loads_no_heavy_library():
    code = (
        "import sys; from patchbench.matching import Matcher; assert not {'numba', 'cv2'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
