from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.datasets import load_digits

from patchbench.data import Dataset, Sample, duplicates, linking, open_dataset, split_class, units

EDITS = {
    "same": lambda image: image.copy(),
    "recompressed": lambda image: cv2.imdecode(
        cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 30])[1], 1
    ),
    "resized": lambda image: cv2.resize(image, (70, 40), interpolation=cv2.INTER_AREA),
    "brightened": lambda image: (255 * (image / 255) ** 0.7).astype(np.uint8),
    "mirrored": lambda image: image[:, ::-1],
    "cropped": lambda image: image[3:, 4:],
    "cropped and mirrored": lambda image: image[3:, :3:-1],
}


def groups(dataset):
    found = {}
    for sample, unit in zip(dataset.samples, units(dataset), strict=True):
        found.setdefault(unit, []).append(int(sample.name.split()[1]))
    return sorted(sorted(members) for members in found.values() if len(members) > 1)


def with_splits(dataset, splits):
    return replace(
        dataset,
        samples=tuple(
            replace(each, split=split) for each, split in zip(dataset.samples, splits, strict=True)
        ),
    )


@pytest.mark.parametrize("edit", EDITS)
def test_copies_never_straddle_a_random_split(picture, edit):
    images = [picture(seed, 96, 128) for seed in range(20)]
    dataset = open_dataset(
        Dataset.from_arrays(images + [EDITS[edit](each) for each in images[:6]], "ab" * 13)
    )
    assert groups(dataset) == [[i, i + 20] for i in range(6)]
    for seed in range(10):
        split = split_class(dataset, "a", np.random.default_rng(seed))
        assert not set(units(dataset)[split.train]) & set(units(dataset)[split.test])


def test_copies_join_the_groups_that_they_were_in(picture):
    images = [picture(0), picture(1), EDITS["mirrored"](picture(1)), picture(2), picture(3)]
    given = Dataset.from_arrays(images, groups=["x", "x", "y", "y", None])
    assert groups(open_dataset(given)) == [[0, 1, 2, 3]]
    assert groups(open_dataset(given, options={"duplicates": "exact"})) == [[0, 1], [2, 3]]


def test_one_car_from_two_cameras_is_no_duplicate(picture):
    images = [picture(0), EDITS["brightened"](picture(0))]
    dataset = open_dataset(Dataset.from_arrays(images, identities="xx", cameras="ab"))
    assert [each.group for each in dataset.samples] == [None, None] and not dataset.warnings
    copied = open_dataset(Dataset.from_arrays([picture(0)] * 2, identities="xx", cameras="ab"))
    assert "Different cameras share 1 duplicate picture" in copied.warnings[0]


def test_a_fixed_camera_is_not_one_large_duplicate(picture):
    rng = np.random.default_rng(0)
    images = [(picture(0) * 0.9 + rng.uniform(0, 9, (48, 64, 3))).astype(np.uint8) for _ in range(40)]
    dataset = open_dataset(Dataset.from_arrays([*images, images[0]]))
    assert groups(dataset) == [[0, 40]]
    assert any("fixed camera" in note for note in dataset.notes)


def test_tiny_images_are_neither_copies_nor_all_border():
    digits = load_digits()
    dataset = open_dataset(Dataset.from_arrays(digits.images[:300] / 16, digits.target[:300]))
    assert groups(dataset) == [] and not dataset.warnings


def test_flat_images_of_different_shades_are_not_copies():
    assert (
        groups(
            open_dataset(Dataset.from_arrays(np.full((31, 47), shade, np.uint8) for shade in (0, 77, 200)))
        )
        == []
    )


def test_the_search_in_leaves_finds_what_the_exhaustive_one_does(monkeypatch):
    rng = np.random.default_rng(0)
    originals = rng.uniform(30, 220, (2000, 24, 24))
    thumbnails = (
        np.concatenate([originals, originals[:300, :, ::-1] + rng.normal(0, 8, (300, 24, 24))])
        .clip(0, 255)
        .astype(np.uint8)
    )
    exhaustive, _ = duplicates.near_duplicates(thumbnails, np.full(2300, -1))
    assert exhaustive.tolist() == [[i, i + 2000] for i in range(300)]
    monkeypatch.setattr(duplicates, "EXHAUSTIVE", 0)
    np.testing.assert_array_equal(duplicates.near_duplicates(thumbnails, np.full(2300, -1))[0], exhaustive)


@pytest.mark.parametrize("seed", range(5))
def test_components_agree_with_scipy(seed):
    pairs = np.random.default_rng(seed).integers(0, 300, (220, 2))
    _, expected = connected_components(coo_array((np.ones(220), pairs.T), (300, 300)), directed=False)
    np.testing.assert_array_equal(linking.components(300, pairs), expected)


def test_leaks_in_a_given_split_are_named(picture):
    images = [picture(0), picture(1), picture(2), EDITS["recompressed"](picture(2))]
    given = Dataset.from_arrays(images, identities=["007", "007", "b", "c"], groups=[None, "g", "g", None])
    identity, group, copy = open_dataset(with_splits(given, ["train", "test", "train", "test"])).warnings
    assert "1 identity (007)" in identity and "1 group (g)" in group and "image 2 = image 3" in copy
    assert not open_dataset(with_splits(given, ["train"] * 4)).warnings


