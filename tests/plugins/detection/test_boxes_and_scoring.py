"""Suppression, the pyramid, and the scoring rule against one written out plainly."""

from itertools import product

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

import patchbench
from patchbench.evaluation import IGNORED, Prediction, Truth, measure
from patchbench_plugins.detection import pyramid as pyramids
from patchbench_plugins.detection.boxes import Detections, centred, suppress
from patchbench_plugins.detection.examples import Examples, compose_scenes, hard_negatives
from patchbench_plugins.detection.pyramid import Pyramid, cut_out
from patchbench_plugins.detection.scoring import claimed, detection_ap, padded

CAR = (10, 20, 40, 100)


def measured(truth, prediction, anchor="centre"):
    return measure(truth, prediction, [patchbench.load_plugin("metric", f"equal_recall[anchor={anchor}]")])


def equal_recall(*outcome, **options):
    return pytest.approx(*measured(*outcome, **options).values.values())


def outcome(objects, found, labels=None):
    """`found` has rows of (score, top, left, height, width) for each scene, best first."""
    rows, table = np.arange(len(objects)), padded(found, 5)
    labels, extras = np.array(labels or [1] * len(rows)), {"objects": padded(objects, 4)}
    truth = Truth(labels, rows, rows, extras=extras, score_shape=(len(rows), None))
    return truth, Prediction(table[..., 0], extras={"boxes": table[..., 1:]})


@pytest.mark.parametrize(
    ("box", "right"),
    [
        ((20, 20, 40, 100), True),
        ((21, 20, 40, 100), False),
        ((10, -5, 40, 100), True),
        ((10, -6, 40, 100), False),
        ((17, 37, 40, 100), True),
        ((18, 40, 40, 100), False),  # Within a quarter on each axis, but outside the ellipse.
        ((5, 7.5, 50, 125), True),
        ((4.8, 7, 50.4, 126), False),
    ],
)
def test_a_detection_is_right_within_the_ellipsoid(box, right):
    assert equal_recall(*outcome([[CAR]], [[(1, *box)]])) == int(right)


def test_positions_may_be_taken_at_the_corner():
    larger = outcome([[CAR]], [[(1, 5, 7.5, 50, 125)]])
    assert (equal_recall(*larger), equal_recall(*larger, anchor="corner")) == (1, 0)


def test_a_second_detection_of_one_object_is_false():
    twice = outcome([[CAR], [CAR]], [[(3, *CAR), (2, *CAR)], [(1, *CAR)]])
    assert equal_recall(*twice) == 0.5
    assert detection_ap(*twice) == pytest.approx((1 + 2 / 3) / 2)


def test_ties_are_shared_and_too_few_detections_are_misses():
    far = (200, 200, 40, 100)
    assert equal_recall(*outcome([[CAR]], [[(1, *CAR), (1, *far), (1, *far), (1, *far)]])) == 0.25
    assert equal_recall(*outcome([[CAR], [CAR]], [[(-1, *CAR)], []])) == 0.5
    nothing = outcome([[CAR]], [[]])
    assert (equal_recall(*nothing), detection_ap(*nothing)) == (0, 0)


def test_only_the_scenes_of_the_target_count():
    objects, found = [[CAR], [], [CAR]], [[(1, *CAR)], [(9, *CAR)], []]
    assert equal_recall(*outcome(objects, found, [1, IGNORED, IGNORED])) == 1
    assert equal_recall(*outcome(objects, found, [1, 1, IGNORED])) == 0
    assert "no object" in str(measured(*outcome(objects, found, [IGNORED, 1, IGNORED])).unmeasurable)


@pytest.mark.parametrize("seed", range(3))
def test_metrics_agree_with_a_plain_count(seed):
    rng = np.random.default_rng(seed)
    objects = [[(0, 200 * k, 40, 100) for k in range(rng.integers(3))] for _ in range(30)]
    found, hits = [], []
    for left in map(list, objects):
        found.append([])
        for score in np.sort(rng.random(rng.integers(6)))[::-1]:
            width = rng.normal(100, 10)
            box = rng.normal(0, 4), 200 * rng.integers(2) + rng.normal(0, 10), 0.4 * width, width
            down, across = box[0] + box[2] / 2 - 20, box[1] + box[3] / 2 - 50
            near = [
                o for o in left if (down / 10) ** 2 + ((across - o[1]) / 25) ** 2 + (width / 25 - 4) ** 2 <= 1
            ]
            left = [o for o in left if o not in near]
            found[-1].append((score, *box))
            hits.append((score, bool(near)))
    count, (scores, right) = sum(map(len, objects)), np.array(sorted(hits, reverse=True)).T
    assert equal_recall(*outcome(objects, found)) == right[:count].mean()
    expected = average_precision_score(right, scores) * right.sum() / count
    assert detection_ap(*outcome(objects, found)) == pytest.approx(expected)


