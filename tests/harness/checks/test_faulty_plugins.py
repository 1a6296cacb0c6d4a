"""Each faulty plugin must fail the check that is named for its fault, and no other."""

import os
import re
import threading
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

import patchbench
from patchbench.checks import Fault, check_plugin, workloads
from patchbench.checks.promises import PROMISES
from patchbench.cli.main import app
from patchbench.contracts import Evidence
from patchbench.data import Split
from patchbench.exhibits import Table
from patchbench_plugins.classification.holistic import Holistic
from patchbench_plugins.classification.task import FragmentClassification
from patchbench_plugins.identification.histogram import Histogram

CLASSIFYING, IDENTIFYING = {"tasks": "fragment-classification"}, {"tasks": "car-identification"}


def faulty():
    """``(plugin, check, words of its message)``. They are local, so that they reach a worker by value."""
    cases, here = [], os.getpid()

    def breaks(kind, promise, words, **traits):
        def add(target):
            plugin = getattr(patchbench, kind)(**traits)(target)
            cases.append(pytest.param(plugin, promise, words, id=f"{kind}-{target.__name__}"))

        return add

    @breaks("similarity", "runs", r"AttributeError: .*sobel.*test_faulty_plugins\.py, line \d+")
    def raising(image):
        return image.sobel()

    @breaks("similarity", "shapes", r"the shape \(62, 62\).*must be \(64, 64\)")
    def cropping(image):
        return image[1:-1, 1:-1]

    @breaks("similarity", "finite_values", "NaN.*Guard each")
    def logarithm(image):
        return np.log(image - 0.5)

    @breaks("similarity", "flat_inputs", "On flat images.*NaN.*Guard each division")
    def standardising(image):
        return (image - image.mean()) / image.std()

    @breaks("similarity", "tiny_inputs", "On tiny images.*IndexError.*Assume no size")
    def assuming(image):
        return image - image[20, 20]

    @breaks("similarity", "repeatable", "differ by up to.*default_rng")
    def noisy(image):
        return image + 0.01 * np.random.default_rng().random(image.shape)

    @breaks("similarity", "inputs_unchanged", "changed an array.*Work on a copy")
    def centring(image):
        image -= image.mean()
        return image

    @breaks("similarity", "independent_samples", "leaks the test set")
    class RunningMean:
        mean = 0

        def encode(self, image):
            self.mean = 0.5 * self.mean + 0.5 * image
            return image - 0.5 * self.mean

    @breaks("similarity", "works_in_a_worker", "cannot pickle.*keep locks")
    class Locking:
        def fit(self, images):
            self.lock = threading.Lock()

        def encode(self, image):
            return image

    @breaks("similarity", "works_in_a_worker", "in a worker and in this process differ")
    def homesick(image):
        return image if os.getpid() == here else image**2

    @breaks("similarity", "right_way_up", "negate a distance")
    class Distance:
        def encode(self, image):
            return image

        def score_map(self, template, window):
            import cv2

            return cv2.matchTemplate(window, template, cv2.TM_SQDIFF) / template.size

    @breaks("selector", "no_repeated_selection", r"candidate \d+ twice.*Rule each out")
    def stuck(information):
        return [int(information.alone().argmax())] * len(information.boxes)

    @breaks("selector", "shapes", "gave 5 candidates for a budget of 50")
    def short(information):
        return np.argsort(-information.alone())[:5]

    @breaks("selector", "repeatable", "argument named rng")
    def shuffling(information):
        return np.random.permutation(len(information.boxes))  # noqa: NPY002

    @breaks("selector", "flat_inputs", "no candidate tells anything")
    def proportional(information, rng):
        bits = information.alone() + 1e-3 * information.alone().max()
        return rng.choice(len(bits), len(bits), replace=False, p=bits / bits.sum())

    @breaks("selector", "inputs_unchanged", "Work on a copy")
    def crossing_out(information):
        bits = information.alone()
        for _ in bits:
            yield (best := int(bits.argmax()))
            bits[best] = -1

    class Sum:
        def fit(self, evidence, labels):
            return self

    @breaks("classifier", "independent_samples", "Learn every mean, spread or rank in fit")
    class Transductive(Sum):
        def decision_function(self, evidence):
            return (evidence - evidence.mean(axis=0)).sum(axis=1)

    @breaks("classifier", "right_way_up", "negate it")
    class Backwards(Sum):
        def decision_function(self, evidence):
            return -evidence.sum(axis=1)

    @breaks("classifier", "inputs_unchanged", "Work on a copy")
    class Doubling(Sum):
        def decision_function(self, evidence):
            evidence *= 2
            return evidence.sum(axis=1)

    @breaks("classifier", "shapes", "neither decision_function nor predict_proba")
    class Mute(Sum):
        pass

    @breaks("model", "independent_samples", "leaks the test set", **CLASSIFYING)
    class BatchNormalised(Holistic):
        def evidence(self, pictures, matcher):
            found = super().evidence(pictures, matcher)
            return replace(found, scores=found.scores - found.scores.mean(axis=0))

    @breaks("model", "independent_samples", "leaks the test set", **IDENTIFYING)
    class GalleryNormalised(Histogram):
        def evidence(self, pairs, descriptions, patches, matcher):
            scores = matcher.bi_patches(pairs, patches).scores
            return Evidence.from_votes(scores - scores.mean(axis=1, keepdims=True))

    @breaks("model", "inputs_unchanged", "read-only.*Work on a copy", **CLASSIFYING)
    class Scribbling(Holistic):
        def fit(self, training, matcher, rng):
            training.pictures[0].encoding[:] = 0

    @breaks("model", "inputs_unchanged", "match candidates.*changed an array", **CLASSIFYING)
    class Relabelling(Holistic):
        def fit(self, training, matcher, rng):
            training.labels[:] = 1 - training.labels
            return super().fit(training, matcher, rng)

    @breaks("model", "shapes", r"boxes has the shape \(100, 2\)", **CLASSIFYING)
    class Cornered(Holistic):
        def fit(self, training, matcher, rng):
            information = super().fit(training, matcher, rng)
            return replace(information, boxes=information.boxes[:, :2])

    @breaks("baseline", "flat_inputs", "On flat images.*NaN", **IDENTIFYING)
    def unit_length(image):
        return image[::4, ::4] / np.linalg.norm(image)

    @breaks("task", "disjoint_splits", "in both training and test")
    class Leaking(FragmentClassification):
        axes = {}  # noqa: RUF012

        def split(self, dataset, problem, rng):
            split = super().split(dataset, problem, rng)
            return Split(split.train, np.union1d(split.test, split.train[:2]))

        def plan(self, dataset, problem, split, seed):
            apart = Split(
                np.setdiff1d(split.train, split.test), split.test
            )  # So that it has one fault alone.
            plan = super().plan(dataset, problem, apart, seed)
            plan.pipeline = lambda setup: plan.baseline(patchbench.load_plugin("baseline", np.ravel))
            return plan

    @breaks("task", "runs", "no attribute 'problems'")
    class Unwritten:
        pass

    @breaks("metric", "right_way_up", "Declare higher_is_better=False")
    def error_rate(labels, scores):
        return np.mean((scores > 0) != labels)

    @breaks("metric", "flat_inputs", "scores all tie.*nan")
    def separation(labels, scores):
        return (scores[labels == 1].mean() - scores[labels == 0].mean()) / scores.std()

    @breaks("metric", "inputs_unchanged", "Work on a copy")
    def sorting(labels, scores):
        scores.sort()
        return 0.5

    @breaks("dataset", "suits_a_task", "Unknown parameter of the task car-identification 'radios'")
    def misconfigured():
        images = np.random.default_rng(0).random((8, 16, 16))
        dataset = patchbench.Dataset.from_arrays(images, ["a", "b"] * 4)
        return replace(dataset, settings={"car-identification": {"radios": 4}})

    @breaks("dataset", "suits_a_task", "Give it labels or identities")
    def unlabelled():
        return patchbench.Dataset.from_arrays(np.random.default_rng(0).random((9, 16, 16)))

    @breaks("dataset", "repeatable", "parameter seed")
    def unseeded():
        return patchbench.Dataset.from_arrays(np.random.default_rng().random((12, 16, 16)), [0, 1] * 6)

    @breaks("dataset", "shapes", "must return a patchbench.data.Dataset, not list")
    def bare():
        return [np.zeros((8, 8))]

    @breaks("preset", "shapes", "Did you mean 'dncc'")
    def misspelt():
        return {"similarity": "dnc"}

    @breaks("section", "shapes", "2 columns, but a row of 1")
    def ragged(run):
        return Table("", "", ("a", "b"), (("only",),))

    @breaks("section", "shapes", "Did you mean 'ranking'")
    def rankings(rankings):
        return "text"

    @breaks("section", "tiny_inputs", "one that was skipped.*AttributeError")
    def hasty(ranking):
        return [f"{each.score.value}" for each in ranking.standings]

    return cases


