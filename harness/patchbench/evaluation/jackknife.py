"""The grouped jackknife: every metric is measured on all test samples, then without each fold of units.

A unit (an identity, a group, or a lone image) is in the same fold in every split and for every cell. So
replicates can be averaged over overlapping splits, and subtracted between cells, long after the scores
are gone. An axis of *replicates* holds the whole sample first, then the sample less fold 0, 1, and so on.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from patchbench.arrays import Bools, Floats, Ints
from patchbench.evaluation.outcome import IGNORED, Truth

FOLDS = 40
"""Stored deviations have this length, so it is part of the format of run folders."""

_BLOCK = 1 << 19


def row_folds(truth: Truth) -> Ints:
    return np.asarray(truth.row_units, np.intp) % FOLDS


def column_folds(truth: Truth) -> Ints:
    """Columns that have no units, such as the parts of a face, are in a last fold that is never left out."""
    if truth.column_units is None:
        return np.full(as_table(truth.labels).shape[1], FOLDS)
    return np.asarray(truth.column_units, np.intp) % FOLDS


def occupied_folds(truth: Truth) -> Bools:
    """``(FOLDS,)``: which folds hold a sample that counts."""
    counted = as_table(truth.labels) != IGNORED
    folds = np.concatenate([row_folds(truth)[counted.any(1)], column_folds(truth)[counted.any(0)]])
    return np.bincount(folds, minlength=FOLDS + 1)[:FOLDS] > 0


def as_table(values: Floats) -> Floats:
    """One value for each image becomes one column."""
    return values[:, None] if values.ndim == 1 else values


def or_nan(counts: Ints) -> Floats:
    """As a divisor: a replicate with nothing left to count has no value."""
    return np.where(counts > 0, counts, np.nan)


def row_blocks(table: Floats) -> Iterator[slice]:
    """Slices that keep temporary arrays small however large the gallery."""
    step = max(1, _BLOCK // max(1, table.shape[1]))
    return (slice(start, start + step) for start in range(0, len(table), step))


def without_fold(truth: Truth, fold: int) -> Truth:
    labels = as_table(truth.labels).astype(np.promote_types(truth.labels.dtype, np.int8))
    labels[row_folds(truth) == fold] = IGNORED
    labels[:, column_folds(truth) == fold] = IGNORED
    return replace(truth, labels=labels.reshape(truth.labels.shape))


def replicate_counts(bins: Ints, size: int, rows: Ints, columns: Ints) -> Ints:
    """``(size, replicates)``: how many samples are in each bin, given the folds of their rows and columns."""
    width = FOLDS + 1
    by_row = np.bincount(bins * width + rows, minlength=size * width).reshape(size, width)
    others = np.where(columns == rows, FOLDS, columns)
    by_column = np.bincount(bins * width + others, minlength=size * width).reshape(size, width)
    total = by_row.sum(1, keepdims=True)
    return np.hstack([total, total - (by_row + by_column)[:, :FOLDS]])


def replicate_means(values: Floats, truth: Truth) -> Floats:
    """``(replicates,)``: the mean over counted samples of `values`, one for each label or for each row."""
    counted, columns = as_table(truth.labels) != IGNORED, column_folds(truth)
    if values.shape != truth.labels.shape:
        counted, columns = counted.any(1, keepdims=True), np.array([FOLDS])
    table, member = as_table(values), np.eye(FOLDS + 1)
    by_row, by_column = member[row_folds(truth)], member[columns]
    sums = np.zeros((2, FOLDS + 1, FOLDS + 1))
    for block in row_blocks(table):
        sums[0] += by_row[block].T @ np.where(counted[block], table[block], 0.0) @ by_column
        sums[1] += by_row[block].T @ counted[block].astype(float) @ by_column
    left_out = sums.sum(1) + sums.sum(2) - sums.diagonal(axis1=1, axis2=2)
    kept = sums.sum((1, 2))[:, None] - np.hstack([np.zeros((2, 1)), left_out[:, :FOLDS]])
    return np.asarray(kept[0] / or_nan(kept[1]))
