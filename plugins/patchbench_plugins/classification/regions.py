"""Learning a fragment's region of interest (Part 1 of the chapter)."""

from dataclasses import dataclass

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.matching import ScoreMaps
from patchbench_plugins.classification.counts import best_thresholds

_SHARES = np.array([0, 1 / 12, 1 / 6, 1 / 3, 1 / 2, 2 / 3, 1])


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
    rows, row_spans = _nested_maxima(maps.scores, maps.tops - place[0])
    both, column_spans = _nested_maxima(rows.transpose(0, 2, 1), maps.lefts - place[1])
    scores = both.transpose(2, 1, 0).reshape(-1, len(labels))
    thresholds, bits = best_thresholds(scores, labels, np.full(len(scores), source))
    best = len(bits) - 1 - int(bits.round(9)[::-1].argmax())
    down, across = row_spans[best // len(column_spans)], column_spans[best % len(column_spans)]
    bounds = np.array([maps.tops[down[0]], maps.lefts[across[0]], maps.tops[down[1]], maps.lefts[across[1]]])
    return Region(bounds, float(thresholds[best]), float(bits[best]), scores[best].copy())


def _nested_maxima(scores: Floats, offsets: Ints) -> tuple[Floats, list[tuple[int, int]]]:
    """Maxima along axis 1 over ever wider spans about offset 0, with each span's first and last index."""
    distance = np.abs(offsets)
    spans: list[tuple[int, int]] = []
    maxima = []
    for reach in np.unique(np.maximum((_SHARES * distance.max()).round(), distance.min())):
        first, last = np.flatnonzero(distance <= reach)[[0, -1]].tolist()
        if not spans:
            maxima.append(scores[:, first : last + 1].max(axis=1))
        elif (first, last) != spans[-1]:
            rim = [*range(first, spans[-1][0]), *range(spans[-1][1] + 1, last + 1)]
            maxima.append(maxima[-1].copy())
            for index in rim:
                np.maximum(maxima[-1], scores[:, index], out=maxima[-1])
        else:
            continue
        spans.append((first, last))
    return np.stack(maxima, axis=1), spans
