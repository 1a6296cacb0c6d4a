"""What a cell answered for each test image or query, where its scores can be read that way."""

from dataclasses import dataclass
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from patchbench.arrays import Bools, Floats, Ints
from patchbench.evaluation import IGNORED, Prediction, Truth

if TYPE_CHECKING:
    from patchbench.results import Leaderboard


@dataclass(frozen=True, eq=False)
class Answers:
    """One value for each row that counts. A query with no match in the gallery does not."""

    samples: Ints
    """Indices in the data set."""
    labels: Ints
    """The right class, or the index of a query's best-scored match."""
    given: Ints
    """The class that was answered, or the index of the best-scored gallery image."""
    scores: Floats
    """Of that answer. With two classes, of the class itself."""
    right: Bools
    margins: Floats
    """By how much the right answer won. The worst mistake has the lowest."""
    ranks: Ints | None = None
    """Of a query's best-scored match. A tie counts against it."""


_READ: "WeakKeyDictionary[Leaderboard, dict[tuple[int, int], Answers | None]]" = WeakKeyDictionary()


def answers(board: "Leaderboard", entry: int, split: int = 0) -> Answers | None:
    """Several sections ask for the same, and a table of scores can be large, so each is read once."""
    known, cell = _READ.setdefault(board, {}), board.entries[entry].cells[split]
    if cell and cell.prediction and (entry, split) not in known:
        found = read_answers(board.truths[split], cell.prediction())
        known[entry, split] = found if found and len(found.samples) else None
    return known.get((entry, split))


def read_answers(truth: Truth, prediction: Prediction) -> Answers | None:
    """None for scores that are no answer to "which class?" or "which match?", such as detections."""
    labels, scores = truth.labels, np.asarray(prediction.scores)
    if truth.columns is not None:
        return _matches(truth, truth.columns, scores) if scores.shape == labels.shape else None
    counted = labels != IGNORED
    if labels.ndim != 1 or scores.shape[:1] != labels.shape or len(np.unique(labels[counted])) < 2:
        return None
    samples, labels, scores = truth.rows[counted], labels[counted], scores[counted].astype(float)
    if scores.ndim == 1 and labels.max() == 1 and prediction.threshold is not None:
        given = (scores > prediction.threshold).astype(int)
        threshold = np.clip(prediction.threshold, scores.min(), scores.max())
        margins = np.where(labels == 1, scores - threshold, threshold - scores)
        return Answers(samples, labels, given, scores, given == labels, margins)
    if scores.ndim == 2 and labels.max() < scores.shape[1]:
        own = labels[:, None] == np.arange(scores.shape[1])
        margins = scores[own] - np.where(own, -np.inf, scores).max(1)
        given = np.where(margins > 0, labels, np.where(own, -np.inf, scores).argmax(1))
        return Answers(samples, labels, given, scores.max(1), margins > 0, margins)
    return None


def _matches(truth: Truth, gallery: Ints, scores: Floats) -> Answers:
    (true, match), (false, rival) = (_best(scores, truth.labels == label) for label in (1, 0))
    kept = (truth.labels == 1).any(1)
    ranks = 1 + np.count_nonzero((scores >= match[:, None]) & (truth.labels == 0), axis=1)
    true, false, match, rival, ranks = (each[kept] for each in (true, false, match, rival, ranks))
    given, top = gallery[np.where(ranks == 1, true, false)], np.maximum(match, rival)
    return Answers(truth.rows[kept], gallery[true], given, top, ranks == 1, match - rival, ranks)


def _best(scores: Floats, among: Bools) -> tuple[Ints, Floats]:
    """In each row, the column of the highest score `among` some, and that score."""
    table = np.where(among, scores, -np.inf)
    return table.argmax(1), table.max(1).astype(float)