def test_one_picture_under_two_labels_is_named(picture):
    (warning,) = open_dataset(Dataset.from_arrays([picture(0)] * 2, ["cat", "dog"])).warnings
    assert "Different labels" in warning and "image 0 = image 1" in warning


@pytest.mark.parametrize(
    ("heights", "frame", "cue"),
    [
        ((200, 300), 0, None),  # Both are shrunk to one size before a method sees them.
        ((32, 300), 0, "image size"),
        ((60, 60), 3, "the border"),
        ((400, 400), 20, "the border"),
    ],
)
def test_shortcuts_are_named_if_a_method_can_use_them(picture, heights, frame, cue):
    images = [picture(i, heights[i % 2] + i // 8, heights[i % 2]) for i in range(40)]
    for image in images[::2] if frame else ():
        image[:frame] = image[-frame:] = 255
    warnings = open_dataset(Dataset.from_arrays(images, ["car", "background"] * 20)).warnings
    assert [each.partition(" alone predicts car")[0] for each in warnings] == [f"Shortcut: {cue}"] * bool(cue)


def test_the_frames_of_a_sequence_stay_together_unless_given_groups(picture):
    frames = [Sample(f"image {i}", picture(i), "ab"[i % 2], sequence=str(i // 3)) for i in range(6)]
    assert groups(open_dataset(Dataset("videos", tuple(frames)))) == [[0, 1, 2], [3, 4, 5]]
    for field in ("group", "identity"):
        apart = tuple(replace(each, **{field: each.name}) for each in frames)
        assert groups(open_dataset(Dataset("videos", apart))) == []
    leaky = with_splits(Dataset("videos", tuple(frames)), ["train"] * 4 + ["test"] * 2)
    assert "1 group (sequence 1)" in open_dataset(leaky).warnings[0]


def test_long_shots_of_one_label_are_copies_and_not_a_crowd(picture):
    rng = np.random.default_rng(0)
    frames = [(picture(i // 60) * 0.9 + rng.uniform(0, 9, (48, 64, 3))).astype(np.uint8) for i in range(480)]
    dataset = open_dataset(Dataset.from_arrays(frames, "a" * 240 + "b" * 240))
    assert groups(dataset) == np.arange(480).reshape(8, 60).tolist()
    assert groups(open_dataset(Dataset.from_arrays(frames, "ab" * 240))) == []


def test_overlapping_crops_of_one_image_are_copies(picture):
    scene = picture(0, 100, 300)
    crops = [(0, 0, 40, 40), (10, 20, 40, 40), (0, 100, 40, 40), (0, 138, 40, 40)]
    samples = [Sample(f"image {i}", scene, "a", crop=crop) for i, crop in enumerate(crops)]
    samples.append(Sample("image 4", picture(1, 100, 300), "a", crop=crops[0]))
    assert groups(open_dataset(Dataset("crops", tuple(samples)))) == [[0, 1]]
    assert groups(open_dataset(Dataset("cars", tuple(replace(s, identity=s.name) for s in samples)))) == []


@pytest.mark.parametrize("seed", range(3))
def test_overlaps_agree_with_counting_pixels(seed):
    rng = np.random.default_rng(seed)
    sources, boxes = rng.integers(3, size=60), rng.integers((0, 0, 1, 1), (30, 30, 20, 20), (60, 4))
    covered = np.zeros((60, 3, 50, 50))
    for index, (top, left, height, width) in enumerate(boxes):
        covered[index, sources[index], top : top + height, left : left + width] = 1
    shared = covered.reshape(60, -1) @ covered.reshape(60, -1).T
    expected = np.argwhere(np.triu(4 * shared >= np.minimum.outer(shared.diagonal(), shared.diagonal()), 1))
    assert sorted(np.sort(duplicates.overlapping(sources, boxes)).tolist()) == expected.tolist()


@pytest.mark.parametrize("seed", range(3))
def test_dense_likeness_keeps_its_components(seed):
    places = np.random.default_rng(seed).exponential(1, 200).cumsum()
    alike = (np.abs(places[:, None] - places) < 3) & ~np.eye(200, dtype=bool)
    pairs = np.hstack(list(duplicates._connecting(alike, 5))).T
    np.testing.assert_array_equal(linking.components(200, pairs), connected_components(alike)[1])


@pytest.mark.parametrize(
    "marks",
    [{"landmarks": {"eye": (0.4, 0.6)}}, {"landmarks": {"eye": (-1, -1)}}, {"objects": ((5, 70, 9, 9),)}],
)
def test_marks_that_miss_the_image_are_named(picture, marks):
    (warning,) = open_dataset(Dataset("marked", (Sample("a.png", picture(0), **marks),))).warnings
    assert "outside the image" in warning and "a.png" in warning


def test_order_depends_on_pixels_alone(picture):
    images = [picture(seed) for seed in range(12)]
    one = open_dataset(Dataset.from_arrays(images, "ab" * 6))
    other = open_dataset(Dataset.from_arrays(images[::-1], "xyz" * 4))
    assert [each.digest for each in one.samples] == [each.digest for each in other.samples]
    assert one.digest != other.digest
    assert one.digest == open_dataset(Dataset.from_arrays(images[::-1], "ba" * 6)).digest
