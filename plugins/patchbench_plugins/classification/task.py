"""The task ``fragment-classification``: its parameters, and the graph of its stages."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

import patchbench
from patchbench import Choice, Skip, UsageError
from patchbench.contracts import Budget, Pipeline, Setup, Training, answer_cell
from patchbench.data import Dataset, Split, classes, sides, split_class, units, working_size
from patchbench.evaluation import Truth
from patchbench.stages import ImageStages, PictureStages, Stage, generator, inline, later, stage
from patchbench_plugins.classification import steps
from patchbench_plugins.classification.candidates import draw_candidates
from patchbench_plugins.grid import DEFAULT_AXES, Side

_AREA = 96 * 128
_TEST_BLOCK = 1024
_TIMED = 16


@patchbench.task
@dataclass(frozen=True)
class FragmentClassification:
    """Is the class in the image? Fragments cut from training images decide (Ullman and Epshtein)."""

    size: tuple[Side, Side] | None = None
    sides: tuple[PositiveInt, ...] | None = None
    step: PositiveInt | None = None
    radius: NonNegativeInt | Literal["everywhere"] | None = None
    candidates: Annotated[int, Field(ge=1, le=1_000_000)] = 12_000
    sources: PositiveInt = 50
    cap: PositiveInt = 100
    epsilon: NonNegativeFloat = 0.02
    share: float = 0.5
    most: PositiveInt = 150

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

    def window(self, dataset: Dataset) -> "Window":
        """The geometry, with whatever was left unset scaled to the working size."""
        size = self.size or working_size(dataset, _AREA)
        step = self.step or (8 if min(size) >= 64 else 4 if min(size) >= 32 else 2)
        least, most = max(min(size) // 6, 2 * step), max(min(size) // 2, 2 * step)
        lengths = self.sides or tuple(range(least // step * step, most + 1, step))
        if min(lengths) > min(size):
            raise UsageError(
                f"Fragments of {min(lengths)} px do not fit in a working size of {size[0]}×{size[1]}."
            )
        return Window(size, lengths, step, min(size) // 6 if self.radius is None else self.radius)


@dataclass(frozen=True)
class Window:
    size: tuple[int, int]
    sides: tuple[int, ...]
    step: int
    radius: int | Literal["everywhere"]

    @property
    def search_radius(self) -> int | None:
        """`radius` as a matcher takes it: None is everywhere."""
        return None if self.radius == "everywhere" else self.radius


class FragmentStages:
    """Matching, selecting and refining, for every task that learns fragments. A subclass says from what."""

    def __init__(self, task: FragmentClassification, seed: int) -> None:
        self.task, self.seed = task, seed
        # Cells share a stage by asking for it with the same choices.
        self.fitted, self.refined = cache(self._fitted), cache(self._refined)

    def _learning(self, similarity: Choice) -> dict[str, Any]:
        """`training`, `matcher` and `seed`: the arguments of every step that learns."""
        raise NotImplementedError

    def _fitted(self, similarity: Choice, model: Choice) -> object:
        return stage(steps.match_candidates, blame=model, share=1, model=model, **self._learning(similarity))

    def _refined(self, similarity: Choice, model: Choice, selector: Choice, budget: Budget) -> Stage:
        fitted = self.fitted(similarity, model)
        selection = stage(
            steps.select_fragments,
            blame=selector,
            share=1,
            selector=selector,
            fitted=fitted,
            budget=budget,
            cap=self.task.cap,
            epsilon=self.task.epsilon,
            seed=self.seed,
        )
        learning = self._learning(similarity)
        return stage(
            steps.refine_fragments, blame=model, share=1, fitted=fitted, selection=selection, **learning
        )


class ClassificationPlan(FragmentStages):
    """One class on one split."""

    def __init__(
        self, task: FragmentClassification, dataset: Dataset, label: str, split: Split, seed: int
    ) -> None:
        super().__init__(task, seed)
        self.split = split
        self.window = window = task.window(dataset)
        self.settings = asdict(task) | asdict(window)
        self.images = ImageStages(dataset, window.size)
        members, unit = sides(dataset, label)[0].astype(np.int8), units(dataset)
        self.labels, self.groups = members[split.train], unit[split.train]
        self.truths = {"all": Truth(members[split.test], split.test, unit[split.test])}
        self.candidates = draw_candidates(
            np.flatnonzero(self.labels),
            window.size,
            window.sides,
            window.step,
            task.candidates,
            task.sources,
            generator(seed, "candidates"),
        )
        reach = "anywhere" if window.radius == "everywhere" else f"within {window.radius} px of its own place"
        self.protocol = (
            f"Images were resized to {window.size[0]}×{window.size[1]} px. {len(self.candidates):,} candidate "
            f"fragments, with sides of {min(window.sides)} to {max(window.sides)} px, were cut from training images of "
            f"the class, and each was sought {reach}. The budget 'all' stops when a fragment adds less than "
            f"{task.epsilon:g} bits, or at {task.cap} fragments."
        )
        self.pictures, self._tested = cache(self._pictures), cache(self._test_stages)

    def pipeline(self, setup: Setup) -> Pipeline:
        if setup.budget != "all" and setup.budget > len(self.candidates):
            raise Skip(f"A budget of {setup.budget} exceeds the {len(self.candidates)} candidates.")
        refined = self.refined(setup.similarity, setup.model, setup.selector, setup.budget)
        tests, timing = self._tested(setup.similarity, refined)
        answer = stage(
            answer_cell,
            blame=setup.classifier,
            classifier=setup.classifier,
            training=inline(steps.training_evidence, refined=refined),
            labels=self.labels,
            tests=tests,
            shape=self.split.test.shape,
            evidence_seconds=timing,
            seed=self.seed,
        )
        shown = stage(steps.show_fragments, blame=setup.model, refined=refined)
        return Pipeline(answer, {shown: ("similarity", "model", "selector", "budget")})

    def baseline(self, baseline: Choice) -> Pipeline:
        return Pipeline(
            stage(
                steps.classify_by_baseline,
                blame=baseline,
                baseline=baseline,
                training=self.images.take(self.split.train),
                labels=self.labels,
                groups=self.groups,
                tests=self.images.take(self.split.test),
                seed=self.seed,
            )
        )

    def _pictures(self, similarity: Choice) -> PictureStages:
        return PictureStages(self.images, similarity, self.split.train)

    def _learning(self, similarity: Choice) -> dict[str, Any]:
        pictures = self.pictures(similarity)
        training = inline(
            Training,
            pictures=pictures.take(self.split.train),
            labels=self.labels,
            groups=self.groups,
            candidates=self.candidates,
            radius=self.window.search_radius,
        )
        return {"training": training, "matcher": pictures.matcher, "seed": self.seed}

    def _test_stages(self, similarity: Choice, refined: Stage) -> tuple[list[tuple[slice, Any]], Stage]:
        pictures, test = self.pictures(similarity), self.split.test
        shared: dict[str, Any] = {"blame": refined.blame, "refined": refined, "matcher": pictures.matcher}
        parts = (slice(first, first + _TEST_BLOCK) for first in range(0, len(test), _TEST_BLOCK))
        return (
            [
                (part, later(stage(steps.match_fragments, pictures=pictures.take(test[part]), **shared)))
                for part in parts
            ],
            stage(steps.time_images, images=self.images.take(test[:_TIMED]), **shared),
        )
