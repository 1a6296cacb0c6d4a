"""The stages of identification that depend on the similarity alone: pairs of pictures, and tables of their matches."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from patchbench import Choice
from patchbench.arrays import Ints
from patchbench.contracts import PairMatcher
from patchbench.data import Pairing, pairing
from patchbench.matching import learns
from patchbench.stages import ImageStages, PictureStages, Stage, inline, stage
from patchbench_plugins.identification import steps
from patchbench_plugins.identification.blocks import by_queries, count
from patchbench_plugins.identification.pairs import Lesson, blocks_of, images_in, pairs_of

# Both count bi-patches.
_SHARED_TABLE = 8_000_000
"""Up to here, every pair of the data set is matched once, for all splits."""
_SPLIT_TABLE = 32_000_000
"""Up to here, a split's test pairs are matched once for all selectors. Beyond, each matches only what it chose."""


@dataclass(frozen=True, eq=False)
class Geometry:
    boxes: Ints
    radius: int


class PairStages:
    """One similarity on one split. Each method gives an argument for stages."""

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
        """A `PairMatcher`, with whatever tables there are of the `tabled` blocks."""
        tables = [
            table
            for block, table in (self._tables if tabled else ())
            if any(np.isin(each.queries, block.queries).any() for each in tabled)
        ]
        boxes, radius = self.geometry.boxes, self.geometry.radius
        return inline(PairMatcher, matcher=self.pictures.matcher, boxes=boxes, radius=radius, tables=tables)

    @cached_property
    def _tables(self) -> list[tuple[Pairing, Stage]]:
        """Stages that match every patch of some pairs. Which pairs depends on the data alone, never on the grid."""
        patches = len(self.geometry.boxes)
        everyone = pairing(self.dataset, range(len(self.dataset.samples)))
        if count(everyone) * patches <= _SHARED_TABLE and not learns(self.similarity):
            blocks = by_queries(everyone, patches)
        elif count(self.test) * patches <= _SPLIT_TABLE:
            blocks = [*self.lesson.blocks, *by_queries(self.test, patches)]
        else:
            blocks = list(self.lesson.blocks)
        return [(block, self._table(block)) for block in blocks]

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
