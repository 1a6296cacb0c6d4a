"""The task ``fragment-information``: the experiments of §2.3, in which every model refines the same fragments."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

import patchbench
from patchbench import Skip
from patchbench.arrays import Bools
from patchbench.contracts import Answer, Evidence, Pipeline, Setup, Training
from patchbench.data import Dataset, Split
from patchbench.matching import Matcher, Picture
from patchbench.stages import generator, stage
from patchbench_plugins.classification.counts import best_thresholds
from patchbench_plugins.classification.holistic import Holistic
from patchbench_plugins.classification.pool import fits_as_holistic
from patchbench_plugins.classification.steps import Refined
from patchbench_plugins.classification.task import ClassificationPlan, FragmentClassification
from patchbench_plugins.hierarchy.disturbing import disturbed
from patchbench_plugins.hierarchy.models import Trees, atomic_roots, best_responses
from patchbench_plugins.hierarchy.responses import Responses

HOLISTIC, ONE_LEVEL, FULL = "holistic", "hierarchy[depth=1]", "hierarchy"
FIXED_REGIONS, GRID = "hierarchy[rois=fixed]", "grid-hierarchy"


@patchbench.task(name="fragment-information", automatic=False)
@dataclass(frozen=True)
class FragmentInformation(FragmentClassification):
    """What does each fragment tell of the class, matched whole or as a hierarchy? (Ullman and Epshtein, §2.3)"""

    size_error: Annotated[float, Field(ge=0, le=0.5)] = 0.13
    position_error: Annotated[float, Field(ge=0, le=1)] = 0.25

    axes: ClassVar[Mapping[str, Sequence[Any]]] = {
        "similarity": ["ncc"],
        "model": [HOLISTIC, ONE_LEVEL, FULL, FIXED_REGIONS, GRID],
        "selector": ["max-min"],
        "classifier": ["logistic"],
        "budget": [10],
    }
    metrics: ClassVar[Sequence[str]] = ("information", "fragment_auc", "information_lost", "eer", "auc")

    def plan(self, dataset: Dataset, problem: str, split: Split, seed: int) -> "InformationPlan":
        return InformationPlan(self, dataset, problem, split, seed)


class InformationPlan(ClassificationPlan):
    task: FragmentInformation

    def pipeline(self, setup: Setup) -> Pipeline:
        if not fits_as_holistic(setup.model):
            raise Skip(f"The {setup.model} does not start from the fragments of holistic.")
        classified = super().pipeline(setup)
        refined = self.pool.refined(setup)
        with_errors = stage(
            detect_with_errors,
            blame=setup.model,
            refined=refined,
            tests=self.pictures(setup.similarity).take(self.split.test),
            errors=(self.task.size_error, self.task.position_error),
            seed=self.seed,
            **self.pool.inputs(setup.similarity),
        )
        tests = [load for _, load in self.tested(setup.similarity, refined)[0]]
        return replace(
            classified,
            answer=stage(keep_responses, answer=classified.answer, tests=tests, with_errors=with_errors),
        )


def detect_with_errors(
    refined: Refined,
    training: Training,
    tests: Sequence[Picture],
    matcher: Matcher,
    errors: tuple[float, float],
    seed: int,
) -> Bools:
    """Whether each disturbed fragment is found in each test image. Only its threshold is learned again."""
    model, rng = refined.model, generator(seed, "errors")
    assert isinstance(model, Holistic)
    sound = model.trees if isinstance(model, Trees) else atomic_roots(model)
    trees = [disturbed(tree, training.pictures, matcher, *errors, rng) for tree in sound]
    scores = [Responses(training.pictures, matcher, training.labels).best(tree) for tree in trees]
    thresholds, _ = best_thresholds(np.array(scores), training.labels)
    return np.asarray(best_responses(trees, tests, matcher) > thresholds)


def keep_responses(answer: Answer, tests: Sequence[Callable[[], Evidence]], with_errors: Bools) -> Answer:
    evidence = Evidence.join([load() for load in tests])
    extras = {"responses": evidence.scores, "found": evidence.bits, "disturbed": with_errors}
    return replace(answer, prediction=replace(answer.prediction, extras=extras))
