"""Scored boxes, and the suppression of those that overlap. A box is ``(top, left, height, width)``."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from patchbench.arrays import Bools, Floats, Ints
from patchbench_plugins.grid import common_area


@dataclass(frozen=True, eq=False)
class Detections:
    boxes: Floats
    """``(n, 4)``, in the scene's own pixels."""
    scores: Floats

    @cached_property
    def _edges(self) -> Floats:
        return np.vstack([self.boxes.T[:2], self.boxes.T[:2] + self.boxes.T[2:]]).copy()

    def touching(self, box: Floats) -> Ints:
        """Which have any area in common with `box`. In a large scene they are few, and worth finding first."""
        (tops, lefts, bottoms, rights), (top, left, height, width) = self._edges, box
        return np.flatnonzero(
            (tops < top + height) & (bottoms > top) & (lefts < left + width) & (rights > left)
        )

    def take(self, rows: Ints | Bools) -> "Detections":
        return Detections(self.boxes[rows], self.scores[rows])


def overlaps(boxes: Floats, box: Floats) -> Floats:
    """Intersection over union."""
    common = common_area(boxes, box)
    return np.asarray(common / (boxes[:, 2] * boxes[:, 3] + box[2] * box[3] - common))


def suppress(found: Detections, overlap: float, most: int) -> Detections:
    """Greedy non-maximum suppression: up to `most` boxes, best first.

    A box goes if it shares more than `overlap` of the smaller one's area with a better box. Intersection over union
    would keep a small window on the wheel of a large car.
    """
    waiting, kept = found.scores.astype(np.result_type(found.scores, np.float32)), list[int]()
    while len(kept) < min(most, len(waiting)) and waiting[best := int(waiting.argmax())] > -np.inf:
        kept.append(best)
        box = found.boxes[best]
        others = found.boxes[near := found.touching(box)]
        smaller = np.minimum(others[:, 2] * others[:, 3], box[2] * box[3])
        waiting[best] = waiting[near[common_area(others, box) > overlap * smaller]] = -np.inf
    return found.take(np.array(kept, np.intp))


def centred(kept: Detections, every: Detections, softness: float) -> Detections:
    """Move each kept box to the mean of the windows that overlap it by over a half, weighed by their scores.

    Regions of interest make a classifier tolerant, so its best window is often a size too small or too large. A
    window's weight falls by a factor e for each `softness` standard deviations of the scene's scores.
    """
    if not len(kept.scores) or not (spread := softness * float(every.scores.std())):
        return kept
    boxes = []
    for box, score in zip(kept.boxes, kept.scores, strict=True):
        near = every.take(every.touching(box))
        near = near.take((overlaps(near.boxes, box) > 0.5) & (near.scores <= score))
        boxes.append(np.average(near.boxes, axis=0, weights=np.exp((near.scores - score) / spread)))
    return Detections(np.array(boxes), kept.scores)