def test_two_misses_and_many_false_alarms_leave_a_fair_uncertainty():
    far = (200, 200, 40, 100)
    found = [[(9, *CAR), (5 - k / 200, *far)] for k in range(198)] + [[], []]
    (deviations,) = measured(*outcome([[CAR]] * 200, found)).deviations.values()
    assert 0.006 < np.linalg.norm(deviations) < 0.008  # A binomial's is 0.007.


def test_a_box_takes_the_nearest_free_object():
    objects = padded([[CAR, (10, 40, 40, 100)]], 4)
    assert claimed(padded([[(10, 38, 40, 100), (10, 0, 40, 100)]], 4), objects).tolist() == [[1, 0]]


def test_suppression_keeps_neighbours_and_drops_what_lies_inside():
    boxes = np.array(
        [(0, 0, 80, 200), (20, 20, 40, 100), (0, 170, 80, 200), (0, 10, 80, 200), (300, 0, 8, 8)]
    )
    found = Detections(boxes, np.array([5.0, 4, 3, 2, 1]))
    assert suppress(found, 0.4, 10).scores.tolist() == [5, 3, 1]
    assert suppress(found, 0.4, 2).scores.tolist() == [5, 3]
    assert suppress(found, 1, 10).scores.tolist() == [5, 4, 3, 2, 1]


@pytest.mark.parametrize("most", [5, 500])
def test_suppression_agrees_with_a_plain_loop(most):
    rng, kept = np.random.default_rng(most), []
    boxes, scores = rng.integers((0, 0, 4, 4), (60, 60, 20, 20), (200, 4)), rng.integers(0, 50, 200)
    pixels = [set(product(range(y, y + height), range(x, x + width))) for y, x, height, width in boxes]
    for k in np.argsort(-scores, kind="stable"):
        if all(len(pixels[k] & pixels[j]) <= 0.25 * min(len(pixels[k]), len(pixels[j])) for j in kept):
            kept.append(k)
    assert np.array_equal(suppress(Detections(boxes, scores), 0.25, most).boxes, boxes[kept[:most]])


def test_a_kept_box_moves_towards_the_windows_that_nearly_tie_with_it():
    boxes = np.array([(0, 0, 40, 100), (0, 10, 40, 100), (0, -20, 40, 100), (0, 300, 40, 100)], float)
    every = Detections(boxes, np.array([5, 5 - 1e-6, -20, 4]))
    kept = suppress(every, 0.3, 2)
    assert centred(kept, every, 0.25).boxes[:, 1] == pytest.approx([5, 300], abs=0.01)
    assert np.array_equal(centred(kept, every, 0).boxes, kept.boxes)


def brightness(window, step):
    def scan(image):
        views = np.lib.stride_tricks.sliding_window_view(image, window)[::step, ::step].astype(float)
        return 2 * views[..., 2:-2, 2:-2].sum(axis=(2, 3)) - views.sum(axis=(2, 3))

    return scan


def test_the_pyramid_gives_boxes_in_the_pixels_of_the_scene(monkeypatch):
    scene = np.zeros((90, 120), np.uint8)
    scene[34:50, 44:76] = 255
    pyramid = Pyramid((12, 20), 1, 0.2, 0.5, None, 2)
    every = pyramid.windows(scene, brightness((12, 20), 1))
    assert every.boxes[every.scores.argmax()].tolist() == [30, 40, 24, 40]
    monkeypatch.setattr(pyramids, "_TILE", 17)
    assert np.array_equal(pyramid.windows(scene, brightness((12, 20), 1)).scores, every.scores)
    assert len(Pyramid((12, 20), 1, 0.2).windows(scene[:4], brightness((12, 20), 1)).scores) == 0


def test_mosaics_know_their_objects_and_hard_negatives_avoid_them():
    labels = np.array([1, 0, 0, 1, 0])
    crops = [np.full((12, 20), 255 * label, np.uint8) for label in labels]
    scenes = compose_scenes(Examples(crops, labels, np.arange(5), []), 4, np.random.default_rng(0))
    for scene in scenes:
        assert all(cut_out(scene.pixels, box, (12, 20)).all() for box in scene.objects)
        assert np.count_nonzero(scene.pixels) == len(scene.objects) * 12 * 20
    pyramid = Pyramid((12, 20), 2, 0)
    mined, groups = hard_negatives(
        scenes, lambda image: pyramid.windows(image, brightness((12, 20), 2)), (12, 20), 6
    )
    assert len(mined) == len(groups) == 6
    assert all(crop.any() for crop in mined)
    assert not any(len(scene.clear(Detections(scene.objects + 1, np.zeros(3))).boxes) for scene in scenes)
