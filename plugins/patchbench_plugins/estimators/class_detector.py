"""One class against the others: the task's steps, run one after another in this process."""

from collections.abc import Sequence
from dataclasses import dataclass

from patchbench import Choice
from patchbench.arrays import Floats, Pixels
from patchbench.contracts import ClassificationBaseline, Decider, Setup, Training, checked_scores
from patchbench.matching import Matcher
from patchbench_plugins.classification import steps
from patchbench_plugins.classification.task import ClassificationPlan


@dataclass(frozen=True, eq=False)
class FragmentDetector:
    matcher: Matcher
    refined: steps.Refined
    decider: Decider

    @classmethod
    def fit(cls, plan: ClassificationPlan, images: Sequence[Pixels], setup: Setup) -> "FragmentDetector":
        """`images` are those of the plan's training split, at its working size."""
        matcher, task, seed = Matcher(setup.similarity).fitted(images), plan.task, plan.seed
        pictures = [matcher.encode(*each) for each in zip(images, plan.split.train.tolist(), strict=True)]
        training = Training(pictures, plan.labels, plan.groups, plan.candidates, plan.window.search_radius)
        fitted = steps.match_candidates(setup.model, training, matcher, seed)
        selection = steps.select_fragments(setup.selector, fitted, setup.budget, task.cap, task.epsilon, seed)
        refined = steps.refine_fragments(fitted, selection, training, matcher, seed)
        return cls(matcher, refined, Decider.fit(setup.classifier, refined.evidence, plan.labels, seed))

    @property
    def threshold(self) -> float:
        return self.decider.threshold

    def scores(self, images: Sequence[Pixels]) -> Floats:
        pictures = [self.matcher.encode(image) for image in images]
        return self.decider.scores(steps.match_fragments(self.refined, pictures, self.matcher))


@dataclass(frozen=True, eq=False)
class BaselineDetector:
    baseline: ClassificationBaseline
    threshold: float

    @classmethod
    def fit(cls, plan: ClassificationPlan, images: Sequence[Pixels], baseline: Choice) -> "BaselineDetector":
        return cls(*steps.fit_baseline(baseline, images, plan.labels, plan.groups))

    def scores(self, images: Sequence[Pixels]) -> Floats:
        return checked_scores(self.baseline.scores(images), (len(images),))
