"""What a model or a baseline of ``part-detection`` is given, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from patchbench.arrays import Floats, Ints, Pixels
from patchbench.matching import Matcher, Picture


@dataclass(frozen=True, eq=False)
class PartTraining:
    """Images of one class and one size, without their landmarks."""

    pictures: Sequence[Picture]
    roots: Ints
    """``(roots, 5)``: the index of the source in `pictures`, top, left, height and width. All are of one size.

    Each is a separate trial: what is learned for one must not depend on where another lies.
    """
    names: Sequence[str]
    """The part that each root shows."""
    radius: int | None
    """How far from its own place to seek a fragment; None for everywhere."""


class PartModel(Protocol):
    """A class under ``@patchbench.model(tasks="part-detection")``. It may also have ``exhibits()``."""

    def fit(self, training: PartTraining, matcher: Matcher, rng: np.random.Generator) -> None: ...

    def locate(self, pictures: Sequence[Picture], matcher: Matcher) -> Floats:
        """``(pictures, roots, 2)``: the top and left of each root's box in each picture."""


class PartBaseline(Protocol):
    """A class under ``@patchbench.baseline(tasks="part-detection")``. Images are 8-bit."""

    def locate(self, training: Sequence[Pixels], roots: Ints, images: Sequence[Pixels]) -> Floats:
        """``(images, roots, 2)``, as for a model."""
