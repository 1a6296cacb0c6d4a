"""Rigs for the plugins that every task shares: similarities, selectors and classifiers."""

from collections.abc import Sequence
from typing import ClassVar

import cloudpickle
import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.checks import drawn
from patchbench.checks.rig import NUMERICAL, Case, Output, Rig
from patchbench.contracts import Decider, Evidence, Responses, select
from patchbench.errors import PluginError
from patchbench.matching import Matcher
from patchbench.matching.pixels import for_similarity

_SOURCES, _TRAINING = 2, 6


class SimilarityRig(Rig):
    promises = (*NUMERICAL, "independent_samples", "right_way_up")
    work = "encode 12 images of 64×64, and seek 170 fragments in each"
    cases: ClassVar[dict[Case, str]] = {"flat": "flat images", "tiny": "tiny images, of 8×11 pixels"}
    reference = "dncc"

    def inputs(self, case: Case) -> list[Floats]:
        """Training images, of which the first are the sources, and then test images."""
        images = [drawn.sighting(64, number) for number in range(2 * _TRAINING)]
        if case == "flat":
            images[::2] = [drawn.flat((64, 64), number) for number in range(_TRAINING)]
        elif case == "tiny":
            images = [image[:8, :11] for image in images]
        elif case == "swapped":
            images[_TRAINING::2] = [drawn.glare((64, 64), number) for number in range(_TRAINING // 2)]
        return [for_similarity(image, self.choice.trait("colour")) for image in images]

    def output(self, inputs: Sequence[Floats]) -> Output:
        matcher = Matcher(self.choice)
        if matcher.learns:  # What it has learned reaches the later stages through the cache.
            matcher = cloudpickle.loads(cloudpickle.dumps(matcher.fitted(inputs[:_TRAINING])))
        pictures = [matcher.encode(image) for image in inputs]
        boxes = _boxes(min(inputs[0].shape[:2]))
        found = matcher.best_matches(pictures[:_SOURCES], boxes, pictures, radius=8)
        strayed = np.abs(found.positions[np.arange(len(boxes)), boxes[:, 0]] - boxes[:, 1:3]).max(axis=1)
        return [np.array([each.encoding for each in pictures]), found.scores.T, strayed >= matcher.stride]

    def hand_over(self, inputs: Sequence[Floats]) -> None:
        similarity = self.choice.build()
        if hasattr(similarity, "fit"):
            similarity.fit(list(inputs))
        encoding = np.atleast_3d(getattr(similarity, "encode", similarity)(inputs[0])).astype(np.float32)
        if hasattr(similarity, "score_map"):
            template, window = encoding[:2, :2].copy(), encoding.copy()
            similarity.score_map(template, window)
            if not (np.array_equal(window, encoding) and np.array_equal(template, encoding[:2, :2])):
                raise PluginError("Its score_map changed an array that it was given.")

    def untouched(self, output: Output) -> Output:
        return super().untouched(output[:2])

    def own_fault(self, output: Output) -> str | None:
        if (lost := output[2].mean()) < 0.75:
            return None
        return (
            f"{lost:.0%} of fragments match better elsewhere in their own source than where they were cut. "
            "The encoding must vary over the image, and a score map must be highest at the best match: "
            "negate a distance."
        )


def _boxes(side: int) -> Ints:
    return np.array(
        [
            (source, top, left, length, length)
            for source in range(_SOURCES)
            for length in ((16, 24) if side > 24 else (side,))
            for top in range(0, side - length + 1, 8)
            for left in range(0, side - length + 1, 8)
        ]
    )


class _Remembered(Responses):
    """It hands out the same array each time, as a model's own information may."""

    def __init__(self, boxes: Ints, responses: Floats, labels: Ints) -> None:
        super().__init__(boxes, responses, labels)
        self._alone = super().alone()

    def alone(self) -> Floats:
        return self._alone


class SelectorRig(Rig):
    promises = (*NUMERICAL, "no_repeated_selection")
    work = "choose 50 of 400 candidates on 120 samples, and order all of 30"
    cases: ClassVar[dict[Case, str]] = {
        "flat": "flat images, where no candidate tells anything",
        "tiny": "a tiny problem, with one or two candidates",
    }
    randomness = "Take an argument named rng, and draw from that alone."
    reference = "max-min"

    def inputs(self, case: Case) -> list[Responses]:
        rng, labels, problems = np.random.default_rng(0), np.arange(120) % 2, []
        for count in (1, 2) if case == "tiny" else (400, 30):
            boxes = np.column_stack(
                [8 * rng.integers(10, size=(count, 2)), 8 * rng.integers(2, 5, (count, 2))]
            )
            responses = 0.2 * (rng.normal(size=(len(labels), count)) + np.outer(labels, rng.random(count)))
            problems.append(_Remembered(boxes, responses * (case != "flat"), labels.copy()))
        return list(problems)

    def output(self, inputs: Sequence[Responses]) -> Output:
        selections = [
            select(self.choice, each, min(len(each.boxes), 50), np.random.default_rng(0)) for each in inputs
        ]
        for gains in (each.gains for each in selections):
            if np.isinf(gains).any() or 0 < np.isnan(gains).sum() < len(gains):
                raise PluginError("The bits that it gave for its choices hold NaN or infinity.")
        return [each.chosen for each in selections]


class ClassifierRig(Rig):
    promises = (*NUMERICAL, "independent_samples", "right_way_up")
    work = "fit 300 samples of 10 features, and score 300"
    cases: ClassVar[dict[Case, str]] = {
        "flat": "flat images, which make some features constant",
        "tiny": "a tiny problem, with one feature and 24 samples",
    }
    randomness = "Give it a random_state parameter, which the harness sets, or fix its seed."
    reference = "logistic"

    def inputs(self, case: Case) -> tuple[Evidence, Ints, Evidence]:
        """Training evidence, the labels of both, and test evidence."""
        samples, features = (24, 1) if case == "tiny" else (300, 10)
        labels = np.arange(samples) // 2 % 2
        train, test = np.random.default_rng(0).normal(size=(2, samples, features)) + labels[:, None] - 0.5
        if case == "flat":
            train[:, ::3] = test[:, ::3] = test[0] = 0
        elif case == "swapped":
            test[::2] = 3 * test[::2] + 2
        return _evidence(train), labels, _evidence(test)

    def output(self, inputs: tuple[Evidence, Ints, Evidence]) -> Output:
        train, labels, test = inputs
        return [Decider.fit(self.choice, train, labels, seed=0).scores(test)]

    def hand_over(self, inputs: tuple[Evidence, Ints, Evidence]) -> None:
        train, labels, _ = inputs
        decider = Decider.fit(self.choice, train, labels, seed=0)
        columns, estimator = getattr(train, decider.reads), decider.estimator
        estimator.fit(columns, labels)
        (getattr(estimator, "decision_function", None) or estimator.predict_proba)(columns)

    def own_fault(self, output: Output) -> str | None:
        labels = self.inputs("ordinary")[1]
        area = (1 + np.sign(output[0][labels == 1, None] - output[0][labels == 0]).mean()) / 2
        if area >= 0.4:
            return None
        return (
            f"On easy data its area under the ROC is {area:.2f}. A higher score must mean label 1: negate it."
        )


def _evidence(values: Floats) -> Evidence:
    """All three as float64, which is how an estimator gets them."""
    return Evidence(values.copy(), (values > 0).astype(float), values.copy())
