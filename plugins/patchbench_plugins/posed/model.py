"""The model ``posed``."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat

import patchbench
from patchbench.arrays import Floats, Ints
from patchbench.contracts import Evidence, Information, Training
from patchbench.exhibits import Exhibit, Mark, Panel, Panels
from patchbench.matching import Matcher, Picture
from patchbench_plugins.classification.candidates import with_sources
from patchbench_plugins.classification.counts import (
    best_thresholds,
    log_likelihood_ratios,
    thresholded,
    without_own_source,
)
from patchbench_plugins.classification.holistic import Holistic
from patchbench_plugins.grid import blocks
from patchbench_plugins.posed.poses import ZOOMS, other_poses

_SHOWN = 10
_BLOCK = 128
"""Images whose copies are held at once."""


@patchbench.model(tasks="fragment-classification")
@dataclass
class Posed:
    """Thousands of whole fragments, each sought in mirrored and rescaled copies of the image too.

    A match in a copy scores `cost` less. Every fragment keeps the task's radius, for regions of interest
    learned from a few hundred images would be mostly noise, and would stop fragments from sharing their work.
    """

    mirror: bool = True
    zooms: tuple[Annotated[float, Field(ge=0.25, le=4)], ...] = ZOOMS
    cost: NonNegativeFloat = 0.03

    def fit(self, training: Training, matcher: Matcher, rng: np.random.Generator) -> Information:
        return Holistic().fit(training, matcher, rng)

    def refine(
        self, chosen: Ints, training: Training, matcher: Matcher, rng: np.random.Generator
    ) -> Evidence:
        sources, labels = training.candidates[chosen, 0], training.labels
        self.sources, self.boxes = with_sources(training.candidates[chosen], training.pictures)
        self.radius = training.radius
        scores = without_own_source(
            self._scores(training.pictures, matcher), labels, sources, training.groups
        )
        self.thresholds, self.bits = best_thresholds(scores, labels, sources)
        self.weights = log_likelihood_ratios(scores > self.thresholds[:, None], labels, sources)
        return thresholded(scores.T, self.thresholds, self.weights)

    def evidence(self, pictures: Sequence[Picture], matcher: Matcher) -> Evidence:
        return thresholded(self._scores(pictures, matcher).T, self.thresholds, self.weights)

    def exhibits(self) -> list[Exhibit]:
        crops, places = [], []
        for rank, k in enumerate(np.argsort(-self.bits, kind="stable")[:_SHOWN], 1):
            source, top, left, height, width = self.boxes[k].tolist()
            image, box = self.sources[source].index, (top, left, height, width)
            crops.append(Panel(image, f"{rank}: {self.bits[k]:.2f} bits", crop=box))
            places.append(Panel(image, str(rank), (Mark("box", *box),)))
        caption = (
            f"Of the {len(self.boxes):,} fragments chosen, those that alone tell most of the class on the training "
            "images. Below, each is shown in the image that it was cut from."
        )
        return [Panels("Most informative fragments", caption, (tuple(crops), tuple(places)))]

    def _scores(self, pictures: Sequence[Picture], matcher: Matcher) -> Floats:
        """``(fragments, pictures)``: the best over places and poses."""
        poses, best = other_poses(self.mirror, self.zooms), []
        for part in blocks(len(pictures), _BLOCK):
            block = pictures[part]
            copies = [matcher.encode(pose(each.pixels)) for pose in poses for each in block]
            scores = matcher.best_matches(self.sources, self.boxes, [*block, *copies], self.radius).scores
            scores[:, len(block) :] -= self.cost
            best.append(scores.reshape(len(scores), -1, len(block)).max(axis=1))
        return np.hstack(best)
