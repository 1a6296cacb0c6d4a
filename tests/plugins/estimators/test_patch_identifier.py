import copy
import pickle
import subprocess
import sys
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import patchbench
from patchbench import DataError, PatchIdentifier, UsageError
from patchbench.data import open_dataset, read_images

DATA, TASK = "generated-cars[identities=32,seed=3]", "car-identification[size=(32,64),step=6]"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The preset, with cells of every other kind beside it."""
    paper = {
        "similarity": "oriented",
        "model": "gamma",
        "selector": "random",
        "budget": 9,
        "baseline": "none",
    }
    strongest = patchbench.load_plugin("preset", "strongest").build()()["grid"][0]
    grid = [strongest | {"task": TASK}, paper | {"task": TASK, "classifier": ["logistic", "on-line"]}]
    out = tmp_path_factory.mktemp("identifier") / "run"
    results = patchbench.run(grid=grid, dataset=DATA, splits=3, seed=5, jobs=1, out=out, quiet=True)
    assert results.failed == 0
    return results


@pytest.fixture(scope="module")
def parts(run):
    """The images, identities and cameras of the third split. Those of training come in another order."""
    samples, problem = open_dataset(DATA).samples, run.run.problems[2]

    def part(indices):
        some = [samples[k] for k in indices]
        return read_images(some, None), [each.identity for each in some], [each.camera for each in some]

    truth = problem.truths["all"]
    return SimpleNamespace(
        train=part(problem.split.train[::-1]), queries=part(truth.rows), gallery=part(truth.columns)
    )


@pytest.fixture(scope="module")
def trained(run, parts):
    return PatchIdentifier.from_run(run, "aligned", split=2).fit(*parts.train).enrol(*parts.gallery)


@pytest.fixture
def identifier(trained):
    return copy.deepcopy(trained)


@pytest.mark.parametrize("cell", ["aligned", "gamma logistic", "gamma on-line", "direct"])
def test_it_gives_the_scores_that_the_run_gave(run, parts, cell):
    # The run matched in other batches, which round otherwise, and gamma's fit amplifies that.
    board, tolerance = run.run.leaderboard(), 2e-3 if "gamma" in cell else 1e-4
    stored = board.entries[board.index(cell)].cells[2].prediction()
    identifier = PatchIdentifier.from_run(run.folder, cell, split=2).fit(*parts.train).enrol(*parts.gallery)
    np.testing.assert_allclose(
        identifier.decision_function(parts.queries[0], "cam_a"), stored.scores, atol=tolerance
    )
    if "on-line" not in cell:
        assert identifier.threshold_ == pytest.approx(stored.extras["unknown_below"][0], abs=tolerance)


def test_the_task_reports_the_rate_that_the_identifier_reaches(run, parts, identifier):
    images, names, _ = parts.queries
    strangers = [
        copy.copy(identifier)
        .set_params(threshold=identifier.threshold_)
        .forget([name])
        .score([image], [name], "cam_a")
        for image, name in zip(images, names, strict=True)
    ]
    reported = run.frame.query("model == 'aligned' and metric == 'open_set'").value.iloc[2]
    assert reported == pytest.approx((identifier.score(*parts.queries) + np.mean(strangers)) / 2)
    assert reported > 0.6


def test_the_default_cell_is_the_best_pipeline(run):
    assert PatchIdentifier.from_run(run).model == "aligned"


def test_it_survives_pickling_and_cloning(parts, identifier):
    scores = identifier.decision_function(parts.queries[0][:2], "cam_a")
    restored, fresh = pickle.loads(pickle.dumps(identifier)), clone(identifier)
    np.testing.assert_array_equal(restored.decision_function(parts.queries[0][:2], "cam_a"), scores)
    assert fresh.get_params() == identifier.get_params()
    with pytest.raises(NotFittedError):
        fresh.predict(parts.queries[0])


def test_a_ranking_has_each_identity_once_and_takes_paths(parts, identifier, tmp_path):
    cv2.imwrite(str(path := tmp_path / "query.png"), parts.queries[0][0][..., ::-1])
    identifier.enrol([path, path], [7, 7], "cam_a")
    ranked = identifier.rank(parts.queries[0][0], "cam_a")
    assert (ranked[0].identity, ranked[0].image, ranked[0].accepted) == (7, 16, True)
    assert len(ranked) == 17
    assert [each.score for each in ranked] == sorted((each.score for each in ranked), reverse=True)
    assert identifier.set_params(threshold=1e9, unknown=None).predict([path]).tolist() == [None]


def test_cameras_and_identities_may_be_numbers(parts):
    images, names, cameras = parts.train
    numbers = [int(each == "cam_b") for each in cameras]
    identifier = PatchIdentifier(baseline="colour-histogram", query_camera=0).fit(images, names, numbers)
    assert identifier.enrol(images[:2], [0, 1], cameras=1).rank(images[1], camera=0)[0].identity == 1
    assert identifier.forget(0).identities_ == [1]


def test_a_dark_16_bit_image_is_not_brightened(parts):
    images, names, cameras = parts.train
    identifier = PatchIdentifier(baseline="colour-histogram").fit(
        [257 * x.astype(np.uint16) for x in images], names, cameras
    )
    dark = images[0] // 32
    identifier.enrol([dark], ["dark"])
    assert identifier.decision_function([257 * dark.astype(np.uint16)]).item() == pytest.approx(1)


def test_the_explanation_adds_up_and_follows_a_shift(parts, identifier):
    image = cv2.resize(parts.gallery[0][0], (64, 32), interpolation=cv2.INTER_AREA)
    why = identifier.explain(np.roll(image, -6, axis=1), camera="cam_a")
    assert why.identity == parts.gallery[1][0]
    assert np.median((why.found - why.boxes)[:10], axis=0).tolist() == [0, 6, 0, 0]
    assert why.picture().shape == (192, 768, 3)
    assert why.votes.sum() + why.others.sum() == pytest.approx(why.score, abs=1e-3)


@pytest.mark.parametrize(
    ("call", "error", "complaint"),
    [
        (lambda i, x: i.predict(x[0]), UsageError, r"write \[image\]"),
        (lambda i, x: i.predict([]), UsageError, "empty"),
        (lambda i, x: i.predict([np.full((9, 9), np.nan)]), DataError, "image 0.*NaN"),
        (lambda i, x: i.predict([x[0], "missing.png"]), DataError, "missing.png"),
        (lambda i, x: i.enrol(x[:2], ["one"]), DataError, "2 images to enrol, but 1"),
        (lambda i, x: i.enrol(x[:1], ["unknown"]), DataError, "cannot be enrolled"),
        (lambda i, x: i.forget(["nobody"]), UsageError, "not enrolled"),
        (lambda i, x: i.explain(x[0], "nobody"), UsageError, "not enrolled"),
        (lambda i, x: i.fit(x[:4], "abcd"), DataError, "each seen twice"),
        (lambda i, x: i.set_params(budget=999).fit(x[:4], "aabb", ["cam_a", "b"] * 2), UsageError, "not 999"),
        (
            lambda i, x: i.set_params(model="holistic").fit(x[:4], "aabb", ["cam_a", "b"] * 2),
            UsageError,
            "belong",
        ),
    ],
)
def test_bad_input_is_refused_and_loses_nothing(parts, identifier, call, error, complaint):
    identifier.set_params(query_camera=None)
    with pytest.raises(error, match=complaint):
        call(identifier, parts.queries[0])
    assert identifier.identities_ == parts.gallery[1]
    assert len(identifier.gallery_) == 16


def test_finding_the_plugins_does_not_import_the_estimators():
    code = (
        "import patchbench, sys; patchbench.load_plugin('model', 'aligned'); print('sklearn' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
    assert not hasattr(patchbench, "NoSuchEstimator")
