"""The contracts of models and baselines in fragment classification."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from patchbench.arrays import Floats, Ints, Pixels
from patchbench.contracts.evidence import Evidence
from patchbench.contracts.selection import Information
from patchbench.matching import Matcher, Picture


@dataclass(frozen=True, eq=False)
class Training:
    """All that a model may learn from."""

    pictures: Sequence[Picture]
    labels: Ints
    """1 for the class and 0 for the others."""
    groups: Ints
    """Pictures of one group are alike: keep them together in any validation split."""
    candidates: Ints
    """``(candidates, 5)``: the index of the source in `pictures`, top, left, height and width."""
    radius: int | None
    """How far from its own place to seek a candidate; None for everywhere."""


class ClassificationModel(Protocol):
    """A class under ``@patchbench.model(tasks="fragment-classification")``.

    The harness copies the model after `fit`, so one fit serves every selector and budget.
    It may also have ``exhibits()``, which returns a list of them after `refine`.
    """

    def fit(self, training: Training, matcher: Matcher, rng: np.random.Generator) -> Information:
        """Match the candidates on the training images, and say what each tells of the class."""

    def refine(
        self, chosen: Ints, training: Training, matcher: Matcher, rng: np.random.Generator
    ) -> Evidence:
        """Learn whatever the chosen candidates need, and return their evidence on the training images.

        That evidence trains the classifier, so it should not flatter a fragment on its own source.
        """

    def evidence(self, pictures: Sequence[Picture], matcher: Matcher) -> Evidence:
        """One row for each picture, which depends on no other picture."""


class ScanningModel(ClassificationModel, Protocol):
    """A model that serves the task ``detection`` too."""

    def scan(self, scene: Picture, window: tuple[int, int], step: int, matcher: Matcher) -> Evidence:
        """One row for each window that fits in the scene, in reading order, from one score map for each fragment.

        The windows are `step` pixels apart, which is a multiple of the matcher's stride, and the first is at (0, 0).
        """


class ClassificationBaseline(Protocol):
    """A class under ``@patchbench.baseline(tasks="fragment-classification")``. Images are 8-bit.

    ``multiclass`` makes one for each class. To spare them the same work, it may have ``prepare(images)``, which
    returns a sequence of those images with whatever needs no label. `fit` and `scores` are then given that.
    """

    def fit(self, images: Sequence[Pixels], labels: Ints, groups: Ints) -> None: ...

    def scores(self, images: Sequence[Pixels]) -> Floats:
        """One score for each image."""


class ScanningBaseline(ClassificationBaseline, Protocol):
    """A baseline that serves the task ``detection`` too. It is fitted again after hard negatives are found."""

    def scan(self, scene: Pixels, window: tuple[int, int], step: int) -> Floats:
        """``(rows, columns)``: the score of each window, laid out as for `ScanningModel.scan`."""
