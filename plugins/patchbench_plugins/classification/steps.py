"""The steps of fragment classification, as plain functions. The task makes a stage of each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from patchbench import Choice
from patchbench.arrays import Ints, Pixels
from patchbench.contracts import (
    Answer,
    Budget,
    ClassificationBaseline,
    ClassificationModel,
    Evidence,
    Information,
    Selection,
    Training,
    best_threshold,
    checked_evidence,
    checked_scores,
    select,
)
from patchbench.evaluation import Prediction
from patchbench.exhibits import Exhibit, exhibits_of
from patchbench.matching import Matcher, Picture
from patchbench.stages import Stopwatch, generator


@dataclass(frozen=True, eq=False)
class Fitted:
    model: ClassificationModel
    information: Information


@dataclass(frozen=True, eq=False)
class Refined:
    model: ClassificationModel
    evidence: Evidence
    """On the training images."""


def match_candidates(model: Choice, training: Training, matcher: Matcher, seed: int) -> Fitted:
    built: ClassificationModel = model.build()
    return Fitted(built, built.fit(training, matcher, generator(seed, "fit")))


def with_model(fitted: Fitted, model: Choice) -> Fitted:
    """For a `model` whose own fit would give the same information, and keep nothing."""
    return Fitted(model.build(), fitted.information)


def select_fragments(
    selector: Choice, fitted: Fitted, budget: Budget, cap: int, epsilon: float, seed: int
) -> Selection:
    rng = generator(seed, "select")
    if budget == "all":
        return select(selector, fitted.information, cap, rng, epsilon)
    return select(selector, fitted.information, budget, rng)


def refine_fragments(
    fitted: Fitted, selection: Selection, training: Training, matcher: Matcher, seed: int
) -> Refined:
    evidence = fitted.model.refine(selection.chosen, training, matcher, generator(seed, "refine"))
    return Refined(fitted.model, checked_evidence(evidence, len(training.pictures)))


def training_evidence(refined: Refined) -> Evidence:
    return refined.evidence


def match_fragments(refined: Refined, pictures: Sequence[Picture], matcher: Matcher) -> Evidence:
    return checked_evidence(refined.model.evidence(pictures, matcher), len(pictures))


def time_images(refined: Refined, images: Sequence[Pixels], matcher: Matcher) -> float:
    """Seconds from an image's pixels to its evidence."""
    with Stopwatch() as watch:
        match_fragments(refined, [matcher.encode(image) for image in images], matcher)
    return watch.seconds / len(images)


def show_fragments(refined: Refined) -> list[Exhibit]:
    return exhibits_of(refined.model)


def fit_baseline(
    baseline: Choice, training: Sequence[Pixels], labels: Ints, groups: Ints
) -> tuple[ClassificationBaseline, float]:
    """The fitted baseline and its threshold."""
    built: ClassificationBaseline = baseline.build()
    built.fit(training, np.array(labels), np.array(groups))
    return built, best_threshold(checked_scores(built.scores(training), labels.shape), labels)


def classify_by_baseline(
    baseline: Choice,
    training: Sequence[Pixels],
    labels: Ints,
    groups: Ints,
    tests: Sequence[Pixels],
    seed: int,
) -> Answer:
    with Stopwatch() as fitting:
        built, threshold = fit_baseline(baseline, training, labels, groups)
    with Stopwatch() as scoring:
        scores = checked_scores(built.scores(tests), (len(tests),))
    return Answer(Prediction(scores, threshold), fitting.seconds, scoring.seconds / len(tests))