@pytest.mark.parametrize(("plugin", "promise", "words"), CASES := faulty())
def test_a_faulty_plugin_fails_the_check_for_its_fault(plugin, promise, words):
    with pytest.raises(Fault) as caught:
        check_plugin(plugin)
    assert re.findall(r"^The .+? fails (\w+)\.", str(caught.value), re.MULTILINE) == [promise]
    assert re.search(words, str(caught.value), re.DOTALL)


def test_every_check_has_a_plugin_that_fails_it():
    assert {case.values[1] for case in CASES} == {promise.__name__ for promise in PROMISES}


def test_a_refusal_passes_with_a_remark():
    class Choosy:
        def encode(self, image):
            if min(image.shape) < 16:
                raise patchbench.Skip("it needs 16 pixels")
            return image

        def score_map(self, template, window):
            import cv2

            return -cv2.matchTemplate(window, template, cv2.TM_SQDIFF)

    remarks = {each.promise: each.message for each in check_plugin(Choosy, kind="similarity") if each.message}
    assert remarks.keys() == {"tiny_inputs"}
    assert "it needs 16 pixels" in remarks["tiny_inputs"]


def test_the_command_exits_with_1_for_a_fault_and_times_what_passes(tmp_path):
    (file := tmp_path / "half_sound.py").write_text(
        "import patchbench\n"
        "@patchbench.similarity\ndef sound(image): return image ** 2\n"
        "@patchbench.selector\ndef unsound(information): return [0] * 50\n"
    )
    result = CliRunner().invoke(app, ["check-plugin", str(file)])
    assert result.exit_code == 1
    assert re.search(r"FAILED +no_repeated_selection +It chose candidate 0 twice", result.output)
    assert re.search(r"unchecked +repeatable +not until no_repeated_selection passes", result.output)
    assert len(re.findall(r"times the .* of dncc", result.output)) == 1
    assert CliRunner().invoke(app, ["check-plugin", str(file), "--kind", "similarity"]).exit_code == 0


