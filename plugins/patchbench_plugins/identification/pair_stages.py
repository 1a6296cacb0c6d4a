"""The stages of identification that depend on the similarity alone: pairs of pictures, and tables of their matches."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from patchbench import Choice
from patchbench.arrays import Ints
from patchbench.contracts import PairMatcher
from patchbench.data import Pairing, given_training, pairing
from patchbench.matching import learns
from patchbench.stages import ImageStages, PictureStages, Stage, inline, stage
from patchbench_plugins.identification import steps
from patchbench_plugins.identification.blocks import by_queries, count
from patchbench_plugins.identification.pairs import Lesson, blocks_of, images_in, pairs_of

# These count bi-patches.
_SHARED_TABLE = 8_000_000
"""Up to here, every pair of the data set is matched once, for all splits."""
_SMALL_TABLE, _LARGEST_TABLE = 32_000_000, 256_000_000
"""A split's test pairs are matched once for all selectors: up to the first at any budget, and then at large ones."""
_LARGE_BUDGET = 1 / 4
"""As a share of the patches. Matching that many alone costs about half as much as matching all."""


@dataclass(frozen=True, eq=False)
class Geometry:
    boxes: Ints
    radius: int


class PairStages:
    """One similarity on one split, as arguments of stages.

    Which pairs are matched in advance depends on the data and on a cell's own budget, never on the other cells.
    """

    def __init__(
        self, images: ImageStages, similarity: Choice, geometry: Geometry, lesson: Lesson, test: Pairing
    ) -> None:
        self.dataset, self.similarity, self.geometry = images.dataset, similarity, geometry
        self.lesson, self.test = lesson, test
        self.pictures = PictureStages(images, similarity, lesson.images)

    def pairs(self, block: Pairing) -> Any:
        return inline(pairs_of, pictures=self.pictures.take(images_in([block])), block=block)

    def blocks(self, blocks: Sequence[Pairing]) -> Any:
        return inline(blocks_of, pictures=self.pictures.take(images_in(blocks)), blocks=blocks)

    def matcher(self, tabled: Sequence[Pairing] = ()) -> Any:
        """A `PairMatcher`, with tables of every patch of the `tabled` blocks."""
        tables = [table for block in tabled for table in self._tables(block)]
        boxes, radius = self.geometry.boxes, self.geometry.radius
        return inline(
            PairMatcher,
            matcher=self.pictures.matcher,
            boxes=boxes,
            radius=radius,
            tables=list(dict.fromkeys(tables)),
        )

    def looks_up(self, budget: int) -> bool:
        """Whether the test pairs are worth a table."""
        patches = len(self.geometry.boxes)
        return count(self.test) * patches <= (
            _LARGEST_TABLE if budget > _LARGE_BUDGET * patches else _SMALL_TABLE
        )

    def _tables(self, block: Pairing) -> list[Stage]:
        shared = [table for rows, table in self._shared if np.isin(block.queries, rows.queries).any()]
        return shared or [self._table(block)]

    @cached_property
    def _shared(self) -> list[tuple[Pairing, Stage]]:
        patches = len(self.geometry.boxes)
        everyone = pairing(self.dataset, range(len(self.dataset.samples)))
        one_split = given_training(self.dataset, self.dataset.identities >= 0) is not None
        if one_split or count(everyone) * patches > _SHARED_TABLE or learns(self.similarity):
            return []
        return [(block, self._table(block)) for block in by_queries(everyone, patches)]

    def _table(self, block: Pairing) -> Stage:
        # Alone, a cell would match just its training pairs, and it is charged for those in full.
        trained = sum(
            np.isin(each.queries, block.queries).sum() * len(each.gallery) for each in self.lesson.blocks
        )
        return stage(
            steps.match_pairs,
            blame=self.similarity,
            share=trained / count(block),
            pairs=self.pairs(block),
            matcher=self.matcher(),
        )
