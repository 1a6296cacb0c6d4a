"""What thresholded fragments tell of the class, by counting training images (Eq. 1 and 2 of the chapter).

A fragment matches its own source perfectly, so that image is left out of all its statistics.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from patchbench.arrays import Bools, Floats, Ints
from patchbench.contracts import Evidence
from patchbench_plugins.grid import blocks

_SORTED = 2**18
"""Scores that are sorted at once."""


def best_thresholds(scores: Floats, labels: Ints, sources: Ints | None = None) -> tuple[Floats, Floats]:
    """For each row of ``(candidates, samples)``, the most informative threshold and its bits.

    A threshold lies midway between two distinct scores. A row that tells nothing gets infinity.
    `sources` has the sample to leave out of each row, or -1.
    """
    from patchbench_plugins.classification._kernels import best_cuts

    sources = np.array(np.full(len(scores), -1) if sources is None else sources, np.int64)
    labels, f = np.array(labels, np.int64), _table(len(labels))
    cuts, bits, counts = (
        np.empty(len(scores)),
        np.empty(len(scores)),
        np.empty((2, labels.max() + 1), np.int64),
    )
    for rows in blocks(len(scores), _SORTED // len(labels) + 1):
        block = np.array(scores[rows], np.float32, order="C")
        best_cuts(block, block.argsort(axis=1), labels, sources[rows], f, counts, cuts[rows], bits[rows])
    return cuts, bits


def log_likelihood_ratios(found: Bools, labels: Ints, sources: Ints) -> Floats:
    """Eq. 22 for each row of ``(features, samples)``, with half a count added to each cell."""
    counted = np.arange(len(labels)) != sources[:, None]
    members, others = counted & (labels == 1), counted & (labels == 0)
    hits, false_alarms = (
        ((found & side).sum(axis=1) + 0.5) / (side.sum(axis=1) + 1) for side in (members, others)
    )
    return np.asarray(np.log(hits / false_alarms))


def thresholded(scores: Floats, thresholds: Floats, weights: Floats) -> Evidence:
    """From ``(samples, features)``: a feature above its threshold is found, and votes with its weight."""
    found = scores > thresholds
    return Evidence(np.ascontiguousarray(scores), found, (found * weights).astype(np.float32))


def without_own_source(scores: Floats, labels: Ints, sources: Ints, groups: Ints | None = None) -> Floats:
    """A copy of ``(candidates, samples)`` with each score on its own source set to the median of its class.

    With `groups`, so are the scores on the source's group, unless that is the whole class.
    """
    scores = np.array(scores)
    for label in np.unique(labels[sources[sources >= 0]]):
        rows, members = (
            np.flatnonzero((sources >= 0) & (labels[sources] == label)),
            np.flatnonzero(labels == label),
        )
        own = sources[rows, None] == members
        if groups is not None and len(np.unique(groups[members])) > 1:
            own = groups[sources[rows], None] == groups[members]
        if len(members) > 1:
            table, others = scores[np.ix_(rows, members)], (~own).sum(axis=1, keepdims=True)
            ranked = np.sort(np.where(own, np.inf, table), axis=1)
            middle = np.take_along_axis(ranked, np.hstack([(others - 1) // 2, others // 2]), axis=1)
            scores[np.ix_(rows, members)] = np.where(own, middle.mean(axis=1, keepdims=True), table)
    return scores


@dataclass(frozen=True, eq=False)
class CountedInformation:
    """`patchbench.contracts.Information` for binary features, with any number of classes."""

    boxes: Ints
    scores: Floats
    labels: Ints
    sources: Ints
    words: Ints
    """``(words, candidates)``: the responses, 64 samples to a word."""

    @classmethod
    def of(
        cls, boxes: Ints, scores: Floats, thresholds: Floats, labels: Ints, sources: Ints
    ) -> "CountedInformation":
        found = scores > thresholds[:, None]
        found[sources >= 0, sources[sources >= 0]] = False
        return cls(
            boxes, scores, np.asarray(labels, np.int64), sources, np.ascontiguousarray(_packed(found).T)
        )

    @classmethod
    def at_best_thresholds(cls, candidates: Ints, scores: Floats, labels: Ints) -> "CountedInformation":
        """For `candidates` ``(source, top, left, height, width)``, each at its most informative threshold."""
        sources = candidates[:, 0]
        thresholds, _ = best_thresholds(scores, labels, sources)
        return cls.of(candidates[:, 1:], scores, thresholds, labels, sources)

    def alone(self) -> Floats:
        return self.given_set(())

    def given(self, other: int) -> Floats:
        return self.given_set((other,))

    def given_set(self, others: Sequence[int]) -> Floats:
        from patchbench_plugins.classification._kernels import add_gains

        samples, classes, conditions = len(self.labels), self.labels.max() + 1, list(others)
        cell = np.zeros(samples, np.int64)
        for other in conditions:
            found = np.unpackbits(
                self.words[:, other].copy().view(np.uint8), count=samples, bitorder="little"
            )
            cell = np.unique(2 * cell + found, return_inverse=True)[1]
        # The last entry is for candidates without a source.
        group = np.append(cell * classes + self.labels, -1)
        group[self.sources[conditions]] = -1
        own, gains, f = group[self.sources], np.zeros(len(self.sources)), _table(samples)
        words = self.words.view()
        words.flags.writeable = False  # As it comes from the cache, so that one compilation serves both.
        sizes = np.bincount(group[group >= 0], minlength=(cell.max() + 1) * classes).reshape(-1, classes)
        counts = np.empty((3, 512), np.uint64)
        for mixed in np.flatnonzero(np.count_nonzero(sizes, axis=1) > 1):
            members = group[:-1] == mixed * classes + np.arange(classes)[:, None]
            add_gains(words, _packed(members), sizes[mixed], own, mixed * classes, f, counts, gains)
        counted = sizes.sum() - (own >= 0)
        # Rounding makes equal counts tie exactly, whatever order their terms were added in.
        return np.asarray(np.maximum(gains / np.maximum(counted, 1), 0).round(12))

    def rows(self) -> tuple[Floats, Ints]:
        return without_own_source(self.scores, self.labels, self.sources).T, self.labels.copy()


def _packed(bits: Bools) -> Ints:
    padded = np.zeros((len(bits), -(-bits.shape[1] // 64) * 64), bool)
    padded[:, : bits.shape[1]] = bits
    return np.packbits(padded, axis=1, bitorder="little").view(np.uint64)


@lru_cache
def _table(samples: int) -> Floats:
    counts = np.arange(samples + 1.0)
    return np.asarray(counts * np.log2(np.maximum(counts, 1)))
