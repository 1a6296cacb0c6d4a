import subprocess
import sys

import cv2
import numpy as np
import pytest
import skimage

from patchbench.data import classes, open_dataset, pairing, read_images, split_class, split_identities
from patchbench.folders import cache_folder


def default_split(dataset):
    train = dataset.settings["car-identification"]["train"]
    return split_identities(dataset, np.random.default_rng(0), train)


def test_listing_data_sets_imports_nothing_heavy():
    code = "import sys, patchbench; patchbench.plugins_in('patchbench_datasets'); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "patchbench.data" in loaded and not {"cv2", "pandas", "sklearn", "scipy", "pooch"} & set(loaded)


def test_lfw_faces_are_those_of_scikit_image():
    dataset = open_dataset("lfw-faces")
    face = next(each for each in dataset.samples if each.name == "image 99")
    np.testing.assert_allclose(read_images([face], None)[0], skimage.data.lfw_subset()[99] * 255, atol=0.51)
    assert face.label == "face" and classes(dataset) == ["face"]


def test_generated_cars_pose_the_papers_problem():
    dataset = open_dataset("generated-cars")
    split = default_split(dataset)
    assert dataset.generated and (len(split.train), len(split.test)) == (2 * 88, 2 * 87)
    assert not dataset.warnings and not any(each.group for each in dataset.samples)


def test_distractors_fill_the_gallery():
    dataset = open_dataset("generated-cars[identities=6,train=2,distractors=9]")
    found = pairing(dataset, default_split(dataset).test)
    assert (len(found.queries), len(found.gallery)) == (4, 13)


def test_cars_follow_their_seed_and_survive_a_damaged_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PATCHBENCH_CACHE", str(tmp_path))
    first = open_dataset("generated-cars[identities=2]")
    stored = max(cache_folder().glob("images/*/*.npz"), key=lambda path: path.stat().st_size)
    stored.write_bytes(stored.read_bytes()[:5000] + bytes(100) + stored.read_bytes()[5100:])
    assert open_dataset("generated-cars[identities=2]").digest == first.digest
    assert open_dataset("generated-cars[identities=2,seed=1]").digest != first.digest


def test_wheels_and_calibration_undo_the_perspective():
    def side_views(perspective):
        dataset = open_dataset(f"generated-cars[identities=6,perspective={perspective}]")
        samples = sorted(dataset.samples, key=lambda each: each.name)
        for sample, image in zip(samples, read_images(samples, None), strict=True):
            calibration = dataset.calibrations[sample.camera]
            wheels = np.array([[sample.landmarks[name][::-1] for name in ("front_wheel", "rear_wheel")]])
            similarity, _ = cv2.estimateAffinePartial2D(
                cv2.perspectiveTransform(wheels, calibration), np.array([[30.0, 48], [96, 48]])
            )
            yield cv2.warpPerspective(image, np.r_[similarity, [[0, 0, 1]]] @ calibration, (128, 64))[
                24:54, 24:104
            ]

    for square, oblique in zip(side_views(0), side_views(1), strict=True):
        assert np.corrcoef(square.ravel(), oblique.ravel())[0, 1] > 0.85


def test_vehicles(photographs):
    dataset = open_dataset("vehicles")
    found = pairing(dataset, default_split(dataset).test)
    assert len(found.queries) == len(found.gallery) == 87
    assert sum(each.subset == "cross-camera" for each in dataset.samples) == 64
    assert not any(each.group for each in dataset.samples)


def test_caltech_loses_its_padding_and_keeps_sittings_whole(photographs):
    dataset = open_dataset("caltech101")
    assert classes(dataset) == ["Faces", "airplanes", "car_side"]
    planes = read_images([each for each in dataset.samples if each.label == "airplanes"][:100], None)
    assert sum(image[:, 0].min() > 245 for image in planes) < 3
    split = split_class(dataset, "Faces", np.random.default_rng(0))
    first = [
        i for i, each in enumerate(dataset.samples) if "Faces/image_0001" < each.name < "Faces/image_0022"
    ]
    assert len(first) == 21 and np.isin(first, split.train).sum() in (0, 21)


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("uiuc-cars", 1328),
        ("horses", 795),
        ("ward", 630),
        ("head-pose", 1170),
        ("coil20", 380),
        ("yale-light", 190),
        ("london-faces", 102),
        ("aflw-faces", 1000),
    ],
)
def test_other_photographs_open_as_they_are(photographs, name, count):
    dataset = open_dataset(name)
    assert (dataset.name, len(dataset.samples), dataset.warnings) == (name, count, ())
