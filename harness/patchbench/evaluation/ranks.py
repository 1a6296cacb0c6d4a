"""Where each query's true matches rank in its gallery, with jackknife replicates.

A replicate leaves a fold out of the queries and out of the gallery, since one gallery image that resembles
every query costs them all a place.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from patchbench.arrays import Bools, Floats, Ints
from patchbench.errors import DataError, Skip
from patchbench.evaluation.jackknife import (
    FOLDS,
    column_folds,
    or_nan,
    replicate_counts,
    row_blocks,
    row_folds,
)
from patchbench.evaluation.outcome import Truth
from patchbench.evaluation.ties import hit_within, precision_sum


@dataclass(frozen=True, eq=False)
class Ranks:
    """Counts of gallery images as ``(levels, replicates)``.

    A level is one distinct score among one query's matches. Each query's levels are together, best first.
    Queries without a match have none, and so are left out.
    """

    before: Ints
    hits_before: Ints
    tied: Ints
    hits: Ints
    starts: Ints
    """``(queries,)``: each query's first level."""
    folds: Ints
    """``(queries,)``."""

    @classmethod
    def of(cls, truth: Truth, scores: Floats) -> "Ranks":
        labels = truth.labels
        if labels.ndim != 2 or scores.shape != labels.shape:
            raise Skip("it needs a score for each query and gallery image")
        matches = labels == 1
        if not matches.any():
            raise DataError(f"None of the {len(labels)} queries has a match in the gallery.")
        # One sorted array of keys orders the levels by query, then by falling score.
        values, level = np.unique(-scores[matches], return_inverse=True)
        stride = 2 * len(values) + 1
        keys = np.unique(matches.nonzero()[0] * stride + 2 * level + 1)
        queries, starts, sizes = np.unique(keys // stride, return_index=True, return_counts=True)
        worst = np.full((len(labels), 1), np.inf)
        worst[queries, 0] = -values[keys[starts + sizes - 1] % stride // 2]

        counts, columns = np.zeros((3 * len(keys), FOLDS + 1), np.int64), column_folds(truth)
        for block in row_blocks(labels):
            row, column = ((scores[block] >= worst[block]) & (labels[block] >= 0)).nonzero()
            row += block.start
            value = -scores[row, column]
            place = np.searchsorted(values, value)
            key = row * stride + 2 * place + (values[place] == value)
            level = np.searchsorted(keys, key)
            bins = (matches[row, column].astype(np.intp) + (keys[level] == key)) * len(keys) + level
            counts += replicate_counts(bins, len(counts), columns[column], columns[column])
        passed, level_misses, hits = counts.reshape(3, len(keys), -1)

        def earlier(counts: Ints) -> Ints:
            running = counts.cumsum(0) - counts
            return np.asarray(running - running[starts].repeat(sizes, axis=0))

        tied = level_misses + hits
        return cls(
            earlier(passed + tied) + passed, earlier(hits), tied, hits, starts, row_folds(truth)[queries]
        )

    def within(self, rank: int) -> Floats:
        """The share of queries with a match among their first `rank` gallery images."""
        found = hit_within(rank - self.before, self.tied, np.maximum(self.hits, 1))
        return self._mean(np.add.reduceat(found * self._first, self.starts))

    def mean_average_precision(self) -> Floats:
        sums = np.add.reduceat(
            precision_sum(self.before, self.hits_before, self.tied, self.hits), self.starts
        )
        return self._mean(sums / np.maximum(self._matches, 1))

    def cumulative(self, ranks: Ints) -> Floats:
        """`within` each of `ranks`, for the whole sample alone."""
        before, tied, hits = (each[self.starts, :1] for each in (self.before, self.tied, self.hits))
        return np.asarray(hit_within(ranks - before, tied, hits).mean(0))

    @cached_property
    def _first(self) -> Bools:
        return np.asarray((self.hits > 0) & (self.hits_before == 0))

    @cached_property
    def _matches(self) -> Ints:
        return np.add.reduceat(self.hits, self.starts)

    def _mean(self, values: Floats) -> Floats:
        counted = (self._matches > 0) & (self.folds[:, None] != np.arange(-1, FOLDS))
        return np.asarray((values * counted).sum(0) / or_nan(counted.sum(0)))
