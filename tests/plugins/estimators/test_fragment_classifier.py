import pickle

import cv2
import numpy as np
import pytest
import skimage
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score

import patchbench
from patchbench import DataError, UsageError
from patchbench.data import Dataset, open_dataset
from patchbench_plugins.estimators import FragmentClassifier
from patchbench_plugins.strongest import CLASSIFICATION

SMALL = {"candidates": 300, "budget": 200}


@pytest.fixture(scope="module")
def faces():
    return list(skimage.data.lfw_subset()[70:130]), np.repeat(["face", "background"], 30)


def shapes(names, seed):
    rng, images = np.random.default_rng(seed), []
    for name in names:
        image = rng.integers(0, 100, (rng.integers(30, 36), 32), np.uint8)
        x, y = rng.integers(14, 18, 2).tolist()
        if name == "arc":
            cv2.circle(image, (x, y), 8, 255, 2)
        elif name == "cross":
            cv2.drawMarker(image, (x, y), 255, cv2.MARKER_CROSS, 18, 2)
        images.append(image)
    return images


def test_every_cell_gives_the_scores_of_its_run(faces, tmp_path):
    dataset = open_dataset(Dataset.from_arrays(*faces, groups=np.arange(60) // 3))
    papers = {"similarity": "dncc", "selector": "cmi", "classifier": "logistic"}
    results = patchbench.run(
        dataset=dataset,
        task="fragment-classification[candidates=300]",
        grid=[
            CLASSIFICATION | {"budget": 200},
            papers | {"budget": "all"},
            papers | {"model": "semantic", "budget": 2},
        ],
        splits=2,
        seed=5,
        jobs=1,
        out=tmp_path,
        quiet=True,
    )
    problem = results.run.problems[1]
    shuffled = np.random.default_rng(0).permutation(problem.split.train)
    train, test = ([dataset.samples[k] for k in part] for part in (shuffled, problem.split.test))
    assert len(problem.cells) == 4
    for cell in problem.cells:
        estimator = FragmentClassifier.from_run(tmp_path, cell.combination, split=1)
        estimator.fit(*zip(*((each.source, each.label, each.group) for each in train), strict=True))
        images, stored = [each.source for each in test], cell.prediction()
        np.testing.assert_allclose(estimator.score_samples(images), stored.scores, atol=1e-5)
        np.testing.assert_array_equal(estimator.predict(images) == "face", stored.scores > stored.threshold)


def test_the_defaults_cross_validate_clone_and_pickle(faces):
    images, labels = faces
    assert cross_val_score(FragmentClassifier(), images, labels, cv=2, scoring="roc_auc").min() > 0.95
    fitted = FragmentClassifier(**SMALL).fit(images[::2], labels[::2])
    scores = fitted.decision_function(images[1::2])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).decision_function(images[1::2]), scores)
    np.testing.assert_allclose(fitted.decision_function(images[3:4]), scores[1:2], atol=1e-4)
    copy = clone(fitted)
    with pytest.raises(NotFittedError):
        copy.predict(images)
    np.testing.assert_array_equal(copy.fit(images[::2], labels[::2]).decision_function(images[1::2]), scores)


def test_a_class_that_sorts_before_background_keeps_scikit_learns_sign(tmp_path):
    labels = np.tile(["arc", "background"], 10)
    fitted, fresh = FragmentClassifier(**SMALL).fit(shapes(labels, 0), labels), shapes(labels, 1)
    assert roc_auc_score(labels, fitted.decision_function(fresh)) == 1
    assert roc_auc_score(labels == "arc", fitted.score_samples(fresh)) == 1
    cv2.imwrite(str(tmp_path / "arc.png"), fresh[0])
    assert fitted.predict([tmp_path / "arc.png", fresh[1]]).tolist() == ["arc", "background"]


@pytest.mark.parametrize(("rest", "judged"), [("background", 2), ("noise", 3)])
def test_several_classes(rest, judged):
    labels = np.tile(["cross", rest, "arc"], 10)
    fitted, fresh = FragmentClassifier(**SMALL).fit(shapes(labels, 0), labels), shapes(labels, 1)
    assert fitted.score(fresh, labels) == 1
    assert fitted.decision_function(fresh).shape == (30, 3)
    assert fitted.score_samples(fresh).shape == (30, judged)


@pytest.mark.parametrize(
    ("parameters", "labels", "error", "message"),
    [
        ({}, [1] * 6, DataError, "two different labels"),
        ({}, [0, 1] * 2, DataError, "6 images but 4 labels"),
        ({}, [0] * 5 + [1], DataError, "1 images of '1' and 5 others"),
        ({}, [0, 1, 0, 1, 0, None], DataError, "image 5 has none"),
        ({}, [[0, 1]] * 6, DataError, r"shape \(6, 2\)"),
        ({"positive": 2}, [0, 1] * 3, UsageError, "positive=2"),
        ({"budget": 0}, [0, 1] * 3, UsageError, "not 0"),
        ({"budget": 301}, [0, 1] * 3, UsageError, "300 candidates, not 301"),
        ({"model": "gamma"}, [0, 1] * 3, UsageError, "does not belong"),
        ({"radius": -1}, [0, 1] * 3, UsageError, "radius=-1"),
    ],
)
def test_bad_input_is_named(parameters, labels, error, message):
    with pytest.raises(error, match=message):
        FragmentClassifier(**SMALL | parameters).fit(shapes("abcdef", 0), labels)
