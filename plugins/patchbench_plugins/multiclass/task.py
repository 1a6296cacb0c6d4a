"""The task ``multiclass``: its parameters, and the graph of its stages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

import patchbench
from patchbench import Choice, Skip
from patchbench.arrays import Ints
from patchbench.contracts import Budget, Pipeline, Setup
from patchbench.data import BACKGROUND, Dataset, Split, classes, split_class, units
from patchbench.stages import generator, inline, stage
from patchbench_plugins.classification import steps
from patchbench_plugins.classification.parameters import FragmentParameters
from patchbench_plugins.classification.pool import SHOWN_BY
from patchbench_plugins.classification.windows import WindowPlan
from patchbench_plugins.multiclass.steps import decide, decide_by_baseline

MOST_CLASSES = 256
_SHOWN = 4


@patchbench.task(automatic=False)
@dataclass(frozen=True)
class Multiclass(FragmentParameters):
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
        if not classes(dataset):
            raise Skip("it needs images with at least two different labels")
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

    def plan(self, dataset: Dataset, problem: str, split: Split, seed: int) -> "MulticlassPlan":
        return MulticlassPlan(self, dataset, split, seed)


def class_names(dataset: Dataset) -> list[str]:
    """The classes that are judged, and then the background."""
    return [*classes(dataset), *sorted(name for name in dataset.labels[0] if name.casefold() == BACKGROUND)]


def class_numbers(dataset: Dataset) -> Ints:
    wanted, (names, numbers) = class_names(dataset), dataset.labels
    return np.asarray(
        np.array([wanted.index(name) if name in wanted else -1 for name in names] + [-1])[numbers]
    )


class MulticlassPlan(WindowPlan):
    """All the classes on one split. Shared and separate pools are chosen from the same candidates."""

    def __init__(self, task: Multiclass, dataset: Dataset, split: Split, seed: int) -> None:
        super().__init__(task, dataset, class_numbers(dataset), split, seed)
        self.names, count, window = class_names(dataset), len(classes(dataset)), self.window
        self.settings = {**self.settings, "classes": self.names}
        self.truths["all"] = replace(self.truths["all"], score_shape=(len(split.test), len(self.names)))
        amounts = -(-task.candidates // count), -(-task.sources // count)
        members = [(self.labels == number).astype(np.int8) for number in range(count)]
        drawn = [
            window.candidates(np.flatnonzero(each), *amounts, generator(seed, "candidates", number))
            for number, each in enumerate(members)
        ]
        self.shared = self.pool_of(np.concatenate(drawn), self.labels)
        self.separate = list(map(self.pool_of, drawn, members))
        self.protocol = (
            f"Images were resized to {window.size[0]}×{window.size[1]} px. {sum(map(len, drawn)):,} candidate "
            f"fragments were cut in equal numbers from training images of {count} classes, and none from a "
            "background. A budget is the total over all classes. Each class has a classifier or a baseline against "
            "the rest, and the score that is furthest above its own threshold wins."
        )

    def pipeline(self, setup: Setup) -> Pipeline:
        model = setup.model.build()
        if not hasattr(model, "shared"):
            raise Skip(f"The {setup.model} does not say whether the classes share its fragments.")
        pools = [self.shared] if model.shared else self.separate
        budgets = _shares(setup.budget, len(pools))
        refined = [pool.refined(setup, budget) for pool, budget in zip(pools, budgets, strict=True)]
        reads = np.ones((len(self.names), len(pools)), bool)
        if not model.shared and not getattr(model, "borrow", False):
            reads[: len(pools)] = np.eye(len(pools))  # The background has no pool, and reads them all.
        answer = stage(
            decide,
            blame=setup.classifier,
            classifier=setup.classifier,
            training=[inline(steps.training_evidence, refined=each) for each in refined],
            tests=[self.evidence(setup.similarity, each) for each in refined],
            reads=reads,
            labels=self.labels,
            seconds=[self.seconds(setup.similarity, each) for each in refined],
            seed=self.seed,
        )
        shown = (stage(steps.show_fragments, blame=setup.model, refined=each) for each in refined[:_SHOWN])
        return Pipeline(answer, dict.fromkeys(shown, SHOWN_BY))

    def baseline(self, baseline: Choice) -> Pipeline:
        return self.by_baseline(decide_by_baseline, baseline)


def _shares(budget: Budget, pools: int) -> list[Budget]:
    if budget == "all":
        return [budget] * pools
    if budget < pools:
        raise Skip(f"A budget of {budget} leaves some of the {pools} classes without a fragment.")
    return [budget // pools + (number < budget % pools) for number in range(pools)]
