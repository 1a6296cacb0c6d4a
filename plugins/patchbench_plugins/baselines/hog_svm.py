"""Histograms of oriented gradients under a linear SVM (Dalal and Triggs)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import lcm
from typing import Any

import numpy as np

import patchbench
from patchbench.arrays import Floats, Ints, Pixels
from patchbench.matching import grey
from patchbench_plugins.classification.scanning import window_counts
from patchbench_plugins.posed.poses import ZOOMS, other_poses

Folds = list[tuple[Ints, Ints]]


@patchbench.baseline(tasks=("fragment-classification", "multiclass", "detection"))
@dataclass
class HogSvm:
    """HOG and a linear SVM, whose cell size and penalty are cross-validated on the training images.

    With `copies`, cross-validation also decides whether to train on mirrored copies, rescaled ones or both.
    """

    cells: tuple[int, ...] = (4, 8, 16)
    C: tuple[float, ...] = (0.01, 0.1, 1.0)
    copies: bool = False

    def fit(self, images: Sequence[Pixels], labels: Ints, groups: Ints) -> None:
        side, folds = min(images[0].shape[:2]), _folds(labels, groups)
        cells = [cell for cell in self.cells if 2 <= side // cell <= 16] or [max(side // 8, 1)]
        features = [describe(images, cell) for cell in cells]
        best, penalty = self._best(features, labels, folds)
        self.cell, rows = cells[best], features[best]
        if self.copies:
            mirrored, *zoomed = (
                describe(list(map(pose, images)), self.cell) for pose in other_poses(True, ZOOMS)
            )
            features = [np.vstack([rows, *more]) for more in ([], [mirrored], zoomed, [mirrored, *zoomed])]
            best, penalty = self._best(features, labels, folds)
            rows = features[best]
        svm = _svm(_kernel(rows), np.resize(labels, len(rows)), penalty)
        self.weights = svm.dual_coef_[0] @ rows[svm.support_]
        self.bias = float(svm.intercept_[0])

    def _best(self, features: Sequence[Floats], labels: Ints, folds: Folds) -> tuple[int, float]:
        """Which of `features`, and which penalty, validate best. The earlier wins a tie."""
        kernels = [_kernel(rows) for rows in features]
        return max(
            product(range(len(kernels)), self.C),
            key=lambda pair: _validated(kernels[pair[0]], pair[1], labels, folds),
        )

    def scores(self, images: Sequence[Pixels]) -> Floats:
        return np.array([describe([image], self.cell)[0] @ self.weights + self.bias for image in images])

    def scan(self, scene: Pixels, window: tuple[int, int], step: int) -> Floats:
        """The scene's blocks are computed once for each way in which a window can lie across the cells."""
        cell, period = self.cell, lcm(self.cell, step)
        block = min(2, min(window) // cell)
        weights = self.weights.reshape(window[0] // cell - block + 1, window[1] // cell - block + 1, -1)
        scores = np.full(window_counts(scene.shape, window, step), self.bias)
        for row, column in product(*(range(min(period // step, count)) for count in scores.shape)):
            blocks = _blocks(scene[row * step :, column * step :], cell, block)
            terms = np.tensordot(weights, blocks.reshape(*blocks.shape[:2], -1), (2, 2))
            part = scores[row :: period // step, column :: period // step]
            for i, j in np.ndindex(weights.shape[:2]):
                part += terms[i, j, i :: period // cell, j :: period // cell][: len(part), : part.shape[1]]
        return scores


def describe(images: Sequence[Pixels], cell: int) -> Floats:
    block = min(2, min(images[0].shape[:2]) // cell)
    return np.array([_blocks(each, cell, block).ravel() for each in images], dtype=np.float32)


def _blocks(image: Pixels, cell: int, block: int) -> Floats:
    from skimage.feature import hog

    return np.asarray(hog(grey(image), 9, (cell, cell), (block, block), feature_vector=False))


def _kernel(rows: Floats) -> Floats:
    return (rows @ rows.T).astype(float)


def _svm(kernel: Floats, labels: Ints, penalty: float) -> Any:
    from sklearn.svm import SVC

    return SVC(C=penalty, kernel="precomputed", class_weight="balanced").fit(kernel, labels)


def _folds(labels: Ints, groups: Ints) -> Folds:
    """Up to five, with both classes on both sides; none where there are too few groups to hold any out."""
    from sklearn.model_selection import StratifiedGroupKFold

    count = min(5, *(len(np.unique(groups[labels == label])) for label in (0, 1)))
    folds = StratifiedGroupKFold(count).split(labels, labels, groups) if count > 1 else []
    return [fold for fold in folds if all(len(np.unique(labels[part])) == 2 for part in fold)]


def _validated(kernel: Floats, penalty: float, labels: Ints, folds: Folds) -> float:
    """The mean area under the ROC curve. Rows past the labels' are copies, which train with their originals."""
    from sklearn.metrics import roc_auc_score

    original, areas = np.arange(len(kernel)) % len(labels), []
    for train, held in folds:
        rows = np.flatnonzero(np.isin(original, train))
        svm = _svm(kernel[np.ix_(rows, rows)], labels[original[rows]], penalty)
        areas.append(roc_auc_score(labels[held], svm.decision_function(kernel[np.ix_(held, rows)])))
    return float(np.mean(areas or 0))
