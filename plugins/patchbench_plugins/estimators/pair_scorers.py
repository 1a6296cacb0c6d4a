"""A fitted cell of identification, in one process. Each makes the calls that the task's stages make."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from patchbench import Choice
from patchbench.arrays import Floats, Ints, Pixels
from patchbench.contracts import IdentificationBaseline, PairMatcher, Pairs, Setup, checked_scores
from patchbench.data import Pairing
from patchbench.matching import Matcher, Picture
from patchbench_plugins.identification import lazy, steps
from patchbench_plugins.identification.enrolling import enrol_gallery, enrols
from patchbench_plugins.identification.on_line import OnLine
from patchbench_plugins.identification.open_set import OpenSet, fit_decider
from patchbench_plugins.identification.plan import Geometry

Cameras = Sequence[str | None]


@dataclass(frozen=True, eq=False)
class Lesson:
    """The training images, and which of their pairs train."""

    images: Sequence[Pixels]
    identities: Ints
    cameras: Cameras
    blocks: Sequence[Pairing]
    labels: Sequence[Ints]
    seed: int


class PipelineScorer:
    def __init__(self, setup: Setup, budget: int, geometry: Geometry, lesson: Lesson) -> None:
        self.selector, self.budget, self.seed = setup.selector, budget, lesson.seed
        self.matcher = PairMatcher(
            Matcher(setup.similarity).fitted(lesson.images), geometry.boxes, geometry.radius
        )
        used = np.unique(np.concatenate([(*each.queries, *each.gallery) for each in lesson.blocks])).tolist()
        pictures = {k: self.matcher.matcher.encode(lesson.images[k], k, lesson.cameras[k]) for k in used}
        blocks = [
            Pairs(*([pictures[k] for k in side] for side in (b.queries, b.gallery))) for b in lesson.blocks
        ]
        tables = [] if enrols(setup.model) else [steps.match_pairs(block, self.matcher) for block in blocks]
        tabled = PairMatcher(self.matcher.matcher, geometry.boxes, geometry.radius, tables)
        self.model = steps.fit_model(setup.model, blocks, lesson.labels, tabled, self.seed)
        described = steps.describe_queries(self.model, blocks, self.matcher)
        weighed = steps.weigh_pairs(self.model, self.selector, budget, blocks, described, tabled, self.seed)
        self.decider, self.unknown = fit_decider(setup.classifier, weighed.evidence, lesson.labels, self.seed)
        self.rule: OnLine | None = None
        if isinstance(self.decider.estimator, OnLine):
            flat = np.concatenate([each.ravel() for each in lesson.labels])
            self.rule = lazy.fit_on_line(
                setup.classifier, self.model, blocks, described, weighed, flat, tabled
            )

    def encode(self, images: Sequence[Pixels], cameras: Cameras) -> list[Picture]:
        return [
            self.matcher.matcher.encode(x, camera=camera) for x, camera in zip(images, cameras, strict=True)
        ]

    def enrol(self, images: Sequence[Pixels], cameras: Cameras) -> list[Any]:
        return enrol_gallery(self.model, self.encode(images, cameras), self.matcher)

    def scores(self, images: Sequence[Pixels], cameras: Cameras, gallery: Sequence[Any]) -> Floats:
        pairs = Pairs(self.encode(images, cameras), gallery)
        if self.rule:
            return lazy.decide_on_line(
                self.rule, self.model, self.selector, pairs, self.matcher, self.seed
            ).ratios
        return self.decider.scores(self.weigh(pairs).evidence).reshape(len(images), -1)

    def weigh(self, pairs: Pairs) -> steps.Weighed:
        described = steps.describe_queries(self.model, [pairs], self.matcher)
        return steps.weigh_pairs(
            self.model, self.selector, self.budget, [pairs], described, self.matcher, self.seed
        )


class BaselineScorer:
    budget = 1

    def __init__(self, baseline: Choice, lesson: Lesson) -> None:
        self.built: IdentificationBaseline = steps.fit_baseline(
            baseline, lesson.images, lesson.identities, lesson.cameras
        )
        self.unknown: OpenSet = steps.baseline_open_set(
            self.built, lesson.images, lesson.blocks, lesson.labels
        )

    def enrol(self, images: Sequence[Pixels], cameras: Cameras) -> list[Any]:
        return list(self.built.describe(images))

    def scores(self, images: Sequence[Pixels], cameras: Cameras, gallery: Sequence[Any]) -> Floats:
        scores = self.built.compare(self.built.describe(images), np.array(gallery))
        return checked_scores(scores, (len(images), len(gallery)))
