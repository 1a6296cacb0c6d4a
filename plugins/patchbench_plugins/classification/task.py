"""The task ``fragment-classification``, and the graph of its stages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import numpy as np

import patchbench
from patchbench import Choice, Skip
from patchbench.contracts import Pipeline, Setup, answer_cell
from patchbench.data import Dataset, Split, classes, sides, split_class
from patchbench.stages import Stage, generator, inline, later, stage
from patchbench_plugins.classification import steps
from patchbench_plugins.classification.parameters import FragmentParameters
from patchbench_plugins.classification.pool import SHOWN_BY
from patchbench_plugins.classification.windows import WindowPlan
from patchbench_plugins.grid import DEFAULT_AXES, blocks

_TEST_BLOCK = 1024


@patchbench.task
@dataclass(frozen=True)
class FragmentClassification(FragmentParameters):
    """Is the class in the image? Fragments cut from training images decide (Ullman and Epshtein)."""

    axes: ClassVar[Mapping[str, Sequence[Any]]] = DEFAULT_AXES | {
        "model": ["holistic"],
        "baseline": ["hog-svm"],
    }
    metrics: ClassVar[Sequence[str]] = ("eer", "auc", "ap", "accuracy")

    def problems(self, dataset: Dataset) -> Sequence[str]:
        if found := classes(dataset):
            return found
        raise Skip("it needs images with at least two different labels")

    def split(self, dataset: Dataset, problem: str, rng: np.random.Generator) -> Split:
        return split_class(dataset, problem, rng, self.share, self.most)

    def plan(self, dataset: Dataset, problem: str, split: Split, seed: int) -> "ClassificationPlan":
        return ClassificationPlan(self, dataset, problem, split, seed)


class ClassificationPlan(WindowPlan):
    """One class on one split."""

    def __init__(
        self, task: FragmentClassification, dataset: Dataset, label: str, split: Split, seed: int
    ) -> None:
        super().__init__(task, dataset, sides(dataset, label)[0].astype(np.int8), split, seed)
        window, rng = self.window, generator(seed, "candidates")
        self.candidates = window.candidates(np.flatnonzero(self.labels), task.candidates, task.sources, rng)
        self.pool, self.tested = self.pool_of(self.candidates, self.labels), cache(self._test)
        reach = "anywhere" if window.radius == "everywhere" else f"within {window.radius} px of its own place"
        self.protocol = (
            f"Images were resized to {window.size[0]}×{window.size[1]} px. {len(self.candidates):,} candidate "
            f"fragments, with sides of {min(window.sides)} to {max(window.sides)} px, were cut from training images of "
            f"the class, and each was sought {reach}. The budget 'all' stops when a fragment adds less than "
            f"{task.epsilon:g} bits, or at {task.cap} fragments."
        )

    def pipeline(self, setup: Setup) -> Pipeline:
        if setup.budget != "all" and setup.budget > len(self.candidates):
            raise Skip(f"A budget of {setup.budget} exceeds the {len(self.candidates)} candidates.")
        refined = self.pool.refined(setup)
        tests, seconds = self.tested(setup.similarity, refined)
        answer = stage(
            answer_cell,
            blame=setup.classifier,
            classifier=setup.classifier,
            training=inline(steps.training_evidence, refined=refined),
            labels=self.labels,
            tests=tests,
            shape=self.split.test.shape,
            evidence_seconds=seconds,
            seed=self.seed,
        )
        return Pipeline(answer, {stage(steps.show_fragments, blame=setup.model, refined=refined): SHOWN_BY})

    def baseline(self, baseline: Choice) -> Pipeline:
        return self.by_baseline(steps.classify_by_baseline, baseline)

    def _test(self, similarity: Choice, refined: Stage) -> tuple[list[tuple[slice, Any]], Stage]:
        parts = blocks(len(self.split.test), _TEST_BLOCK)
        tests = [(part, later(self.evidence(similarity, refined, part))) for part in parts]
        return tests, self.seconds(similarity, refined)
