"""The two controls of Table 1: a part is where the root looks most alike, or where the root was."""

from collections.abc import Sequence

import numpy as np

import patchbench
from patchbench.arrays import Floats, Ints, Pixels
from patchbench.matching import Matcher, Picture
from patchbench_plugins.classification.candidates import with_sources
from patchbench_plugins.parts.contract import PartTraining


@patchbench.model(tasks="part-detection")
class Visual:
    """A part is the best match of its root."""

    def fit(self, training: PartTraining, matcher: Matcher, rng: np.random.Generator) -> None:
        self.sources, self.roots = with_sources(training.roots, training.pictures)
        self.radius = training.radius

    def locate(self, pictures: Sequence[Picture], matcher: Matcher) -> Floats:
        return matcher.best_matches(self.sources, self.roots, pictures, self.radius).positions.swapaxes(0, 1)


@patchbench.baseline(tasks="part-detection")
class RootPosition:
    """A part is wherever its root was, whatever the image shows."""

    def locate(self, training: Sequence[Pixels], roots: Ints, images: Sequence[Pixels]) -> Floats:
        return np.tile(roots[:, 1:3], (len(images), 1, 1))
