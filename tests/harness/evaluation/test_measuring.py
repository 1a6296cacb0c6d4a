import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from sklearn import metrics as reference

import patchbench
from patchbench import evaluation
from patchbench.evaluation import FOLDS, GRIDS, IGNORED, Prediction, Truth, jackknife, measure, metric_info


def chosen(*wanted):
    return [patchbench.load_plugin("metric", each) for each in wanted]


def pairs(seed=0, decimals=0):
    """Several matches to a query, some queries without, ignored pairs and ties."""
    rng = np.random.default_rng(seed)
    queries, gallery = rng.integers(0, 60, 30), rng.integers(0, 60, 90)
    labels = np.where(rng.random((30, 90)) < 0.1, IGNORED, queries[:, None] == gallery)
    scores = (rng.normal(size=labels.shape) + 2 * (labels == 1)).round(decimals)
    if seed % 2:  # Units need not be identities.
        queries, gallery = rng.permutation(queries), rng.permutation(gallery)
    return Truth(labels, np.arange(30), queries, np.arange(90), gallery), Prediction(scores, 1.0)


@pytest.mark.parametrize("seed", range(4))
def test_replicates_equal_measuring_again_without_each_fold(seed, monkeypatch):
    monkeypatch.setattr(jackknife, "_BLOCK", 1000)
    truth, prediction = pairs(seed, seed // 2)
    metrics = chosen("rank1", "rank5", "map", "pair_ap", "auc", "accuracy")
    found = measure(truth, prediction, metrics)
    for fold in range(FOLDS):
        rows, columns = truth.row_units % FOLDS != fold, truth.column_units % FOLDS != fold
        kept = np.ix_(rows, columns)
        smaller = Truth(
            truth.labels[kept],
            truth.rows[rows],
            truth.row_units[rows],
            truth.columns[columns],
            truth.column_units[columns],
        )
        again = measure(smaller, Prediction(prediction.scores[kept], 1.0), metrics).values
        assert {name: found.values[name] + found.deviations[name][fold] for name in again} == approx(
            again, abs=1e-6
        )


def test_a_strangers_short_metric_gets_the_deviations_of_the_built_in():
    @patchbench.metric
    def area(labels, scores):
        return reference.roc_auc_score(labels, scores)

    found = measure(*pairs(), chosen(area, "auc"))
    assert found.values["area"] == approx(found.values["auc"])
    assert found.deviations["area"] == approx(found.deviations["auc"], abs=1e-7)
    assert pickle.loads(pickle.dumps(found)).values == found.values


def test_predictions_need_not_be_shaped_like_the_labels():
    @patchbench.metric(reads="outcome")
    def each_scene(truth, prediction):
        return np.bincount(prediction.extras["scene"], minlength=len(truth.rows))

    @patchbench.metric(reads="outcome")
    def all_scenes(truth, prediction):
        counted = truth.labels != IGNORED
        return counted[prediction.extras["scene"]].sum() / counted.sum()

    truth = Truth(np.ones(4, int), np.arange(4), np.arange(4), score_shape=(None,))
    found = measure(
        truth,
        Prediction(np.ones(6), extras={"scene": np.array([0, 0, 0, 1, 3, 3])}),
        chosen(each_scene, all_scenes),
    )
    assert found.values == {"each_scene": 1.5, "all_scenes": 1.5}
    assert found.deviations["each_scene"][:5] == approx([-0.5, 1 / 6, 0.5, -1 / 6, 0])
    assert found.deviations["all_scenes"] == approx(found.deviations["each_scene"])


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_score_that_is_not_finite_is_refused(bad):
    truth, prediction = pairs()
    prediction.scores[3, 4] = bad
    with pytest.raises(patchbench.PluginError, match="1 of the 2,700 scores"):
        measure(truth, prediction, chosen("rank1"))


def test_a_wrong_shape_is_refused():
    truth, prediction = pairs()
    with pytest.raises(patchbench.PluginError, match=r"\(90, 30\).*\(30, 90\)"):
        measure(truth, replace(prediction, scores=prediction.scores.T), chosen("rank1"))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda: None, "must return a number"),
        (lambda: np.nan, "returned nan"),
        (lambda: [1, 2], "shape"),
        (lambda: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_faulty_metric_is_named(body, message):
    faulty = patchbench.metric(name="faulty")(lambda labels, scores: body())
    with pytest.raises(patchbench.PluginError, match=f"metric faulty.*{message}"):
        measure(*pairs(), chosen(faulty))


def test_a_title_names_its_parameters():
    info = metric_info(*chosen("recall[far=0.001]"))
    assert (info.name, info.title) == ("recall[far=0.001]", "Recall at a false-alarm rate of 0.001")


def test_curves_agree_with_scikit_learn_and_the_metrics():
    truth, prediction = pairs(decimals=9)
    labels, scores = (each[truth.labels != IGNORED] for each in (truth.labels, prediction.scores))
    found = measure(truth, prediction, chosen("rank1", "rank5", "recall[far=0.1]"))
    assert reference.auc(*evaluation.roc_curve(truth, prediction)) == approx(
        reference.roc_auc_score(labels, scores)
    )
    recall, precision = evaluation.precision_recall_curve(truth, prediction)
    assert np.diff(recall, prepend=0) @ precision == approx(reference.average_precision_score(labels, scores))
    ranks, shares = evaluation.cmc_curve(truth, prediction)
    assert (ranks[-1], *shares[[0, 4, -1]]) == approx((90, found.values["rank1"], found.values["rank5"], 1))
    assert found.curves["cmc"][:20] == approx(shares[:20])
    assert found.curves["precision-recall"][-1] == approx(precision[-1])
    assert np.interp(0.1, GRIDS["roc"], found.curves["roc"]) == approx(found.values["recall[far=0.1]"])


def test_importing_is_light():
    code = "from patchbench.results import *; import sys, patchbench.cli.results; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"pandas", "scipy", "numba", "sklearn", "cv2"} & set(loaded)
