from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.datasets import load_digits

from patchbench.data import Dataset, duplicates, open_dataset, split_class, units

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
    exhaustive, _ = duplicates.near_duplicates(thumbnails, 50)
    assert exhaustive.tolist() == [[i, i + 2000] for i in range(300)]
    monkeypatch.setattr(duplicates, "EXHAUSTIVE", 0)
    np.testing.assert_array_equal(duplicates.near_duplicates(thumbnails, 50)[0], exhaustive)


@pytest.mark.parametrize("seed", range(5))
def test_components_agree_with_scipy(seed):
    pairs = np.random.default_rng(seed).integers(0, 300, (220, 2))
    _, expected = connected_components(coo_array((np.ones(220), pairs.T), (300, 300)), directed=False)
    np.testing.assert_array_equal(duplicates.components(300, pairs), expected)


def test_leaks_in_a_given_split_are_named(picture):
    images = [picture(0), picture(1), picture(2), EDITS["recompressed"](picture(2))]
    given = Dataset.from_arrays(images, identities=["007", "007", "b", "c"], groups=[None, "g", "g", None])
    identity, group, copy = open_dataset(with_splits(given, ["train", "test", "train", "test"])).warnings
    assert "1 identity (007)" in identity and "1 group (g)" in group and "image 2 = image 3" in copy
    assert not open_dataset(with_splits(given, ["train"] * 4)).warnings


def test_one_picture_under_two_labels_is_named(picture):
    (warning,) = open_dataset(Dataset.from_arrays([picture(0)] * 2, ["cat", "dog"])).warnings
    assert "Different labels" in warning and "image 0 = image 1" in warning


@pytest.mark.parametrize("cue", ["image size", "the border", None])
def test_shortcuts_are_named(picture, cue):
    rng = np.random.default_rng(0)
    images = [picture(i, 40 + rng.integers(9) + 20 * (i % 2) * (cue == "image size"), 60) for i in range(60)]
    if cue == "the border":
        for image in images[::2]:
            image[:3] = image[-3:] = 255
    warnings = open_dataset(Dataset.from_arrays(images, ["car", "background"] * 30)).warnings
    assert [each.partition(" alone predicts car")[0] for each in warnings] == [f"Shortcut: {cue}"] * bool(cue)


def test_order_depends_on_pixels_alone(picture):
    images = [picture(seed) for seed in range(12)]
    one = open_dataset(Dataset.from_arrays(images, "ab" * 6))
    other = open_dataset(Dataset.from_arrays(images[::-1], "xyz" * 4))
    assert [each.digest for each in one.samples] == [each.digest for each in other.samples]
    assert one.digest != other.digest
    assert one.digest == open_dataset(Dataset.from_arrays(images[::-1], "ba" * 6)).digest
