"""Equivalence by consistency: two fragments are one part if they respond to the same objects (§3.3).

A few dozen objects make the score noisy, and alone it pairs the wrong places. The proximity constraint, that
neighbouring parts have neighbouring counterparts, is ours in its details: a displacement is supported by the scores
of the same displacement in ever smaller neighbourhoods, from that place in every source down to the fragment itself.
"""

from dataclasses import dataclass

import numpy as np

import patchbench
from patchbench.arrays import Floats, Ints
from patchbench.matching import Matcher
from patchbench_plugins.views.activations import Bank, unit_rows
from patchbench_plugins.views.contract import LOST, ViewTraining


@patchbench.model(tasks="view-identification")
@dataclass(frozen=True)
class Consistency:
    """Fragments extended by those of the other view that respond to the same objects. It needs no sequence."""

    binary: bool = False
    proximity: bool = True

    def counterparts(self, training: ViewTraining, matcher: Matcher, rng: np.random.Generator) -> Ints:
        candidates = training.candidates
        options = np.column_stack([training.partners[candidates[:, 0]], candidates[:, 1:]])
        paired = np.flatnonzero(training.in_gallery & (training.partners != LOST))
        first = Bank.learn(candidates, training.in_gallery, training, matcher)[1]
        second = Bank.learn(options, ~training.in_gallery, training, matcher)[1]
        first = first[(training.in_gallery.cumsum() - 1)[paired]].T
        second = second[((~training.in_gallery).cumsum() - 1)[training.partners[paired]]].T
        counterparts, sources = options.copy(), len(np.unique(candidates[:, 0]))
        for shape in np.unique(candidates[:, 3:], axis=0):
            # Every source has the same grid of each shape.
            grids = np.flatnonzero((candidates[:, 3:] == shape).all(axis=1)).reshape(sources, -1)
            scores = consistency(first[grids], second[grids])
            if self.proximity:
                scores = with_proximity(scores, candidates[grids[0], 1:3])
            counterparts[grids] = options[np.take_along_axis(grids, scores.argmax(axis=2), axis=1)]
        return counterparts


def consistency(first: Floats, second: Floats) -> Floats:
    """S(F₁, F₂) = (NCC(A₁, A₂) + 1) / 2 between rows of ``(..., fragments, objects)``. A constant row gives 0.5."""
    return np.asarray((unit_rows(first) @ unit_rows(second).swapaxes(-1, -2) + 1) / 2)


def with_proximity(scores: Floats, corners: Ints) -> Floats:
    """Add to ``(sources, places, places)`` what neighbouring places say for the same displacement.

    `corners` is ``(places, 2)``, a whole grid in reading order.
    """
    from scipy.ndimage import gaussian_filter

    rows, columns = (len(np.unique(corners[:, axis])) for axis in (0, 1))
    row, column = np.divmod(np.arange(len(corners)), columns)
    down, across = row - row[:, None] + rows - 1, column - column[:, None] + columns - 1
    where = slice(None), row[:, None], column[:, None], down, across
    by_displacement = np.zeros((len(scores), rows, columns, 2 * rows - 1, 2 * columns - 1), np.float32)
    by_displacement[where] = scores - 0.5
    pooled = by_displacement.mean(axis=0, keepdims=True)
    levels = ((pooled, max(rows, columns) / 4, 8), (pooled, 1, 4), (by_displacement, 1, 2))
    support = sum(
        weight * gaussian_filter(level, (0, width, width, 0, 0), mode="constant", truncate=2)[where]
        for level, width, weight in levels
    )
    return np.asarray(scores + support)
