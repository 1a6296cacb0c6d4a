"""Cutting candidate fragments from the training images of a class."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from patchbench.arrays import Ints
from patchbench.matching import Picture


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
    shapes = np.array(
        [shape for shape in product(sides, repeat=2) if shape[0] <= size[0] and shape[1] <= size[1]]
    )
    # A large window has millions of boxes, so they are drawn by number: by shape, and then in reading order.
    rows, columns = ((size - shapes) // step + 1).T
    firsts = np.r_[0, np.cumsum(rows * columns)]
    chosen = np.sort(rng.permutation(members)[: max(sources, -(-count // firsts[-1]))])
    pool = len(chosen) * firsts[-1]
    source, box = np.divmod(np.sort(rng.choice(pool, min(count, pool), replace=False)), firsts[-1])
    shape = np.searchsorted(firsts, box, side="right") - 1
    row, column = np.divmod(box - firsts[shape], columns[shape])
    return np.column_stack([chosen[source], row * step, column * step, shapes[shape]])


def with_sources(boxes: Ints, pictures: Sequence[Picture]) -> tuple[list[Picture], Ints]:
    """Only the pictures that `boxes` are cut from, and the boxes with their sources numbered among those.

    A model keeps whole sources rather than cut fragments, because those of one source are matched together.
    """
    kept, renumbered = np.unique(boxes[:, 0], return_inverse=True)
    return [pictures[source] for source in kept.tolist()], np.column_stack([renumbered, boxes[:, 1:]])
