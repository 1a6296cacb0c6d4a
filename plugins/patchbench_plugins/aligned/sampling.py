"""Patches as vectors: a square of cells, each a weighted mean of the encoding around its centre.

A gallery image is sampled once, at every place on a fine grid. A query's patches are sampled at each scale, so
a search over scale needs no second encoding of either image.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from patchbench import UsageError
from patchbench.arrays import Floats, Ints

CELLS = 6
"""Along each side of a patch."""
_HOPS = 4
"""Places on the gallery's grid to one side of a box."""
_MOST_PLACES = 40_000


@dataclass(frozen=True, eq=False)
class Lattice:
    """Patches at every pair of some row centres and some column centres."""

    down: Floats
    across: Floats
    """``(centres × CELLS, the encoding's length)``: the weights of each cell."""

    @classmethod
    def of(cls, centres: Sequence[Floats], side: float, shape: Sequence[int], stride: int) -> "Lattice":
        def weights(along: Floats, length: int) -> Floats:
            pixels = (np.arange(length // stride) + 0.5) * stride
            cells = (along[:, None] + ((np.arange(CELLS) + 0.5) / CELLS - 0.5) * side).ravel()
            apart = np.abs(cells.clip(pixels[0], pixels[-1])[:, None] - pixels)
            tent = np.maximum(1 - apart / max(side / CELLS, stride), 0)
            return np.asarray(tent / tent.sum(axis=1, keepdims=True), np.float32)

        return cls(*map(weights, centres, shape))

    def __call__(self, encoding: Floats) -> Floats:
        """``(rows, columns, CELLS² × channels)``."""
        rows = (self.down @ encoding.reshape(len(encoding), -1)).reshape(-1, CELLS, *encoding.shape[1:])
        cells: Floats = self.across @ rows.swapaxes(1, 2).reshape(len(rows), encoding.shape[1], -1)
        return cells.reshape(len(rows), len(self.across) // CELLS, -1)


@dataclass(frozen=True, eq=False)
class Sampler:
    gallery: Lattice
    scaled: tuple[Lattice, ...]
    """The query's patches as they would look if the object were larger by each scale."""
    mirror: bool
    """Whether each scale comes a second time, with left and right exchanged. A **view** is either."""
    natural: int
    """Which scale is nearest to 1."""
    anchors: Ints
    """``(views, patches, 2)``: where each would then lie on the gallery's grid, scaled about the centre."""
    hop: float
    """That grid's step, in pixels."""

    @classmethod
    def of(
        cls,
        boxes: Ints,
        shape: tuple[int, int],
        stride: int,
        scales: Sequence[float],
        mirror: bool,
        context: float,
    ) -> "Sampler":
        """`boxes` are equal squares on a grid, in reading order. Each is widened to `context` times its side."""
        side = int(boxes[0, 2])
        hop, middle = max(side / _HOPS, 1), np.array(shape) / 2
        own = [np.unique(boxes[:, axis]) + side / 2 for axis in (0, 1)]
        places = [np.arange(0, length - side + 0.5, hop) + side / 2 for length in shape]
        if (count := len(places[0]) * len(places[1])) > _MOST_PLACES:
            raise UsageError(
                f"Patches of {side} px would be sought at {count:,} places in an image of {shape[0]}×{shape[1]}, "
                f"and the limit is {_MOST_PLACES:,}. Raise patch, or lower size."
            )
        sides = (1, -1)[: 1 + mirror]
        factors = np.array([(scale, sign * scale) for sign in sides for scale in scales])
        moved = middle + factors[:, None] * (boxes[:, :2] + side / 2 - middle)
        centres = [own, [own[0], shape[1] - own[1]]][: 1 + mirror]
        return cls(
            Lattice.of(places, context * side, shape, stride),
            tuple(Lattice.of(each, context * side / s, shape, stride) for each in centres for s in scales),
            mirror,
            int(np.abs(np.log(scales)).argmin()),
            np.rint((moved - side / 2) / hop).astype(np.int64),
            hop,
        )

    def patches(self, encodings: Sequence[Floats], which: Ints) -> Floats:
        """``(views, patches, any)``, from the encoding of the query and, if needed, that of its mirror image."""
        views, count = self.anchors.shape[:2]
        sources = (encodings[view * len(encodings) // views] for view in range(views))
        return np.stack(
            [at(each).reshape(count, -1)[which] for at, each in zip(self.scaled, sources, strict=True)]
        )

    def unscaled(self, encoding: Floats) -> Floats:
        """``(patches, any)``."""
        return self.scaled[self.natural](encoding).reshape(self.anchors.shape[1], -1)
