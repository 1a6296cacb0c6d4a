"""The scoring rule of the UIUC cars (Agarwal, Awan and Roth), and the metrics that follow from it.

`Prediction.scores` is ``(scenes, n)``, best first, and its extra ``boxes`` is ``(scenes, n, 4)``. The truth's extra
``objects`` is ``(scenes, m, 4)``. Rows are filled up with boxes of no size, which count for nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

import patchbench
from patchbench.arrays import Bools, Floats, Ints
from patchbench.evaluation import IGNORED, Prediction, Truth
from patchbench_plugins.grid import blocks

Anchor: TypeAlias = Literal["centre", "corner"]
TOLERANCE = 0.25
_PAIRS = 2**16
"""Of a box and an object, that are compared at once."""


def padded(rows: Sequence[Floats], *shape: int) -> Floats:
    """Arrays of different lengths as one, filled up with zeros."""
    table = np.zeros((len(rows), max([1, *map(len, rows)]), *shape), np.float32)
    for row, values in zip(table, rows, strict=True):
        row[: len(values)] = np.reshape(values, (-1, *shape))
    return table


def claimed(boxes: Floats, objects: Floats, anchor: Anchor = "centre") -> Ints:
    """``(scenes, n)``: the object that each box finds, or -1.

    A box finds an object if its position and width lie in the ellipsoid about the object's whose axes are a quarter
    of the object's size. Each object is found once: by the best box, which takes the nearest that is left.
    """
    claims, real = np.full(boxes.shape[:2], -1), np.argwhere(objects[..., 3] > 0)
    close: list[tuple[int, float, int, int]] = []
    for part in blocks(len(real), _PAIRS // boxes.shape[1] + 1):
        scenes, numbers = real[part].T
        distances = _distances(boxes[scenes], objects[scenes, numbers, None], anchor)
        rows, ranks = np.nonzero((distances <= 1 + 1e-9) & (boxes[scenes, :, 3] > 0))
        close += zip(
            *(each.tolist() for each in (ranks, distances[rows, ranks], scenes[rows], numbers[rows])),
            strict=True,
        )
    taken = np.zeros(objects.shape[:2], bool)
    for rank, _, scene, number in sorted(close):
        if claims[scene, rank] < 0 and not taken[scene, number]:
            claims[scene, rank], taken[scene, number] = number, True
    return claims


def _distances(found: Floats, true: Floats, anchor: Anchor) -> Floats:
    """Squared, in units of the ellipsoid's axes."""
    errors, axes = found.astype(float) - true, TOLERANCE * np.maximum(true[..., 2:].astype(float), 1e-9)
    shifts = errors[..., :2] + (errors[..., 2:] / 2 if anchor == "centre" else 0)
    return np.asarray(np.square(shifts / axes).sum(axis=-1) + np.square(errors[..., 3] / axes[..., 1]))


@dataclass(frozen=True, eq=False)
class Tally:
    """Detections as the threshold falls past each distinct score."""

    thresholds: Floats
    accepted: Ints
    hits: Ints
    objects: int

    @classmethod
    def of(cls, truth: Truth, prediction: Prediction, anchor: Anchor = "centre") -> "Tally":
        if "objects" not in truth.extras:
            raise patchbench.Skip("it needs scenes with boxes")
        counted: Bools = truth.labels != IGNORED
        boxes, objects = prediction.extras["boxes"][counted], truth.extras["objects"][counted]
        if not (count := np.count_nonzero(objects[..., 3])):
            raise patchbench.Skip("the test scenes hold no object")
        real = boxes[..., 3] > 0
        negated, place = np.unique(-prediction.scores[counted][real], return_inverse=True)
        hits = np.bincount(place, claimed(boxes, objects, anchor)[real] >= 0)
        return cls(-negated, np.bincount(place).cumsum(), hits.cumsum(), int(count))

    def equal_recall(self) -> float:
        """Recall equals precision when as many boxes are accepted as there are objects. Ties are shared out."""
        return float(np.interp(self.objects, np.r_[0, self.accepted], np.r_[0, self.hits]) / self.objects)

    def accepts(self, prediction: Prediction) -> Bools:
        """``(scenes, n)``: the boxes that pass the threshold at which recall equals precision."""
        enough = self.thresholds[: np.searchsorted(self.accepted, self.objects) + 1]
        passing = prediction.scores >= enough.min(initial=np.inf)
        return np.asarray(passing & (prediction.extras["boxes"][..., 3] > 0))

    def average_precision(self) -> float:
        return float(np.diff(self.hits, prepend=0) @ (self.hits / self.accepted) / self.objects)


@patchbench.metric(title="Recall at equal precision", reads="outcome")
def equal_recall(truth: Truth, prediction: Prediction, anchor: Anchor = "centre") -> Floats:
    """The share of objects found, at the threshold where it equals the share of detections that are right.

    Leaving a scene out seldom moves this figure, as the next false detection steps in, so the jackknife would find
    far too little variance. Each scene therefore gets a value, and they average to the figure. They differ by the
    scene's influence on the mean of recall and precision at that threshold, times √2: a miss and the false
    detection that it lets in are one error, not two independent halves.
    """
    tally, counted = Tally.of(truth, prediction, anchor), truth.labels != IGNORED
    recall, boxes, objects = tally.equal_recall(), prediction.extras["boxes"], truth.extras["objects"]
    accepted = tally.accepts(prediction)
    hits = (accepted & (claimed(boxes, objects, anchor) >= 0)).sum(axis=1)
    excess = hits - recall * (accepted.sum(axis=1) + np.count_nonzero(objects[..., 3], axis=1)) / 2
    return np.asarray(recall + np.sqrt(2) * (excess - excess[counted].mean()) * counted.sum() / tally.objects)


@patchbench.metric(title="Average precision of detections", reads="outcome")
def detection_ap(truth: Truth, prediction: Prediction, anchor: Anchor = "centre") -> float:
    """The mean over objects of the precision at which each is found: the step sum, with 0 for one never found."""
    return Tally.of(truth, prediction, anchor).average_precision()
