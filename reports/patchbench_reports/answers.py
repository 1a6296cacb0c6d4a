"""What a cell answered for each test image or query, where its scores can be read that way."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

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


def answers(board: "Leaderboard", entry: int, split: int = 0) -> Answers | None:
    cell = board.entries[entry].cells[split]
    if cell is None or cell.prediction is None:
        return None
    found = read_answers(board.truths[split], cell.prediction())
    return found if found and len(found.samples) else None


def read_answers(truth: Truth, prediction: Prediction) -> Answers | None:
    """None for scores that are no answer to "which class?" or "which match?", such as detections."""
    labels, scores = truth.labels, np.asarray(prediction.scores, float)
    if truth.columns is not None:
        return _matches(truth, truth.columns, scores) if scores.shape == labels.shape else None
    counted = labels != IGNORED
    if labels.ndim != 1 or scores.shape[:1] != labels.shape or len(np.unique(labels[counted])) < 2:
        return None
    samples, labels, scores = truth.rows[counted], labels[counted], scores[counted]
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
    kept = (truth.labels == 1).any(1)
    labels = truth.labels[kept]
    table = np.where(labels == IGNORED, -np.inf, scores[kept])
    true, false = (np.where(labels == label, table, -np.inf) for label in (1, 0))
    ranks = 1 + (false >= true.max(1, keepdims=True)).sum(1)
    match, right = gallery[true.argmax(1)], ranks == 1
    given, margins = np.where(right, match, gallery[false.argmax(1)]), true.max(1) - false.max(1)
    return Answers(truth.rows[kept], match, given, table.max(1), right, margins, ranks)
