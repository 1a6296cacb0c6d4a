"""Both tasks from end to end: every plugin runs, signal is found, and none is found in noise."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

import patchbench
from patchbench.data import open_dataset

CARS = "generated-cars[identities=48]"
TASKS = ["car-identification[size=(32,64)]", "fragment-classification[candidates=1000]"]


def means(results, metric, *axes):
    rows = results.frame[results.frame.metric == metric]
    assert set(results.frame.status) == {"ok"}
    return rows.groupby(list(axes), dropna=False).value.mean()


def test_every_combination_beats_chance_on_both_tasks(tmp_path):
    results = patchbench.run(
        task=TASKS, dataset=[CARS, "lfw-faces"], budget=10, splits=1, out=tmp_path, quiet=True
    )
    auc = means(results, "auc", "task", "similarity", "model", "selector", "classifier")
    assert len(auc) == 2 * 64 + 3
    assert (auc.drop("colour-histogram", level="model") > 0.7).all()
    assert (results.frame.train_seconds >= 0).all()
    assert (results.frame.query_seconds > 0).all()


def shuffled(name, field):
    dataset = open_dataset(name)
    samples = []
    for camera in {each.camera for each in dataset.samples}:
        own = [each for each in dataset.samples if each.camera == camera]
        values = np.random.default_rng(list((camera or "").encode())).permutation(
            [getattr(e, field) for e in own]
        )
        samples += [replace(each, **{field: str(value)}) for each, value in zip(own, values, strict=True)]
    return replace(dataset, samples=tuple(samples))


def test_shuffled_labels_leave_both_tasks_at_chance(tmp_path):
    datasets = [shuffled("generated-cars[identities=120]", "identity"), shuffled("lfw-faces", "label")]
    pipeline = {"similarity": "dncc", "selector": "max-min", "classifier": "logistic", "budget": 10}
    results = patchbench.run(task=TASKS, dataset=datasets, **pipeline, splits=5, out=tmp_path, quiet=True)
    assert means(results, "auc", "task", "model").to_numpy() == pytest.approx(0.5, abs=0.1)
    assert (means(results, "rank1", "model") < 0.06).all()


def test_identification_gives_the_same_scores_with_and_without_shared_tables(tmp_path, monkeypatch):
    from patchbench_plugins.identification import blocks, pair_stages

    def scores(out):
        settings = {
            "similarity": "ncc",
            "selector": "cmi",
            "classifier": "likelihood-ratio",
            "baseline": "none",
        }
        results = patchbench.run(
            task=TASKS[0], dataset=CARS, **settings, budget=5, splits=1, out=out, debug=True
        )
        return results.run.problems[0].cells[0].prediction().scores

    shared = scores(tmp_path / "shared")
    monkeypatch.setattr(pair_stages, "_SHARED_TABLE", 0)
    monkeypatch.setattr(blocks, "_BLOCK", 10_000)
    monkeypatch.setattr(blocks, "_ASPECT", 1)
    np.testing.assert_allclose(scores(tmp_path / "tables"), shared, atol=2e-3)
    monkeypatch.setattr(pair_stages, "_SMALL_TABLE", 0)
    monkeypatch.setattr(blocks, "_BLOCK", 500)
    np.testing.assert_allclose(scores(tmp_path / "blocks"), shared, atol=2e-3)


def test_vehicles_are_the_paper_s_1_of_87(photographs, tmp_path):
    pipeline = {"similarity": "oriented", "selector": "cmi", "classifier": "likelihood-ratio", "budget": 10}
    results = patchbench.run(dataset="vehicles", **pipeline, splits=2, out=tmp_path, quiet=True)
    truths = results.run.problems[0].truths
    assert np.bincount(truths["all"].labels.ravel()).tolist() == [7482, 87]
    assert set(np.unique((truths["cross-camera"].labels >= 0).sum(axis=1))) == {0, 87}
    rank1 = means(results, "rank1", "target", "model")["all"]
    assert rank1["gamma"] > 0.78
    assert rank1["colour-histogram"] > 0.6
    assert rank1["direct"] > 0.42


def test_a_score_map_of_any_range_identifies(tmp_path):
    @patchbench.similarity(stride=4)
    class Squares:
        def encode(self, image):
            return cv2.resize(
                255 * (image - image.mean()), None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA
            )

        def score_map(self, template, window):
            return -cv2.matchTemplate(window, template, cv2.TM_SQDIFF)

    settings = {"similarity": Squares, "selector": "mi", "classifier": "likelihood-ratio", "baseline": "none"}
    task = "car-identification[size=(32,64),patch=16,step=16]"
    results = patchbench.run(
        task=task, dataset=CARS, **settings, budget="all", splits=1, out=tmp_path, debug=True
    )
    assert means(results, "rank1", "similarity").item() > 0.2  # Chance is 1 in 24.
