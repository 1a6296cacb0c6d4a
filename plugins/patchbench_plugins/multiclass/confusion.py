"""Which classes are taken for which."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

import patchbench
from patchbench.arrays import Floats
from patchbench.evaluation import IGNORED, Prediction, Truth
from patchbench.exhibits import Heatmap
from patchbench.sections import Block, Menu

if TYPE_CHECKING:
    from patchbench.results import Entry, Leaderboard


def confusion_matrix(truth: Truth, prediction: Prediction) -> Floats:
    """``(true class, answer)``: counts of images. One whose best scores tie is shared among them."""
    if prediction.scores.ndim != truth.labels.ndim + 1 or "objects" in truth.extras:
        raise patchbench.Skip("it needs a score for each of several classes")
    counted = truth.labels != IGNORED
    scores = prediction.scores[counted]
    best = scores == scores.max(axis=1, keepdims=True)
    counts = np.zeros((scores.shape[1], scores.shape[1]))
    np.add.at(counts, truth.labels[counted], best / best.sum(axis=1, keepdims=True))
    return counts


def one_in_each(truth: Truth) -> float:
    return 1 / len(np.unique(truth.labels[truth.labels != IGNORED]))


@patchbench.metric(title="Balanced accuracy", reads="outcome", chance=one_in_each)
def balanced_accuracy(truth: Truth, prediction: Prediction) -> float:
    """The mean over several classes of the share of each one's images that are given their own class."""
    counts = confusion_matrix(truth, prediction)
    sizes = counts.sum(axis=1)
    return float((counts.diagonal()[sizes > 0] / sizes[sizes > 0]).mean())


@patchbench.section(title="Confusion between classes", order=52)
def confusion(board: "Leaderboard") -> Iterator[Block]:
    """For each combination, the share of each class's test images that went to each class."""
    if board.task.partition("[")[0] != "multiclass":
        return
    if ran := [each.entry for each in board.ranking().standings if each.entry.status == "ok"]:
        yield Menu("Combination", {entry.name: partial(_matrix, board, entry) for entry in ran})


def _matrix(board: "Leaderboard", entry: "Entry") -> list[Block]:
    pairs = zip(board.truths, entry.cells, strict=True)
    counts = np.sum(
        [confusion_matrix(truth, cell.prediction()) for truth, cell in pairs if cell and cell.prediction], 0
    )
    names = tuple(board.problems[0].settings["classes"])
    caption = "Each row is a class's test images, over all splits, and sums to 1."
    return [
        Heatmap(
            "Confusion matrix",
            caption,
            "Answer",
            "True class",
            names,
            names,
            counts / counts.sum(1, keepdims=True),
        )
    ]
