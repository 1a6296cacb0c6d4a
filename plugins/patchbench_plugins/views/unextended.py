"""The control for extended fragments."""

from dataclasses import dataclass

import numpy as np

import patchbench
from patchbench.arrays import Ints
from patchbench.matching import Matcher
from patchbench_plugins.views.contract import ViewTraining


@patchbench.model(tasks="view-identification")
@dataclass(frozen=True)
class Unextended:
    """Fragments of the gallery's view, sought as they are in every other view."""

    binary: bool = False

    def counterparts(self, training: ViewTraining, matcher: Matcher, rng: np.random.Generator) -> Ints:
        return training.candidates
