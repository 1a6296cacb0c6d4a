"""What thresholded fragments tell of the class, by counting training images (Eq. 1 and 2 of the chapter).

A fragment matches its own source perfectly, so that image is left out of all its statistics.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from patchbench.arrays import Bools, Floats, Ints


def best_thresholds(scores: Floats, labels: Ints, sources: Ints | None = None) -> tuple[Floats, Floats]:
    """For each row of ``(candidates, samples)``, the most informative threshold and its bits.

    A threshold lies midway between two distinct scores. A row that tells nothing gets infinity.
    `sources` has the sample to leave out of each row, or -1.
    """
    from patchbench_plugins.classification._counting import best_cuts

    scores = np.array(scores, dtype=np.float32, order="C")
    sources = np.array(np.full(len(scores), -1) if sources is None else sources, dtype=np.int64)
    cuts, bits = np.empty(len(scores)), np.empty(len(scores))
    best_cuts(
        scores, scores.argsort(axis=1), np.array(labels, np.int64), sources, _table(len(labels)), cuts, bits
    )
    return cuts, bits


def without_own_source(scores: Floats, labels: Ints, sources: Ints, groups: Ints | None = None) -> Floats:
    """A copy of ``(candidates, samples)`` with each score on its own source set to the median of its class.

    With `groups`, so are the scores on the source's group, unless that is the whole class.
    """
    scores = np.array(scores)
    for source in np.unique(sources[sources >= 0]):
        rows, members = np.flatnonzero(sources == source), labels == labels[source]
        own = np.arange(len(labels)) == source
        if groups is not None and (groups[members] != groups[source]).any():
            own = members & (groups == groups[source])
        if (others := members & ~own).any():
            scores[np.ix_(rows, own)] = np.median(scores[rows][:, others], axis=1, keepdims=True)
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
        found = (scores > thresholds[:, None]) & (np.arange(len(labels)) != sources[:, None])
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
        from patchbench_plugins.classification._counting import add_gains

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
        for first in range(0, (cell.max() + 1) * classes, classes):
            members = group[:-1] == first + np.arange(classes)[:, None]
            if np.count_nonzero(sizes := members.sum(axis=1)) > 1:
                add_gains(words, _packed(members), sizes, own, first, f, gains)
        counted = np.count_nonzero(group >= 0) - (own >= 0)
        # Rounding makes equal counts tie exactly, whatever order their terms were added in.
        return np.asarray(np.maximum(gains / np.maximum(counted, 1), 0).round(12))

    def rows(self) -> tuple[Floats, Ints]:
        return without_own_source(self.scores, self.labels, self.sources).T, self.labels.copy()


def _packed(bits: Bools) -> Ints:
    padded = np.zeros((len(bits), -(-bits.shape[1] // 64) * 64), bool)
    padded[:, : bits.shape[1]] = bits
    return np.packbits(padded, axis=1, bitorder="little").view(np.uint64)


def _table(samples: int) -> Floats:
    counts = np.arange(samples + 1.0)
    return np.asarray(counts * np.log2(np.maximum(counts, 1)))
