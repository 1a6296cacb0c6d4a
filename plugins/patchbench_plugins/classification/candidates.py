"""Cutting candidate fragments from the training images of a class."""

from collections.abc import Sequence

import numpy as np

from patchbench.arrays import Ints
from patchbench_plugins.grid import grid_boxes


def draw_candidates(
    members: Ints,
    size: tuple[int, int],
    sides: Sequence[int],
    step: int,
    count: int,
    sources: int,
    rng: np.random.Generator,
) -> Ints:
    """`count` rows of ``(source, top, left, height, width)``, or as many as there are.

    Every pairing of `sides` is a shape. The boxes come from about `sources` of the `members`, because matching costs
    by the source and hardly by the box.
    """
    shapes = [
        (height, width) for height in sides for width in sides if height <= size[0] and width <= size[1]
    ]
    boxes = np.concatenate([grid_boxes(size, *shape, step) for shape in shapes])
    chosen = np.sort(rng.permutation(members)[: max(sources, -(-count // len(boxes)))])
    pool = len(chosen) * len(boxes)
    source, box = np.divmod(np.sort(rng.choice(pool, min(count, pool), replace=False)), len(boxes))
    return np.column_stack([chosen[source], boxes[box]])
