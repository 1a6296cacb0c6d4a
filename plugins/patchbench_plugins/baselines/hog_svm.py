"""Histograms of oriented gradients under a linear SVM (Dalal and Triggs)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import lcm

import numpy as np

import patchbench
from patchbench.arrays import Floats, Ints, Pixels
from patchbench_plugins.classification.scanning import window_counts
from patchbench_plugins.similarities.grey import grey


@patchbench.baseline(tasks=("fragment-classification", "multiclass", "detection"))
@dataclass
class HogSvm:
    """HOG and a linear SVM, whose cell size and penalty are cross-validated on the training images."""

    cells: tuple[int, ...] = (4, 8, 16)
    C: tuple[float, ...] = (0.01, 0.1, 1.0)

    def fit(self, images: Sequence[Pixels], labels: Ints, groups: Ints) -> None:
        from sklearn.svm import SVC

        side = min(images[0].shape[:2])
        cells = [cell for cell in self.cells if 2 <= side // cell <= 16] or [max(side // 8, 1)]
        features = {cell: describe(images, cell) for cell in cells}
        kernels = {cell: (rows @ rows.T).astype(float) for cell, rows in features.items()}
        self.cell, penalty = max(
            product(cells, self.C), key=lambda pair: _validated(kernels[pair[0]], pair[1], labels, groups)
        )
        svm = SVC(C=penalty, kernel="precomputed", class_weight="balanced").fit(kernels[self.cell], labels)
        self.weights = svm.dual_coef_[0] @ features[self.cell][svm.support_]
        self.bias = float(svm.intercept_[0])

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


def _validated(kernel: Floats, penalty: float, labels: Ints, groups: Ints) -> float:
    """The area under the ROC curve over held-out folds; 0 where there are too few groups to hold any out."""
    from sklearn.model_selection import StratifiedGroupKFold, cross_val_score
    from sklearn.svm import SVC

    count = min(5, *(len(np.unique(groups[labels == label])) for label in (0, 1)))
    folds = list(StratifiedGroupKFold(count).split(kernel, labels, groups)) if count > 1 else []
    folds = [fold for fold in folds if all(len(np.unique(labels[part])) == 2 for part in fold)]
    if not folds:
        return 0
    svm = SVC(C=penalty, kernel="precomputed", class_weight="balanced")
    return float(cross_val_score(svm, kernel, labels, cv=folds, scoring="roc_auc").mean())
