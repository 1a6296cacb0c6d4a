"""What a model or a baseline of ``view-identification`` is given, and what it returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from patchbench.arrays import Bools, Floats, Ints, Pixels
from patchbench.matching import Matcher, Picture

LOST = -1
"""The source of a counterpart that could not be found."""


@dataclass(frozen=True, eq=False)
class ViewTraining:
    """The training identities, in the gallery's view and in the queries'."""

    pictures: Sequence[Picture]
    identities: Ints
    in_gallery: Bools
    """Whether each picture is of the gallery's view."""
    partners: Ints
    """For each picture, one of its identity in the other view, from its own sequence if possible; or `LOST`."""
    sweeps: Mapping[int, Sequence[Pixels]]
    """For a source of candidates, the frames from it to its partner, both included, if one sequence has them."""
    candidates: Ints
    """``(candidates, 5)``: a picture of the gallery's view that has a partner, top, left, height and width."""
    radius: int
    """How far from its own place a fragment is sought."""


class ViewModel(Protocol):
    """A class under ``@patchbench.model(tasks="view-identification")``.

    If it has a parameter ``binary`` and that is true, the task compares bits, as the chapter does, rather than graded
    activations. It must not affect the counterparts, which both settings share.
    """

    def counterparts(self, training: ViewTraining, matcher: Matcher, rng: np.random.Generator) -> Ints:
        """``(candidates, 5)``: the fragment that stands for each candidate in the queries' view."""


class ViewBaseline(Protocol):
    """A class under ``@patchbench.baseline(tasks="view-identification")``. Images are 8-bit."""

    def fit(self, queries: Sequence[Pixels], gallery: Sequence[Pixels]) -> None:
        """Learn from the training images of each view."""

    def compare(self, queries: Sequence[Pixels], gallery: Sequence[Pixels]) -> Floats:
        """``(queries, gallery)`` scores."""
