"""Choosing the sub-fragments of one fragment (§2.1), or laying them on a grid (§2.3)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice, product, takewhile
from math import lcm

import numpy as np

from patchbench.arrays import Bools, Floats, Ints
from patchbench.matching import Matcher, Picture
from patchbench_plugins.classification.counts import CountedInformation, best_thresholds
from patchbench_plugins.hierarchy.responses import Placement
from patchbench_plugins.hierarchy.tree import Node
from patchbench_plugins.selectors.max_min import max_min


@dataclass(frozen=True)
class Search:
    """How sub-fragments are sought. `patchbench_plugins.hierarchy.models.Hierarchy` describes the fields."""

    widening: float
    stop: float
    most: int
    tolerance: float
    smallest: int
    candidates: int
    sources: int
    negatives: float = 1


def examples(responses: Floats, labels: Ints, widening: float, negatives: float = 1) -> Bools:
    """The images in which a fragment was detected, or almost.

    Its threshold is lowered until the positives have grown by the share `widening`. A good fragment leaves too few
    false alarms to learn from, so the nearest misses are added until there are as many negatives as positives.
    """
    threshold = best_thresholds(responses[None], labels)[0][0]
    members, others = (np.sort(responses[labels == side])[::-1] for side in (1, 0))
    count = min(max(round((members > threshold).sum() * (1 + widening)), len(members) // 2, 1), len(members))
    lowered = members[count - 1]
    nearest = others[min(max(int(count * negatives), 1), len(others)) - 1]
    return np.asarray(responses >= np.where(labels == 1, lowered, min(lowered, nearest)))


def sub_boxes(size: tuple[int, int], step: int, smallest: int) -> Ints:
    """Boxes on a grid, with their centres in a parent of `size` at the origin, and up to a quarter of its area."""
    least = -(-smallest // step) * step
    boxes = [
        (top, left, height, width)
        for height, width in product(*(range(least, side + 1, step) for side in size))
        if 4 * height * width <= size[0] * size[1] and max(height, width) <= 3 * min(height, width)
        for top in range(-(height // 2 // step) * step, size[0] - height // 2 + 1, step)
        for left in range(-(width // 2 // step) * step, size[1] - width // 2 + 1, step)
    ]
    return np.array(boxes, dtype=np.int64).reshape(-1, 4)


def decompose(
    parent: Node,
    found: Placement,
    pictures: Sequence[Picture],
    labels: Ints,
    matcher: Matcher,
    search: Search,
    rng: np.random.Generator,
) -> Node:
    """`parent` with the sub-fragments that tell its positive examples from its negative ones, if there are any."""
    boxes = sub_boxes(parent.size, lcm(4, matcher.stride), search.smallest)
    boxes = boxes[_within(boxes, np.array(parent.place), pictures[0].shape)]
    used = np.flatnonzero(examples(found.responses, labels, search.widening, search.negatives))
    pictures, labels, positions = [pictures[row] for row in used], labels[used], found.positions[used]
    sources = rng.permutation(np.flatnonzero(labels))[: search.sources]
    source, box = np.nonzero(_within(boxes, positions[sources, None], pictures[0].shape))
    if not len(box):
        return parent
    drawn = np.sort(rng.permutation(len(box))[: search.candidates])
    source, boxes = sources[source[drawn]], boxes[box[drawn]]
    reach = _reach(parent, search.tolerance)
    scores = _scores_near(positions, pictures, source, boxes, reach, matcher)
    thresholds, _ = best_thresholds(scores, labels, source)
    picks = max_min(CountedInformation.of(boxes, scores, thresholds, labels, source))
    children = [
        Node(
            (matcher.cut(pictures[source[k]], boxes[k] + [*positions[source[k]], 0, 0]),),
            (parent.place[0] + int(boxes[k, 0]), parent.place[1] + int(boxes[k, 1])),
            reach,
        )
        for k, _ in islice(takewhile(lambda pick: pick[1] >= search.stop, picks), search.most)
    ]
    return _adopting(parent, children, rng)


def divide(
    parent: Node,
    source: Picture,
    matcher: Matcher,
    cells: int,
    side: float,
    tolerance: float,
    rng: np.random.Generator,
) -> Node:
    """`parent` with `cells` sub-fragments of its own on a uniform grid, each `side` of its height and width."""
    (top, left, height, width), stride = parent.fragments[0].box, matcher.stride
    rows = min(
        (count for count in range(1, cells + 1) if cells % count == 0),
        key=lambda count: abs(np.log(height / count / (width * count / cells))),
    )
    tall, wide = (max(round(length * side / stride), 1) * stride for length in (height, width))
    tops, lefts = (
        np.unique(np.linspace(0, room, count + 2 * (count == 1))[count == 1 :][:count] // stride).astype(int)
        * stride
        for room, count in ((max(height - tall, 0), rows), (max(width - wide, 0), cells // rows))
    )
    children = [
        Node(
            (matcher.cut(source, (top + down, left + across, min(tall, height), min(wide, width))),),
            (parent.place[0] + down, parent.place[1] + across),
            _reach(parent, tolerance),
        )
        for down, across in product(tops.tolist(), lefts.tolist())
    ]
    return _adopting(parent, children, rng)


def _adopting(parent: Node, children: Sequence[Node], rng: np.random.Generator) -> Node:
    return replace(
        parent, children=tuple(children), weights=tuple(rng.random(len(children)).tolist()), bias=0.0
    )


def _reach(parent: Node, tolerance: float) -> tuple[int, int]:
    return round(parent.size[0] * tolerance / 2), round(parent.size[1] * tolerance / 2)


def _within(boxes: Ints, origins: Ints, shape: tuple[int, int]) -> Bools:
    corners = origins + boxes[:, :2]
    return np.asarray(((corners >= 0) & (corners + boxes[:, 2:] <= shape)).all(axis=-1))


def _scores_near(
    positions: Ints,
    pictures: Sequence[Picture],
    sources: Ints,
    boxes: Ints,
    reach: tuple[int, int],
    matcher: Matcher,
) -> Floats:
    """``(boxes, pictures)``: each box's best match within `reach` of its place, taken from the parent's position.

    The pictures are cropped so that the parent is at one place in all of them, which lets the matcher share its work.
    """
    stride = matcher.stride
    margin = -(-np.array(reach) // stride) * stride
    start, stop = boxes[:, :2].min(axis=0) - margin, (boxes[:, :2] + boxes[:, 2:]).max(axis=0) + margin
    crops = [
        Picture(
            _cropped(picture.pixels, position + start, stop - start),
            _cropped(picture.encoding, (position + start) // stride, (stop - start) // stride),
        )
        for picture, position in zip(pictures, positions, strict=True)
    ]
    rows = np.column_stack([sources, boxes[:, :2] - start, boxes[:, 2:]])
    return matcher.best_matches(crops, rows, crops, reach).scores


def _cropped(array: Floats, corner: Ints, size: Ints) -> Floats:
    """Past its edge, the array's border is repeated."""
    rows, columns = (np.arange(first, first + length) for first, length in zip(corner, size, strict=True))
    return array.take(rows, axis=0, mode="clip").take(columns, axis=1, mode="clip")
