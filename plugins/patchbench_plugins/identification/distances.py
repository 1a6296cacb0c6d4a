"""The appearance distance d (Eq. 3 of Ferencz et al.), and the training bi-patches that models learn it from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.contracts import PairMatcher, Pairs
from patchbench.matching import Picture

CLASSES = ("mismatches", "matches")
"""Indexed by the paper's C."""
LEAST, MOST = 1e-3, 2.0
"""A gamma density is zero or infinite at d = 0, which identical patches reach."""


def distance(scores: Floats) -> Floats:
    return np.asarray((1 - scores).clip(LEAST, MOST))


@dataclass(frozen=True, eq=False)
class Observed:
    """The training pairs of one class: matches or mismatches."""

    query: Ints
    """``(pairs,)``: which of the training queries each has."""
    d: Floats
    """``(pairs, patches)``."""
    offsets: Ints
    """``(pairs, patches, 2)``."""

    def means(self, values: Floats, queries: int) -> Floats:
        """The mean of ``(pairs, patches)`` values over each query's pairs; NaN for a query with none."""
        present, starts, counts = np.unique(self.query, return_index=True, return_counts=True)
        means = np.full((queries, values.shape[1]), np.nan)
        means[present] = np.add.reduceat(values, starts, dtype=float) / counts[:, None]
        return means

    def thinned(self, most: int) -> "Observed":
        """At most `most` of the pairs, evenly spaced."""
        rows = slice(None, None, -(-len(self.query) // most))
        return Observed(self.query[rows], self.d[rows], self.offsets[rows])


def observe(
    pairs: Sequence[Pairs], labels: Sequence[Ints], matcher: PairMatcher
) -> tuple[list[Picture], tuple[Observed, Observed]]:
    """The training queries, and their mismatches and matches, indexed by the paper's C."""
    queries: list[Picture] = []
    parts: tuple[list[tuple[Ints, Floats, Ints]], ...] = [], []
    for block, truth in zip(pairs, labels, strict=True):
        found = matcher.bi_patches(block)
        for label, part in enumerate(parts):
            where = np.nonzero(truth == label)
            part.append((where[0] + len(queries), distance(found.scores[where]), found.offsets[where]))
        queries += block.queries
    mismatches, matches = (Observed(*map(np.concatenate, zip(*part, strict=True))) for part in parts)
    return queries, (mismatches, matches)
