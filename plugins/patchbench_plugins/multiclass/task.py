"""The task ``multiclass``: its parameters, and the graph of its stages."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any, ClassVar

import numpy as np

import patchbench
from patchbench import Choice, Skip
from patchbench.arrays import Ints
from patchbench.contracts import Budget, Pipeline, Setup, Training
from patchbench.data import BACKGROUND, Dataset, Split, classes, split_class, units
from patchbench.evaluation import Truth
from patchbench.stages import ImageStages, PictureStages, Stage, generator, inline, stage
from patchbench_plugins.classification import steps
from patchbench_plugins.classification.candidates import draw_candidates
from patchbench_plugins.classification.task import FragmentClassification, FragmentStages
from patchbench_plugins.multiclass.steps import decide, decide_by_baseline

MOST_CLASSES = 256
_TIMED = 16


@patchbench.task(automatic=False)
@dataclass(frozen=True)
class Multiclass(FragmentClassification):
    """Which of several classes is in the image? They share one pool of fragments, or have one each."""

    axes: ClassVar[Mapping[str, Sequence[Any]]] = {
        "similarity": ["dncc"],
        "model": ["shared-pool", "separate-pools"],
        "selector": ["max-min"],
        "classifier": ["logistic"],
        "budget": [6, 15, 60],
        "baseline": ["hog-svm"],
    }
    metrics: ClassVar[Sequence[str]] = ("accuracy", "balanced_accuracy")

    def problems(self, dataset: Dataset) -> Sequence[str]:
        super().problems(dataset)
        if not 2 <= (count := len(class_names(dataset))) <= MOST_CLASSES:
            raise Skip(f"it needs from 2 to {MOST_CLASSES} classes, and there are {count:,}")
        return ["all"]

    def split(self, dataset: Dataset, problem: str, rng: np.random.Generator) -> Split:
        """Each class is split alone. A group that trains for one tests for none, unless the data says so."""
        labels, unit = class_numbers(dataset), units(dataset)
        trains, tests = [], []
        for number, name in enumerate(class_names(dataset)):
            own = split_class(dataset, name, rng, self.share, self.most)
            trains.append(own.train[labels[own.train] == number])
            tests.append(own.test[labels[own.test] == number])
        train, test = np.sort(np.concatenate(trains)), np.sort(np.concatenate(tests))
        given = np.array([dataset.samples[k].split is not None for k in test])
        test = test[given | ~np.isin(unit[test], unit[train])]
        if len(np.unique(labels[test])) < len(tests):
            raise Skip("the groups that span several classes leave a class without test images")
        return Split(train, test)

    def plan(self, dataset: Dataset, problem: str, split: Split, seed: int) -> "MulticlassPlan":  # type: ignore[override]
        return MulticlassPlan(self, dataset, split, seed)


def class_names(dataset: Dataset) -> list[str]:
    """The classes that are judged, and then the background."""
    return [*classes(dataset), *sorted(name for name in dataset.labels[0] if name.casefold() == BACKGROUND)]


def class_numbers(dataset: Dataset) -> Ints:
    wanted, (names, numbers) = class_names(dataset), dataset.labels
    return np.asarray(
        np.array([wanted.index(name) if name in wanted else -1 for name in names] + [-1])[numbers]
    )


class Pool(FragmentStages):
    """The fragments chosen from `candidates` for what they tell of `labels`."""

    def __init__(self, plan: "MulticlassPlan", labels: Ints, candidates: Ints) -> None:
        super().__init__(plan.task, plan.seed)
        self.plan, self.labels, self.candidates = plan, labels, candidates

    def _learning(self, similarity: Choice) -> dict[str, Any]:
        plan, pictures = self.plan, self.plan.pictures(similarity)
        training = inline(
            Training,
            pictures=pictures.take(plan.split.train),
            labels=self.labels,
            groups=plan.groups,
            candidates=self.candidates,
            radius=plan.window.search_radius,
        )
        return {"training": training, "matcher": pictures.matcher, "seed": self.seed}


class MulticlassPlan:
    """All the classes on one split. Shared and separate pools are chosen from the same candidates."""

    def __init__(self, task: Multiclass, dataset: Dataset, split: Split, seed: int) -> None:
        self.task, self.split, self.seed = task, split, seed
        self.window = window = task.window(dataset)
        self.names, count = class_names(dataset), len(classes(dataset))
        self.settings = asdict(task) | asdict(window) | {"classes": self.names}
        self.images = ImageStages(dataset, window.size)
        labels, unit = class_numbers(dataset), units(dataset)
        self.labels, self.groups = labels[split.train], unit[split.train]
        shape = len(split.test), len(self.names)
        self.truths = {"all": Truth(labels[split.test], split.test, unit[split.test], score_shape=shape)}
        amounts = -(-task.candidates // count), -(-task.sources // count)
        drawn = [
            draw_candidates(
                np.flatnonzero(self.labels == number),
                window.size,
                window.sides,
                window.step,
                *amounts,
                generator(seed, "candidates", number),
            )
            for number in range(count)
        ]
        self.shared = Pool(self, self.labels, np.concatenate(drawn))
        self.separate = [
            Pool(self, (self.labels == number).astype(np.int8), own) for number, own in enumerate(drawn)
        ]
        self.pictures = cache(lambda similarity: PictureStages(self.images, similarity, split.train))
        self.protocol = (
            f"Images were resized to {window.size[0]}×{window.size[1]} px. {len(self.shared.candidates):,} candidate "
            f"fragments were cut in equal numbers from training images of {count} classes, and none from a "
            "background. A budget is the total over all classes. Each class has a classifier against the rest, and "
            "the highest score wins."
        )

    def pipeline(self, setup: Setup) -> Pipeline:
        model = setup.model.build()
        if not hasattr(model, "shared"):
            raise Skip(f"The {setup.model} does not say whether the classes share its fragments.")
        pools = [self.shared] if model.shared else self.separate
        refined = [
            pool.refined(setup.similarity, setup.model, setup.selector, budget)
            for pool, budget in zip(pools, _shares(setup.budget, len(pools)), strict=True)
        ]
        reads = np.ones((len(self.names), len(pools)), bool)
        if not model.shared and not getattr(model, "borrow", False):
            reads[: len(pools)] = np.eye(len(pools))  # The background has no pool, and reads them all.
        pictures, test = self.pictures(setup.similarity), self.split.test

        def for_each_pool(step: Any, **arguments: Any) -> list[Stage]:
            return [stage(step, blame=setup.model, refined=each, **arguments) for each in refined]

        answer = stage(
            decide,
            blame=setup.classifier,
            classifier=setup.classifier,
            training=[inline(steps.training_evidence, refined=each) for each in refined],
            tests=for_each_pool(
                steps.match_fragments, pictures=pictures.take(test), matcher=pictures.matcher
            ),
            reads=reads,
            labels=self.labels,
            seconds=for_each_pool(
                steps.time_images, images=self.images.take(test[:_TIMED]), matcher=pictures.matcher
            ),
            seed=self.seed,
        )
        shown = for_each_pool(steps.show_fragments)[:4]
        return Pipeline(answer, dict.fromkeys(shown, ("similarity", "model", "selector", "budget")))

    def baseline(self, baseline: Choice) -> Pipeline:
        return Pipeline(
            stage(
                decide_by_baseline,
                blame=baseline,
                baseline=baseline,
                training=self.images.take(self.split.train),
                labels=self.labels,
                groups=self.groups,
                tests=self.images.take(self.split.test),
                seed=self.seed,
            )
        )


def _shares(budget: Budget, pools: int) -> list[Budget]:
    if budget == "all":
        return [budget] * pools
    if budget < pools:
        raise Skip(f"A budget of {budget} leaves some of the {pools} classes without a fragment.")
    return [budget // pools + (number < budget % pools) for number in range(pools)]
