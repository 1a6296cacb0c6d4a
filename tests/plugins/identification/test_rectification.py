from dataclasses import replace

import numpy as np
import pytest

import patchbench
from patchbench.data import Dataset, Sample, open_dataset, read_images
from patchbench.registry.catalogue import installed
from patchbench_plugins.rectification.calibrations import calibrations_of
from patchbench_plugins.rectification.images import read_rectified, rectified, wheels_in
from patchbench_plugins.rectification.warps import fitted, moved, side_view, warped

SIZE = 64, 128


@pytest.fixture(scope="module")
def slanted():
    return open_dataset(
        "generated-cars", installed(), options={"identities": 20, "perspective": 1.0, "seed": 5}
    )


def wheels_of(sample):
    return np.array([sample.landmarks[name][::-1] for name in ("front_wheel", "rear_wheel")])


def warps_of(dataset, how, train=range(10)):
    images, said = rectified(dataset, how, None, SIZE, np.array(train))
    return images.chunks[0].arguments["details"], said


@pytest.mark.parametrize(("how", "tolerance"), [("wheels", 1e-6), ("found-wheels", 2)])
def test_the_true_wheels_land_in_their_places(slanted, how, tolerance):
    warps, _ = warps_of(slanted, how)
    landed = [
        moved(warp, wheels_of(each))
        for warp, each in zip(warps, slanted.samples, strict=True)
        if warp is not None
    ]
    errors = np.abs(
        np.array(landed) - [(0.21 * 128 - 0.5, 0.8 * 64 - 0.5), (0.79 * 128 - 0.5, 0.8 * 64 - 0.5)]
    )
    assert (errors.max(axis=(1, 2)) < tolerance).sum() >= 38


def test_rectified_views_of_one_car_are_more_alike_than_its_crops(slanted):
    def likeness(images):
        sides = np.array(images)[
            np.argsort([each.identity for each in slanted.samples]), 30:55, 25:105
        ].reshape(20, 2, -1)
        return np.mean([np.corrcoef(pair)[0, 1] for pair in sides])

    upright = read_rectified(slanted.samples, SIZE, warps_of(slanted, "wheels")[0])
    assert likeness(upright) > max(0.8, likeness(read_images(slanted.samples, SIZE)) + 0.2)


def test_without_wheels_the_crop_is_kept_and_counted_aloud(slanted, caplog):
    blank = replace(
        slanted.samples[0], name="wall", source=np.full(SIZE, 90, np.uint8), landmarks={}, checksum=""
    )
    dataset = replace(slanted, samples=(blank, *slanted.samples[1:4]))
    warps, said = warps_of(dataset, "wheels")
    assert "given for 3 and sought in 1. That failed for 1 of 4, whose crops were kept: wall." in said
    assert said in caplog.text
    assert np.array_equal(read_rectified(dataset.samples, SIZE, warps)[0], blank.source)


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (900, 2), (200, 300)])
def test_noise_of_any_shape_has_no_wheels(shape):
    assert wheels_in(np.random.default_rng(0).integers(0, 256, shape, np.uint8), np.eye(3)) is None


def test_wheels_are_found_in_most_photographs_of_cars_and_few_others(photographs):
    dataset = open_dataset("caltech101", installed())
    found = {}
    for label in {each.label for each in dataset.samples if each.label.lower().startswith(("car", "back"))}:
        images = read_images([each for each in dataset.samples if each.label == label][:40], None)
        found[label == "car_side"] = sum(wheels_in(image, np.eye(3)) is not None for image in images)
    assert found[True] >= 35
    assert found[False] <= 6


def test_a_car_that_faces_right_is_mirrored_and_stays_upright():
    wheels_and_roof = moved(
        side_view(np.array([(90.0, 50), (20, 50)]), SIZE), np.array([(90.0, 50), (20, 50), (55, 10)])
    )
    front, rear, roof = wheels_and_roof
    assert front[0] < rear[0]
    assert roof[1] < front[1]


def test_landmarks_give_an_affine_warp_unless_they_lie_on_a_line():
    warp, points = (
        np.array([[1.2, 0.3, 4], [-0.1, 0.8, 7], [0, 0, 1]]),
        np.array([(0.0, 0), (30, 2), (10, 25)]),
    )
    assert fitted(points, moved(warp, points)) == pytest.approx(warp)
    line = np.array([(0.0, 0), (10, 0), (30, 0)])
    assert fitted(line, 2 * line[:, ::-1]) == pytest.approx(np.array([[0, -2, 0], [2, 0, 0], [0, 0, 1]]))
    assert fitted(np.ones((2, 2)), line[:2]) is None


def test_landmarks_go_to_their_mean_places_in_the_training_images():
    def sample(**landmarks):
        return Sample("image", np.zeros(SIZE, np.uint8), landmarks=landmarks, shape=SIZE)

    samples = (
        sample(a=(10, 20), b=(12, 80)),
        sample(a=(20, 30), b=(22, 100)),
        sample(a=(50, 5), b=(30, 40)),
        sample(a=(1, 1)),
    )
    warps, said = warps_of(Dataset("faces", samples), "landmarks", train=[0, 1])
    assert moved(warps[2], np.array([(5, 50), (40, 30)])) == pytest.approx(np.array([(25, 15), (90, 17)]))
    assert warps[3] is None
    assert "1 of 4" in said
    with pytest.raises(patchbench.DataError, match="at least two parts"):
        warps_of(Dataset("faces", samples), "landmarks", train=[3])


def test_shrinking_averages_fine_detail():
    stripes = np.tile(np.uint8([0, 255]), (64, 64))
    assert np.abs(warped(stripes, np.diag([0.25, 0.25, 1]), (14, 30))[2:, 2:] - 127.5).max() < 10


def test_a_file_of_calibrations_overrides_the_data_sets(slanted, tmp_path):
    (file := tmp_path / "cameras.toml").write_text("cam_b = [[2, 0, 0], [0, 1, 0], [0, 0, 1]]")
    found = dict(zip((each.camera for each in slanted.samples), calibrations_of(slanted, file), strict=True))
    assert np.array_equal(found["cam_a"], slanted.calibrations["cam_a"])
    assert np.array_equal(found["cam_b"], np.diag([2, 1, 1]))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("cam_a = [", "Cannot read"),
        ("cam_c = 1", "cam_c"),
        ("cam_a = [[1, 0], [0, 1]]", "no invertible matrix"),
        ("cam_a = 'level'", "no invertible matrix"),
        ("cam_a = [[1, 0, 0], [1, 0, 0], [0, 0, 1]]", "no invertible matrix"),
        ("cam_a = [[1, 0, 0], [0, 1, 0], [-0.02, 0, 1]]", "horizon"),
    ],
)
def test_a_bad_calibration_names_its_file(slanted, tmp_path, text, complaint):
    (file := tmp_path / "cameras.toml").write_text(text)
    with pytest.raises(patchbench.DataError, match=complaint) as raised:
        calibrations_of(slanted, file)
    assert "cameras.toml" in str(raised.value)
