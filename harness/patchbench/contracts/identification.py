"""The contracts of models and baselines in identification."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from patchbench.arrays import Floats, Ints, Pixels
from patchbench.contracts.evidence import Evidence
from patchbench.contracts.selection import Information
from patchbench.matching import Matcher, Picture


@dataclass(frozen=True, eq=False)
class Pairs:
    """Every query with every gallery image."""

    queries: Sequence[Picture]
    gallery: Sequence[Picture]


@dataclass(frozen=True, eq=False)
class BiPatches:
    """Patches of queries with their best matches (§2 of Ferencz et al.)."""

    scores: Floats
    """``(queries, gallery, patches)``. The paper's distance d is 1 minus this."""
    offsets: Ints
    """``(queries, gallery, patches, 2)``: how far down and right of the patch its match lies."""


@dataclass(frozen=True, eq=False)
class PairTable:
    """Every patch of some pairs, matched already. Images go by `Picture.index`."""

    queries: tuple[int, ...]
    gallery: tuple[int, ...]
    bi_patches: BiPatches


@dataclass(frozen=True, eq=False)
class PairMatcher:
    """Matches a query's patches in gallery images, or looks them up where a table has them."""

    matcher: Matcher
    boxes: Ints
    """``(patches, 4)``: top, left, height and width, the same in every query."""
    radius: int
    tables: Sequence[PairTable] = ()

    def bi_patches(self, pairs: Pairs, patches: Ints | None = None) -> BiPatches:
        """Match the `patches` ``(queries, k)`` of each query, or all of them in order."""
        if patches is None:
            patches = np.tile(np.arange(len(self.boxes)), (len(pairs.queries), 1))
        return self._look_up(pairs, patches) or self._match(pairs, patches)

    def _match(self, pairs: Pairs, patches: Ints) -> BiPatches:
        boxes = self.boxes[patches.ravel()]
        sources = np.repeat(np.arange(len(patches)), patches.shape[1])
        found = self.matcher.best_matches(
            pairs.queries, np.column_stack([sources, boxes]), pairs.gallery, self.radius
        )
        scores = found.scores if self.matcher.correlates else _squeezed(found.scores)
        offsets = (found.positions - boxes[:, None, :2]).astype(np.int16)
        return BiPatches(
            np.ascontiguousarray(scores.reshape(*patches.shape, -1).swapaxes(1, 2), dtype=np.float32),
            np.ascontiguousarray(offsets.reshape(*patches.shape, -1, 2).swapaxes(1, 2)),
        )

    def _look_up(self, pairs: Pairs, patches: Ints) -> BiPatches | None:
        rows: dict[int, tuple[BiPatches, int, Ints]] = {}
        for table in self.tables:
            column_of = {image: column for column, image in enumerate(table.gallery)}
            columns = np.array([column_of.get(image.index, -1) for image in pairs.gallery])
            if (columns >= 0).all():
                starts = columns[:, None] * len(self.boxes)
                rows |= {query: (table.bi_patches, row, starts) for row, query in enumerate(table.queries)}
        if any(query.index not in rows for query in pairs.queries):
            return None
        scores, offsets = [], []
        for query, wanted in zip(pairs.queries, patches, strict=True):
            stored, row, starts = rows[query.index]
            scores.append(stored.scores[row].take(starts + wanted))
            offsets.append(stored.offsets[row].reshape(-1, 2).take(starts + wanted, axis=0))
        return BiPatches(np.stack(scores), np.stack(offsets))


def _squeezed(scores: Floats) -> Floats:
    """Any range into the (-1, 1) that models expect, in order: halved up to 1, and logarithmically beyond."""
    size = np.abs(scores)
    return np.where(size <= 1, scores / 2, np.sign(scores) * (1 - 0.5 / (1 + np.log(np.maximum(size, 1)))))


class IdentificationModel(Protocol):
    """A class under ``@patchbench.model(tasks="car-identification")``.

    It may also have ``exhibits()``, which returns a list of them after `fit`.
    """

    def fit(
        self, pairs: Sequence[Pairs], labels: Sequence[Ints], matcher: PairMatcher, rng: np.random.Generator
    ) -> None:
        """Learn from blocks of training pairs. Each block's labels are ``(queries, gallery)`` of 1, 0 or -1."""

    def describe(self, query: Picture, matcher: PairMatcher) -> Floats:
        """Whatever the other two steps need to know of each patch, from the query alone: ``(patches, any)``."""

    def information(self, description: Floats, matcher: PairMatcher, rng: np.random.Generator) -> Information:
        """What each patch of that query is expected to tell, before any is matched."""

    def evidence(self, pairs: Pairs, descriptions: Floats, patches: Ints, matcher: PairMatcher) -> Evidence:
        """One row for each pair, query by query, and a column for each of the query's `patches`."""


class IdentificationBaseline(Protocol):
    """A class under ``@patchbench.baseline(tasks="car-identification")``. Images are 8-bit.

    It may also have ``fit(images, identities, cameras)``, which is given the training images.
    """

    def describe(self, images: Sequence[Pixels]) -> Floats:
        """One row for each image. A gallery is described once, so that is no part of the time per query."""

    def compare(self, queries: Floats, gallery: Floats) -> Floats:
        """``(queries, gallery)`` scores from two sets of descriptions."""
