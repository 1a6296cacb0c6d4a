"""Equivalence by motion: a part is followed from frame to frame (§3.3 of the chapter)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

import patchbench
from patchbench.arrays import Bools, Floats, Ints, Pixels
from patchbench.matching import Matcher, grey
from patchbench_plugins.views.contract import LOST, ViewTraining

_SPACING = 4
"""Pixels between tracked points."""
_FEWEST = 3
"""Points that a box needs in each frame."""


@patchbench.model(tasks="view-identification")
@dataclass(frozen=True)
class Motion:
    """Fragments extended by the Kanade-Lucas-Tomasi tracker, through a sequence from one view to the other."""

    binary: bool = False

    def counterparts(self, training: ViewTraining, matcher: Matcher, rng: np.random.Generator) -> Ints:
        if not training.sweeps:
            raise patchbench.Skip(
                "Tracking needs sequences that pass through both views, with numbered frames."
            )
        counterparts = training.candidates.copy()
        counterparts[:, 0] = LOST
        for source, frames in training.sweeps.items():
            own = np.flatnonzero(training.candidates[:, 0] == source)
            counterparts[own, 1:], followed = track(frames, training.candidates[own, 1:])
            counterparts[own[followed], 0] = training.partners[source]
        # On a lattice half as wide as the candidates', the matcher shares most of its work.
        cell = max(np.gcd.reduce(training.candidates[:, 1:].ravel()) // 2, 1)
        room = (training.pictures[0].shape - counterparts[:, 3:]) // cell
        counterparts[:, 1:3] = np.minimum((counterparts[:, 1:3] + cell // 2) // cell, room) * cell
        return counterparts


def track(frames: Sequence[Pixels], boxes: Ints) -> tuple[Ints, Bools]:
    """Where each ``(top, left, height, width)`` of the first frame is in the last, and whether it was followed.

    A box moves by the median step of the points inside it. Points are laid afresh in every frame, since a turning
    object soon hides those it began with. A box is lost when too few can be tracked, when its centre leaves the
    image, or when its part has turned so far away that it is foreshortened to half.
    """
    shape, sizes = np.array(frames[0].shape[:2]), boxes[:, 2:]
    corners, scales = boxes[:, :2].astype(float), np.ones(sizes.shape)
    followed = np.ones(len(boxes), bool)
    for before, after in pairwise((grey(frame) * 255).round().astype(np.uint8) for frame in frames):
        points, steps = _flow(before, after)
        rows, columns = (
            (points[:, axis] >= corners[:, [axis]]) & (points[:, axis] < (corners + sizes)[:, [axis]])
            for axis in (0, 1)
        )
        inside = rows & columns
        followed &= inside.sum(axis=1) >= _FEWEST
        if not followed.any():
            break
        for axis in (0, 1):
            order = steps[:, axis].argsort()
            passed = inside[:, order].cumsum(axis=1, dtype=np.int32)
            corners[:, axis] += steps[order[(2 * passed >= passed[:, -1:]).argmax(axis=1)], axis]
        scales *= 1 + _stretch(inside, points, steps)
        centres = corners + sizes / 2
        followed &= ((centres >= 0) & (centres < shape) & (scales > 0.5)).all(axis=1)
    return np.hstack([np.clip(corners.round().astype(int), 0, shape - sizes), sizes]), followed


def _stretch(inside: Bools, points: Floats, steps: Floats) -> Floats:
    """``(boxes, 2)``: the slope of step against position on each axis, over each box's points."""
    shares = inside / np.maximum(inside.sum(axis=1, keepdims=True), 1)
    middles = shares @ points
    return np.asarray(
        (shares @ (points * steps) - middles * (shares @ steps)) / (shares @ points**2 - middles**2 + 1)
    )


def _flow(before: Pixels, after: Pixels) -> tuple[Floats, Floats]:
    """Points as ``(row, column)`` and their steps, for those that come back when tracked in reverse."""
    import cv2

    def follow(first: Pixels, second: Pixels, points: Floats) -> tuple[Floats, Bools]:
        moved, found, _ = cv2.calcOpticalFlowPyrLK(
            first, second, points, points.copy(), winSize=(15, 15), maxLevel=2, criteria=(3, 10, 0.05)
        )
        return moved, found.ravel() == 1

    rows, columns = np.mgrid[
        _SPACING // 2 : before.shape[0] : _SPACING, _SPACING // 2 : before.shape[1] : _SPACING
    ]
    points = np.column_stack([columns.ravel(), rows.ravel()]).astype(np.float32)
    moved, there = follow(before, after, points)
    returned, back = follow(after, before, moved)
    kept = there & back & (np.linalg.norm(returned - points, axis=1) < _SPACING / 2)
    return points[kept, ::-1], (moved - points)[kept, ::-1]
