"""A fitted cell of identification: the task's steps, run one after another in this process."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from patchbench import Choice
from patchbench.arrays import Floats, Pixels
from patchbench.contracts import PairMatcher, Pairs, Setup, checked_scores
from patchbench.matching import Matcher, Picture
from patchbench_plugins.estimators.explanation import Explanation
from patchbench_plugins.identification import lazy, steps
from patchbench_plugins.identification.baseline_steps import fit_baseline, learn_open_set
from patchbench_plugins.identification.boxes import shifted
from patchbench_plugins.identification.enrolling import enrol_gallery, enrols, found_by
from patchbench_plugins.identification.on_line import OnLine, is_on_line
from patchbench_plugins.identification.pair_stages import Geometry
from patchbench_plugins.identification.pairs import Lesson, blocks_of, images_in

Cameras = Sequence[str | None]


class PipelineScorer:
    def __init__(self, setup: Setup, geometry: Geometry, images: Sequence[Pixels], lesson: Lesson) -> None:
        self.selector, self.seed = setup.selector, lesson.seed
        self.budget = len(geometry.boxes) if setup.budget == "all" else int(setup.budget)
        engine = Matcher(setup.similarity).fitted(images)
        self.matcher = PairMatcher(engine, geometry.boxes, geometry.radius)
        pictures = [engine.encode(images[k], k, lesson.cameras[k]) for k in images_in(lesson.blocks).tolist()]
        blocks, labels = blocks_of(pictures, lesson.blocks), lesson.labels
        tables = [] if enrols(setup.model) else [steps.match_pairs(block, self.matcher) for block in blocks]
        tabled = replace(self.matcher, tables=tables)
        self.model = steps.fit_model(setup.model, blocks, labels, tabled, self.seed)
        described = steps.describe_queries(self.model, blocks, self.matcher, self.seed)
        weighed = steps.weigh_pairs(
            self.model, self.selector, self.budget, blocks, described, tabled, self.seed
        )
        self.decider, self.unknown = steps.fit_decider(setup.classifier, weighed, labels, self.seed)
        self.rule: OnLine | None = None
        if is_on_line(setup.classifier):
            self.rule = lazy.fit_on_line(
                setup.classifier, self.model, blocks, described, weighed, labels, tabled
            )

    def enrol(self, images: Sequence[Pixels], cameras: Cameras) -> list[Any]:
        return enrol_gallery(self.model, self._encode(images, cameras), self.matcher)

    def scores(self, images: Sequence[Pixels], cameras: Cameras, gallery: Sequence[Any]) -> Floats:
        pairs = Pairs(self._encode(images, cameras), gallery)
        if self.rule:
            return lazy.decide(self.rule, self.model, self.selector, pairs, self.matcher, self.seed)[0]
        return self.decider.scores(self._weigh(pairs).evidence).reshape(len(images), -1)

    def explain(
        self, image: Pixels, camera: str | None, match: Picture, identity: Any, score: float
    ) -> Explanation:
        pairs = Pairs(self._encode([image], [camera]), [match])
        weighed = self._weigh(pairs)
        votes, others = np.split(weighed.evidence.votes[0], [self.budget])
        order, boxes = np.argsort(-np.abs(votes), kind="stable"), self.matcher.boxes[weighed.patches[0]]
        offsets = found_by(self.model, pairs, weighed.patches, self.matcher).offsets[0, 0]
        found = shifted(boxes, offsets)
        return Explanation(
            identity, score, image, match.pixels, boxes[order], found[order], votes[order], others
        )

    def _encode(self, images: Sequence[Pixels], cameras: Cameras) -> list[Picture]:
        return [
            self.matcher.matcher.encode(x, camera=camera) for x, camera in zip(images, cameras, strict=True)
        ]

    def _weigh(self, pairs: Pairs) -> steps.Weighed:
        return steps.weigh_afresh(self.model, self.selector, self.budget, pairs, self.matcher, self.seed)


class BaselineScorer:
    budget = 1

    def __init__(self, baseline: Choice, images: Sequence[Pixels], lesson: Lesson) -> None:
        self.built = fit_baseline(baseline, images, lesson)
        self.unknown = learn_open_set(self.built, images, lesson)

    def enrol(self, images: Sequence[Pixels], cameras: Cameras) -> list[Any]:
        return list(self.built.describe(images))

    def scores(self, images: Sequence[Pixels], cameras: Cameras, gallery: Sequence[Any]) -> Floats:
        scores = self.built.compare(self.built.describe(images), np.array(gallery))
        return checked_scores(scores, (len(images), len(gallery)))