@pytest.mark.parametrize(
    ("name", "text", "error"),
    [
        ("no_plugins.py", "x = 1", "holds no plugin"),
        ("no_import.py", "import absent", "failed to load.*absent"),
    ],
)
def test_a_file_with_nothing_to_check_does_not_pass(tmp_path, name, text, error):
    (tmp_path / name).write_text(text)
    with pytest.raises(patchbench.PatchbenchError, match=error):
        check_plugin(tmp_path / name)


@pytest.mark.parametrize(
    ("wanted", "error"), [("dnc", "Did you mean 'dncc'"), (np.sqrt, "kind='similarity'")]
)
def test_what_names_no_plugin_is_a_wrong_call(wanted, error):
    with pytest.raises(patchbench.UsageError, match=error):
        check_plugin(wanted)


def test_a_file_is_checked_as_it_is_after_an_edit(tmp_path):
    for power in (2, 3):
        text = f"import patchbench\n@patchbench.similarity\ndef edited(image): return image ** {power}\n"
        (file := tmp_path / "edited.py").write_text(text)
        assert {each.status for each in check_plugin(file)} == {"ok"}


def test_a_workload_is_the_same_work_for_a_plugin_and_the_built_in():
    work = workloads("dncc[sigma=1]")
    assert list(work) == ["similarity dncc[sigma=1]", "similarity dncc"]
    ours, theirs = (each() for each in work.values())
    assert np.array_equal(ours[1], theirs[1])
