"""Choosing the sub-fragments of one fragment (§2.1), or laying them on a grid (§2.3)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, product, takewhile
from math import lcm
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt

from patchbench.arrays import Bools, Floats, Ints
from patchbench.matching import Matcher, Picture
from patchbench_plugins.classification.counts import CountedInformation, best_thresholds
from patchbench_plugins.hierarchy.responses import Placement
from patchbench_plugins.hierarchy.tree import Node
from patchbench_plugins.selectors.max_min import max_min

_STEP, _STEPS = 4, 16
"""The grid of sub-fragments, in pixels, and the most steps along a parent. Boxes grow as the fourth power of those."""


@dataclass
class Search:
    """How sub-fragments are sought."""

    widening: NonNegativeFloat = 0.2
    """The share by which a node's positive examples are widened."""
    stop: NonNegativeFloat = 0.08
    """They are taken by max-min until one adds fewer bits, or there are `most`."""
    most: Annotated[int, Field(ge=2, le=64)] = 16
    tolerance: Annotated[float, Field(ge=0, le=2)] = 0.5
    """How far one may move at first, in all, as a share of its parent's size."""
    smallest: PositiveInt = 8
    """The least side, in pixels."""
    candidates: PositiveInt = 4000
    sources: PositiveInt = 24
    """The positive examples that the candidates are cut from."""


def examples(responses: Floats, labels: Ints, widening: float) -> Bools:
    """The images in which a fragment was detected, or almost.

    Its threshold is lowered until the positives have grown by the share `widening`. A good fragment leaves too few
    false alarms to learn from, so the nearest misses are added until there are as many negatives as positives.
    """
    threshold = best_thresholds(responses[None], labels)[0][0]
    members, others = (np.sort(responses[labels == side])[::-1] for side in (1, 0))
    count = min(max(round((members > threshold).sum() * (1 + widening)), len(members) // 2, 1), len(members))
    lowered = members[count - 1]
    nearest = others[min(count, len(others)) - 1]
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


class Decomposition:
    """The candidate sub-fragments of `parent`, cut from the pictures marked in `cut` and matched in its examples."""

    def __init__(
        self,
        parent: Node,
        found: Placement,
        pictures: Sequence[Picture],
        labels: Ints,
        cut: Bools,
        matcher: Matcher,
        search: Search,
        rng: np.random.Generator,
    ) -> None:
        self.parent, self.matcher, self.search = parent, matcher, search
        self.used = used = np.flatnonzero(examples(found.responses, labels, search.widening))
        self.pictures, self.labels, self.positions = (
            [pictures[k] for k in used.tolist()],
            labels[used],
            found.positions[used],
        )
        self.reach = _reach(parent, search.tolerance)
        step = lcm(_STEP, matcher.stride)
        boxes = sub_boxes(parent.size, step * -(-max(parent.size) // (step * _STEPS)), search.smallest)
        boxes = boxes[_within(boxes, np.array(parent.place), pictures[0].shape)]
        sources = rng.permutation(np.flatnonzero((self.labels == 1) & cut[used]))[: search.sources]
        source, box = np.nonzero(_within(boxes, self.positions[sources, None], pictures[0].shape))
        drawn = np.sort(rng.permutation(len(box))[: search.candidates])
        self.sources, self.boxes = sources[source[drawn]], boxes[box[drawn]]

    @cached_property
    def scores(self) -> Floats:
        return _scores_near(self.positions, self.pictures, self.sources, self.boxes, self.reach, self.matcher)

    def chosen(self, rows: Bools, rng: np.random.Generator) -> Node:
        """The parent with the sub-fragments that best tell its examples apart, among the pictures marked in `rows`."""
        if not len(self.boxes):
            return self.parent
        kept = rows[self.used]
        scores, labels, sources = self.scores[:, kept], self.labels[kept], (kept.cumsum() - 1)[self.sources]
        picks = max_min(
            CountedInformation.at_best_thresholds(np.column_stack([sources, self.boxes]), scores, labels)
        )
        enough = islice(takewhile(lambda pick: pick[1] >= self.search.stop, picks), self.search.most)
        return _adopting(self.parent, [self._child(index) for index, _ in enough], rng)

    def _child(self, index: int) -> Node:
        source, (top, left, height, width) = self.sources[index], self.boxes[index].tolist()
        fragment = self.matcher.cut(
            self.pictures[source], (*(self.positions[source] + (top, left)), height, width)
        )
        return Node((fragment,), (self.parent.place[0] + top, self.parent.place[1] + left), self.reach)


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
