"""Scored boxes, and the suppression of those that overlap. A box is ``(top, left, height, width)``."""

from dataclasses import dataclass

import numpy as np

from patchbench.arrays import Floats


@dataclass(frozen=True, eq=False)
class Detections:
    boxes: Floats
    """``(n, 4)``, in the scene's own pixels."""
    scores: Floats


def intersections(boxes: Floats, box: Floats) -> Floats:
    """The area that each of `boxes` has in common with `box`."""
    height, width = (
        np.minimum(boxes[:, k] + boxes[:, k + 2], box[k] + box[k + 2]) - np.maximum(boxes[:, k], box[k])
        for k in (0, 1)
    )
    return np.asarray(np.maximum(height, 0) * np.maximum(width, 0))


def overlaps(boxes: Floats, box: Floats) -> Floats:
    """Intersection over union."""
    common = intersections(boxes, box)
    return np.asarray(common / (boxes[:, 2] * boxes[:, 3] + box[2] * box[3] - common))


def suppress(found: Detections, overlap: float, most: int) -> Detections:
    """Greedy non-maximum suppression: up to `most` boxes, best first.

    A box goes if it shares more than `overlap` of the smaller one's area with a better box. Intersection over union
    would keep a small window on the wheel of a large car.
    """
    boxes, scores, kept = found.boxes, found.scores, list[int]()
    left = np.arange(len(scores))
    while len(left) and len(kept) < most:
        kept.append(best := left[scores[left].argmax()])
        others = boxes[left]
        smaller = np.minimum(others[:, 2] * others[:, 3], boxes[best, 2] * boxes[best, 3])
        left = left[(intersections(others, boxes[best]) <= overlap * smaller) & (left != best)]
    return Detections(boxes[kept], scores[kept])


def centred(kept: Detections, every: Detections, softness: float) -> Detections:
    """Move each kept box to the mean of the windows that overlap it by over a half, weighed by their scores.

    Regions of interest make a classifier tolerant, so its best window is often a size too small or too large. A
    window's weight falls by a factor e for each `softness` standard deviations of the scene's scores.
    """
    if not len(kept.scores) or not (spread := softness * float(every.scores.std())):
        return kept
    boxes = []
    for box, score in zip(kept.boxes, kept.scores, strict=True):
        near = (overlaps(every.boxes, box) > 0.5) & (every.scores <= score)
        boxes.append(
            np.average(every.boxes[near], axis=0, weights=np.exp((every.scores[near] - score) / spread))
        )
    return Detections(np.array(boxes), kept.scores)
