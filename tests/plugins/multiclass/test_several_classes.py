"""Several classes from a shared pool and from separate ones."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

import patchbench
from patchbench.data import Dataset, open_dataset
from patchbench.evaluation import Prediction, Truth
from patchbench_plugins.multiclass.confusion import balanced_accuracy, confusion_matrix
from patchbench_plugins.multiclass.steps import decide_by_baseline
from patchbench_plugins.multiclass.task import Multiclass


def coded(classes=8, each=16):
    """Class c shows part k if bit k of c is set, so three shared fragments can tell eight classes apart."""
    rng = np.random.default_rng(0)
    parts, labels = rng.integers(0, 256, (3, 8, 8)), np.repeat(np.arange(classes), each)
    images = rng.integers(0, 256, (len(labels), 16, 32))
    for k, part in enumerate(parts):
        images[labels >> k & 1 == 1, 4:12, 12 * k : 12 * k + 8] = part
    return Dataset.from_arrays(images.astype(np.uint8), [label or "background" for label in labels])


def test_shared_fragments_serve_more_classes_than_there_are_fragments(tmp_path):
    results = patchbench.run(
        task="multiclass[sides=(8,),step=4,radius=1]", dataset=coded(), similarity="ncc", budget=[3, 7],
        model="shared-pool,separate-pools,separate-pools[borrow=true]", classifier="logistic[C=10]",
        splits=1, jobs=1, out=tmp_path, quiet=True,
    )  # fmt: skip
    frame = results.frame.fillna({"budget": ""}).astype({"budget": str})
    rows = frame.query("metric == 'accuracy'").set_index(["model", "budget"])
    assert rows.value["shared-pool", "3"] > 0.9
    assert rows.value["separate-pools", "7"] < rows.value["separate-pools[borrow=True]", "7"] < 0.9
    assert rows.features["separate-pools", "7"] == rows.features["shared-pool", "7"] == 7
    assert rows.value["hog-svm", ""] > 2 / 8
    assert (
        frame.query("status != 'ok'").reason.str.contains("7 classes without a fragment").tolist()
        == [True] * 2
    )
    assert "Confusion matrix" in (tmp_path / "report.html").read_text()


def test_a_baseline_prepares_its_images_once_and_is_judged_from_each_class_threshold():
    prepared = []

    class Nearest:
        def prepare(self, images):
            prepared.append(len(images))
            return images

        def fit(self, images, labels, groups):
            self.usual = np.mean(images, where=labels[:, None, None] == 1)

        def scores(self, images):  # The last class would win every image on raw scores.
            return 10 * self.usual - np.abs(np.mean(images, axis=(1, 2)) - self.usual)

    labels = np.arange(12) % 3
    images = [np.full((4, 4), 50 * label, np.uint8) for label in labels]
    answer = decide_by_baseline(
        patchbench.load_plugin("baseline", Nearest), images, labels, labels, images[:6], 0
    )
    assert answer.prediction.scores.argmax(axis=1).tolist() == [0, 1, 2] * 2
    assert prepared == [12, 6]


def test_a_group_that_spans_classes_stays_on_one_side():
    dataset = coded(3, 40)
    samples = tuple(
        replace(each, group=str(k % 40) if k % 40 < 12 else None) for k, each in enumerate(dataset.samples)
    )
    dataset = open_dataset(replace(dataset, samples=samples))
    for seed in range(5):
        split = Multiclass().split(dataset, "all", np.random.default_rng(seed))
        train, test = ({dataset.samples[k].group or k for k in part} for part in (split.train, split.test))
        assert not train & test
        assert {dataset.samples[k].label for k in split.test} == {"1", "2", "background"}


def test_the_confusion_matrix_agrees_with_scikit_learn():
    rng, rows = np.random.default_rng(0), np.arange(90)
    truth, scores = Truth(rng.choice(3, 90, p=[0.6, 0.3, 0.1]), rows, rows), rng.normal(size=(90, 3))
    pair = truth.labels, scores.argmax(axis=1)
    assert np.array_equal(confusion_matrix(truth, Prediction(scores)), metrics.confusion_matrix(*pair))
    assert balanced_accuracy(truth, Prediction(scores)) == pytest.approx(
        metrics.balanced_accuracy_score(*pair)
    )
    assert balanced_accuracy(truth, Prediction(scores * 0)) == pytest.approx(1 / 3)
