"""Learning a fragment's region of interest (Part 1 of the chapter)."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.matching import ScoreMaps
from patchbench_plugins.classification.counts import best_thresholds

_SHARES = np.array([0, 1 / 12, 1 / 6, 1 / 3, 1 / 2, 2 / 3, 1])
"""The reaches that are tried along each axis, as shares of the greatest."""


@dataclass(frozen=True, eq=False)
class Region:
    bounds: Ints
    """``(least top, least left, most top, most left)`` of the fragment's corner."""
    threshold: float
    bits: float
    scores: Floats
    """The best score within it, for each training image."""


def learn_region(maps: ScoreMaps, place: tuple[int, int], labels: Ints, source: int = -1) -> Region:
    """The most informative region around `place`, from that one position up to the whole of `maps`.

    Height and width are chosen independently. Of equally informative regions, the largest wins, as the likeliest
    to hold the part in new images.
    """
    from patchbench_plugins.classification._kernels import nested_maxima

    down, across = _rings(*(maps.tops - place[0]).tolist()), _rings(*(maps.lefts - place[1]).tolist())
    maxima = np.full((down.max() + 1, across.max() + 1, len(labels)), -np.inf, np.float32)
    lines = np.empty((len(maxima), len(across)), np.float32)
    nested_maxima(np.require(maps.scores, np.float32, ["C", "W"]), down, across, lines, maxima)
    scores = maxima.reshape(-1, len(labels))
    thresholds, bits = best_thresholds(scores, labels, np.full(len(scores), source))
    best = len(bits) - 1 - int(bits.round(9)[::-1].argmax())
    row, column = divmod(best, maxima.shape[1])
    tops, lefts = maps.tops[down <= row], maps.lefts[across <= column]
    bounds = np.array([tops[0], lefts[0], tops[-1], lefts[-1]])
    return Region(bounds, float(thresholds[best]), float(bits[best]), scores[best].copy())


@lru_cache(1024)
def _rings(*offsets: int) -> Ints:
    """For each offset along an axis, the first of the ever wider spans about 0 that holds it."""
    distances = np.abs(offsets)
    return np.unique(np.searchsorted((_SHARES * distances.max()).round(), distances), return_inverse=True)[1]
