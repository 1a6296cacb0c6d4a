"""A model under a classifier, or a baseline, as something that scores windows and can learn from more of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from patchbench import Choice
from patchbench.arrays import Floats, Ints, Pixels
from patchbench.contracts import (
    Decider,
    Evidence,
    ScanningBaseline,
    ScanningModel,
    checked_evidence,
    checked_scores,
)
from patchbench.matching import Matcher
from patchbench_plugins.classification.scanning import window_counts
from patchbench_plugins.detection.examples import Examples


class Detector(Protocol):
    @property
    def stride(self) -> int:
        """The step between windows must be a multiple of this."""

    def learn(self, crops: Sequence[Pixels], labels: Ints, groups: Ints) -> None:
        """Fit again, with these examples added to all before them."""

    def scan(self, scene: Pixels, window: tuple[int, int], step: int) -> Floats:
        """``(rows, columns)``: the score of each window."""


@dataclass
class FragmentDetector:
    """Added examples train the classifier. The fragments stay as they were chosen."""

    model: ScanningModel
    matcher: Matcher
    classifier: Choice
    evidence: Evidence
    labels: Ints
    seed: int
    decider: Decider = field(init=False)

    @property
    def stride(self) -> int:
        return self.matcher.stride

    def learn(self, crops: Sequence[Pixels], labels: Ints, groups: Ints) -> None:
        if crops:
            added = self.model.evidence([self.matcher.encode(crop) for crop in crops], self.matcher)
            self.evidence = Evidence.join([self.evidence, checked_evidence(added, len(crops))])
            self.labels = np.concatenate([self.labels, labels])
        self.decider = Decider.fit(self.classifier, self.evidence, self.labels, self.seed)

    def scan(self, scene: Pixels, window: tuple[int, int], step: int) -> Floats:
        rows, columns = window_counts(scene.shape, window, step)
        evidence = self.model.scan(self.matcher.encode(scene), window, step, self.matcher)
        return self.decider.scores(checked_evidence(evidence, rows * columns)).reshape(rows, columns)


class BaselineDetector:
    stride = 1

    def __init__(self, baseline: Choice, examples: Examples) -> None:
        self.choice = baseline
        self.crops, self.labels, self.groups = list(examples.crops), examples.labels, examples.groups

    def learn(self, crops: Sequence[Pixels], labels: Ints, groups: Ints) -> None:
        self.crops += crops
        self.labels, self.groups = (
            np.concatenate([self.labels, labels]),
            np.concatenate([self.groups, groups]),
        )
        self.baseline: ScanningBaseline = self.choice.build()
        self.baseline.fit(self.crops, self.labels.copy(), self.groups.copy())

    def scan(self, scene: Pixels, window: tuple[int, int], step: int) -> Floats:
        return checked_scores(
            self.baseline.scan(scene, window, step), window_counts(scene.shape, window, step)
        )
