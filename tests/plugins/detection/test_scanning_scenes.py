"""A scan gives each window what it would get alone, and the task finds objects in a user's scenes."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

import patchbench
from patchbench.contracts import Training
from patchbench.data import Dataset, Sample, open_dataset
from patchbench.matching import Matcher, Picture
from patchbench_plugins.baselines.hog_svm import HogSvm
from patchbench_plugins.classification.holistic import Holistic
from patchbench_plugins.detection.task import Detection
from patchbench_plugins.hierarchy.models import GridHierarchy

WINDOW = (24, 40)
SMALL = "detection[candidates=300,negatives=40,mosaics=3,per_octave=3,largest=2.1,spacing=2]"


def clutter(rng, *shape):
    noise = cv2.GaussianBlur(rng.normal(size=shape), (0, 0), 1.5)
    return np.clip(128 + 40 * noise / noise.std(), 0, 255).astype(np.uint8)


def cart(rng, scale=1):
    image = clutter(rng, *WINDOW)
    cv2.rectangle(image, (3, 5), (36, 14), 230, -1)
    for column in (10, 29):
        cv2.circle(image, (column, 17), 4, 10, -1)
    return cv2.resize(image, None, fx=scale, fy=scale)


def scene(rng, scale):
    image, box = clutter(rng, 64, 110), cart(rng, scale)
    top, left = (int(rng.integers(room + 1)) for room in np.subtract(image.shape, box.shape))
    image[top : top + len(box), left : left + box.shape[1]] = box
    return image, (top, left, *box.shape)


def crops(rng, count=12):
    return [cart(rng) for _ in range(count)] + [clutter(rng, *WINDOW) for _ in range(count)], np.repeat(
        [1, 0], count
    )


@pytest.mark.parametrize(("similarity", "step"), [("ncc", 3), ("oriented", 2), ("sift", 4)])
@pytest.mark.parametrize("model", [Holistic, GridHierarchy])
def test_a_scan_gives_each_window_its_own_evidence(model, similarity, step, monkeypatch):
    rng, matcher = np.random.default_rng(0), Matcher(patchbench.load_plugin("similarity", similarity))
    images, labels = crops(rng, 6)
    # The grid's sub-fragments cannot leave the window from here. Whole fragments never do.
    boxes = [[0, 8, 12, 8, 16]] + [[1, 0, 0, 16, 16], [2, 12, 28, 12, 12]] * (model is Holistic)
    pictures = [matcher.encode(image, index) for index, image in enumerate(images)]
    built = model(region=0.5 if model is Holistic else 0)
    built.refine(
        np.arange(len(boxes)), Training(pictures, labels, np.arange(12), np.array(boxes), 2), matcher, rng
    )
    whole, cell = matcher.encode(clutter(rng, 35, 53)), matcher.stride
    windows = [
        Picture(
            whole.pixels[top:, left:][:24, :40],
            whole.encoding[top // cell :, left // cell :][: 24 // cell, : 40 // cell],
        )
        for top in range(0, 12, step)
        for left in range(0, 14, step)
    ]
    expected, asked, score_maps = built.evidence(windows, matcher), [], matcher.score_maps
    monkeypatch.setattr(
        matcher, "score_maps", lambda looks, *rest: asked.extend(looks) or score_maps(looks, *rest)
    )
    assert built.scan(whole, WINDOW, step, matcher).scores == pytest.approx(expected.scores, abs=2e-3)
    assert 0 < len(asked) == len(set(asked))


@pytest.mark.parametrize(("cell", "step"), [(4, 4), (8, 2), (4, 6)])
def test_hog_scans_as_it_scores(cell, step):
    rng, baseline = np.random.default_rng(1), HogSvm(cells=(cell,), C=(0.1,))
    images, labels = crops(rng, 5)
    baseline.fit(images, labels, np.arange(10))
    image = np.full((50, 70), 128, np.uint8)
    image[15:29, 21:45] = cart(rng)[6:20, 8:32]  # A window's rim is flat, as HOG takes a crop's to be.
    table = baseline.scan(image, WINDOW, step)
    assert table.shape == (26 // step + 1, 30 // step + 1)
    tops, lefts = ([k for k in range(*ends) if k % step == 0] for ends in ((7, 14), (7, 20)))
    for top in tops:
        expected = baseline.scores([image[top : top + 24, left : left + 40] for left in lefts])
        assert table[top // step, np.array(lefts) // step] == pytest.approx(expected, abs=1e-4)


def crops_and_scenes():
    rng = np.random.default_rng(2)
    images, labels = crops(rng)
    samples = [
        Sample(f"crop {k}", each, "cart" if labels[k] else "background") for k, each in enumerate(images)
    ]
    for k, scale in enumerate([1, 1, 1, 1, 1.25, 1.5, 2, 2]):
        image, box = scene(rng, scale)
        samples.append(
            Sample(f"scene {k}", image, subset="single-scale" if k < 4 else "multi-scale", objects=(box,))
        )
    return Dataset("carts", tuple(samples))


def test_crops_train_a_detector_for_both_targets(tmp_path):
    results = patchbench.run(
        task=SMALL, dataset=crops_and_scenes(), budget=12, splits=1, jobs=1, out=tmp_path, quiet=True
    )
    rows = results.frame.query("metric == 'equal_recall'")
    assert set(zip(rows.target, rows.model, strict=True)) == {
        (target, model) for target in ("single-scale", "multi-scale") for model in ("holistic", "hog-svm")
    }
    assert (rows.value >= 0.75).all()
    assert "Scenes without a mistake" in (tmp_path / "report.html").read_text()
    boxes = results.run.problems[0].cells[0].prediction().extras["boxes"]
    single = results.run.problems[0].truths["single-scale"].labels == 1
    assert set(boxes[single, :, 3].round(2).ravel().tolist()) <= {0, 40}


def test_a_manifest_of_scenes_alone_is_enough(tmp_path):
    rng, lines = np.random.default_rng(3), ["path,object_x,object_y,object_width,object_height"]
    for k in range(20):
        image, (top, left, height, width) = scene(rng, rng.choice([1, 1.25, 1.5]))
        cv2.imwrite(
            str(tmp_path / f"{k}.png"), image if k % 2 else np.dstack([image, image, 255 - image // 2])
        )
        lines.append(f"{k}.png,{left},{top},{width},{height}")
    cv2.imwrite(str(tmp_path / "empty.png"), clutter(rng, 50, 60))
    (tmp_path / "scenes.csv").write_text("\n".join([*lines, "empty.png,,,,"]))
    results = patchbench.run(
        task=SMALL, dataset=tmp_path / "scenes.csv", model="holistic,hierarchy[candidates=100]", budget=12,
        baseline="none", splits=1, jobs=1, out=tmp_path / "out", quiet=True,
    )  # fmt: skip
    rows = results.frame.query("metric == 'equal_recall'")
    assert rows.target.tolist() == ["all", "all"]
    assert (rows.value >= 0.8).all()


def test_the_plan_owes_nothing_to_the_boxes_of_test_scenes():
    dataset, task = open_dataset(crops_and_scenes()), Detection()
    moved = (
        each if each.objects is None else replace(each, objects=((1, 1, 5, 5),)) for each in dataset.samples
    )
    plans = [
        task.plan(each, "all", task.split(each, "all", np.random.default_rng(0)), 0)
        for each in (dataset, replace(dataset, samples=tuple(moved)))
    ]
    assert all(dataset.samples[k].objects is None for k in plans[0].split.train)
    assert (plans[0].pyramids, plans[0].settings) == (plans[1].pyramids, plans[1].settings)


def test_unsuitable_data_is_refused_with_the_reason():
    samples = crops_and_scenes().samples
    with pytest.raises(patchbench.Skip, match="scenes with boxes"):
        Detection().problems(Dataset("crops", samples[:24]))
    with pytest.raises(patchbench.Skip, match=r"scene 0 have no label.*bus, cart"):
        Detection().problems(Dataset("two", (replace(samples[0], label="bus"), *samples[1:])))
    with pytest.raises(patchbench.Skip, match="too few objects"):
        Detection().split(Dataset("one", samples[-1:]), "all", np.random.default_rng(0))
