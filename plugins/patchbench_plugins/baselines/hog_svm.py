"""Histograms of oriented gradients under a linear SVM (Dalal and Triggs)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from math import lcm
from typing import Annotated, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field, PositiveFloat, PositiveInt

import patchbench
from patchbench.arrays import Floats, Ints, Pixels
from patchbench.matching import grey
from patchbench_plugins.classification.scanning import window_counts
from patchbench_plugins.posed.poses import ZOOMS, Pose, other_poses

Folds = list[tuple[Ints, Ints]]
Option = tuple[int, tuple[Pose, ...]]
"""A cell size, and the copies that train beside the images."""


class Described(list[Pixels]):
    """Images that keep their descriptors and the products of those, which no label affects."""

    def __init__(self, images: Sequence[Pixels]) -> None:
        super().__init__(images)
        self._rows: dict[tuple[int, Pose | None], Floats] = {}
        self._kernels: dict[int, Floats] = {}

    def rows(self, cell: int, poses: tuple[Pose, ...] = ()) -> Floats:
        """A descriptor for each image, then for each copy in each of `poses`."""
        block = min(2, min(self[0].shape[:2]) // cell)
        for pose in (None, *poses):
            if (cell, pose) not in self._rows:
                copies = map(pose, self) if pose else self
                self._rows[cell, pose] = np.array([hog(each, cell, block).ravel() for each in copies])
        return (
            np.vstack([self._rows[cell, pose] for pose in (None, *poses)])
            if poses
            else self._rows[cell, None]
        )

    def kernel(self, cell: int, poses: tuple[Pose, ...]) -> Floats:
        """Those with copies are up to 16 times as large, and are not kept."""
        if not poses and cell in self._kernels:
            return self._kernels[cell]
        rows = self.rows(cell, poses)
        return rows @ rows.T if poses else self._kernels.setdefault(cell, rows @ rows.T)


@patchbench.baseline(tasks=("fragment-classification", "multiclass", "detection"))
@dataclass
class HogSvm:
    """HOG and a linear SVM, whose cell size and penalty are cross-validated on the training images.

    With `copies`, cross-validation also decides whether to train on mirrored copies, rescaled ones or both.
    """

    cells: tuple[PositiveInt, ...] = (4, 8, 16)
    C: Annotated[tuple[PositiveFloat, ...], Field(min_length=1)] = (0.01, 0.1, 1.0)
    copies: bool = False

    def prepare(self, images: Sequence[Pixels]) -> Described:
        return images if isinstance(images, Described) else Described(images)

    def fit(self, images: Sequence[Pixels], labels: Ints, groups: Ints) -> None:
        images, side, folds = self.prepare(images), min(images[0].shape[:2]), _folds(labels, groups)

        def best(options: Sequence[Option]) -> tuple[Option, float]:
            """Of equals, the earlier."""
            areas = [_validated(images.kernel(*each), self.C, labels, folds) for each in options]
            option, penalty = divmod(int(np.round(areas, 12).argmax()), len(self.C))
            return options[option], self.C[penalty]

        cells = [cell for cell in self.cells if 2 <= side // cell <= 16] or [max(side // 8, 1)]
        (self.cell, poses), penalty = best([(cell, ()) for cell in cells])
        if self.copies:
            sets = (tuple(other_poses(mirror, zooms)) for zooms in ((), ZOOMS) for mirror in (False, True))
            (_, poses), penalty = best([(self.cell, each) for each in sets])
        rows = images.rows(self.cell, poses)
        svm = _svm(images.kernel(self.cell, poses), np.resize(labels, len(rows)), penalty)
        self.weights = svm.dual_coef_[0] @ rows[svm.support_]
        self.bias = float(svm.intercept_[0])

    def scores(self, images: Sequence[Pixels]) -> Floats:
        return np.array([row @ self.weights + self.bias for row in self.prepare(images).rows(self.cell)])

    def scan(self, scene: Pixels, window: tuple[int, int], step: int) -> Floats:
        """The scene's blocks are computed once for each way in which a window can lie across the cells."""
        cell, period = self.cell, lcm(self.cell, step)
        block = min(2, min(window) // cell)
        weights = self.weights.reshape(window[0] // cell - block + 1, window[1] // cell - block + 1, -1)
        scores = np.full(window_counts(scene.shape, window, step), self.bias)
        for row, column in product(*(range(min(period // step, count)) for count in scores.shape)):
            terms = np.tensordot(weights, hog(scene[row * step :, column * step :], cell, block), (2, 2))
            part = scores[row :: period // step, column :: period // step]
            for i, j in np.ndindex(weights.shape[:2]):
                part += terms[i, j, i :: period // cell, j :: period // cell][: len(part), : part.shape[1]]
        return scores


def hog(image: Pixels, cell: int, block: int) -> Floats:
    """``(rows, columns, block × block × 9)``: the blocks of cells, each normalised by L2-Hys.

    scikit-image normalises blocks in a Python loop, which takes most of its time. So it is asked for one block of
    all the cells, whose scale does not matter.
    """
    from skimage import feature

    cells = len(image) // cell, image.shape[1] // cell
    histograms = feature.hog(grey(image), 9, (cell, cell), cells, block_norm="L1").reshape(*cells, 9)
    blocks = sliding_window_view(histograms, (block, block, 9))
    return _unit(np.minimum(_unit(blocks.reshape(*blocks.shape[:2], -1)), 0.2))


def _unit(blocks: Floats) -> Floats:
    lengths = np.sqrt(np.einsum("ijk,ijk->ij", blocks, blocks))
    return np.asarray(blocks / np.where(lengths, lengths, 1)[..., None])


def _svm(kernel: Floats, labels: Ints, penalty: float) -> Any:
    from sklearn.svm import SVC

    return SVC(C=penalty, kernel="precomputed", class_weight="balanced").fit(kernel, labels)


def _folds(labels: Ints, groups: Ints) -> Folds:
    """Up to five, with both classes on both sides; none where there are too few groups to hold any out."""
    from sklearn.model_selection import StratifiedGroupKFold

    count = min(5, *(len(np.unique(groups[labels == label])) for label in (0, 1)))
    folds = StratifiedGroupKFold(count).split(labels, labels, groups) if count > 1 else []
    return [fold for fold in folds if all(len(np.unique(labels[part])) == 2 for part in fold)]


def _validated(kernel: Floats, penalties: Sequence[float], labels: Ints, folds: Folds) -> Floats:
    """For each penalty, the mean area under the ROC curve.

    Rows past the labels' are copies, which train with their originals.
    """
    original = np.arange(len(kernel)) % len(labels)

    def areas(train: Ints, held: Ints) -> Iterator[float]:
        rows = np.flatnonzero(np.isin(original, train))
        within, across = kernel[rows].take(rows, axis=1).astype(float), kernel[held].take(rows, axis=1)
        for penalty in penalties:
            svm = _svm(within, labels[original[rows]], penalty)
            scores = across[:, svm.support_] @ svm.dual_coef_[0]
            wins = np.sign(scores[labels[held] == 1, None] - scores[labels[held] == 0])
            yield (wins.mean() + 1) / 2

    return np.asarray(np.mean([list(areas(*fold)) for fold in folds] or [[0] * len(penalties)], axis=0))
