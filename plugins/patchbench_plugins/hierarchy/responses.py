"""The positions step of §2.2, by dynamic programming.

Going up, a node's response is mapped over all its displacements at once: the children's maps are maximised over
their regions of interest, weighed and summed. Going down, each node takes the best place near its parent's. As in
the matcher, a region is clipped to the image. Displacements are in cells of the encoding.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.matching import Fragment, Matcher, Picture
from patchbench_plugins.classification.scanning import window_maxima
from patchbench_plugins.hierarchy.maps import Map, Recent, Span, clipped
from patchbench_plugins.hierarchy.tree import Node, Path

Wanted = tuple[Fragment, tuple[int, int], Span]
"""A fragment, its node's place, and the displacements from there."""
STILL: Span = (0, 0, 0, 0)
_ROOM = 700e6
"""Bytes of maps that are kept for reuse. A larger tree matches and pools its atomic nodes again."""


@dataclass(frozen=True, eq=False)
class Placement:
    """Where one node lies in each image, in the best arrangement of its whole tree."""

    positions: Ints
    """``(images, 2)``: top and left, in pixels."""
    responses: Floats
    """``(images,)``: an atomic node's similarity, or r of Eq. 5."""


class Responses:
    """The responses of trees in some pictures of one size. A living branch's maps are kept while there is room.

    Given the pictures' `labels`, a fragment scores no more in its own source than in the median picture of that
    class, so that learning is not flattered by perfect matches.
    """

    def __init__(self, pictures: Sequence[Picture], matcher: Matcher, labels: Ints | None = None) -> None:
        self.pictures, self.matcher, self._labels = pictures, matcher, labels
        self._stride = matcher.stride
        self._rows = {picture.index: row for row, picture in enumerate(pictures) if picture.index >= 0}
        self.forget()

    def best(self, tree: Node) -> Floats:
        """``(images,)``: the root's greatest response in its region of interest, before the sigmoid."""
        return self.scan(tree, STILL)[:, 0, 0]

    def scan(self, tree: Node, span: Span) -> Floats:
        """``(images, rows, columns)``: `best`, for every displacement of the window within `span`."""
        self._match_ahead(self._wanted(tree, span))
        return self._pooled(tree, span)

    def place(self, tree: Node) -> dict[Path, Placement]:
        """The top-down pass. Of equally good places, the first in reading order wins."""
        self._match_ahead(self._wanted(tree, STILL, placing=True))
        return dict(self._descend(tree, (), STILL, np.zeros((len(self.pictures), 2), np.int64)))

    def forget(self) -> None:
        """Free the maps of trees that live on."""
        # What whole branches pass up is little, and the dearest to compute again.
        self._recent, self._branches = Recent(_ROOM), Recent(_ROOM)

    def _descend(self, node: Node, path: Path, span: Span, parents: Ints) -> Iterator[tuple[Path, Placement]]:
        reach, wide, inside = self._reach(node), self._widened(node, span), self._inside(node, span)
        shape, images = (2 * reach[0] + 1, 2 * reach[1] + 1), np.arange(len(parents))
        regions = np.lib.stride_tricks.sliding_window_view(self._map(node, inside).over(wide), shape, (1, 2))
        near = regions[images, parents[:, 0] - span[0], parents[:, 1] - span[1]].reshape(len(parents), -1)
        best = near.argmax(axis=1)
        moved = np.clip(parents - reach + np.column_stack(np.divmod(best, shape[1])), inside[:2], inside[2:])
        yield path, Placement(moved * self._stride + node.place, near[images, best])
        for index, child in enumerate(node.children):
            yield from self._descend(child, (*path, index), inside, moved)

    def _pooled(self, node: Node, span: Span) -> Floats:
        """The node's greatest response, for each displacement of its parent."""
        down, across = self._reach(node)
        values = self._map(node, self._inside(node, span)).over(self._widened(node, span))
        return window_maxima(values, 2 * down + 1, 2 * across + 1)

    def _map(self, node: Node, span: Span) -> Map:
        """The node's response at each of its own displacements, up to those that leave the image."""
        if not (known := self._recent.get(node, "own", span)):
            if node.children:
                total = _weighted_sum([self._input(child, span) for child in node.children], node)
            else:
                total = reduce(np.maximum, (self._matched(each, node.place, span) for each in node.fragments))
            known = Map(total, span)
            if node.children or len(node.fragments) > 1:
                self._recent.keep(node, "own", known)
        return Map(known.over(span), span)

    def _matched(self, fragment: Fragment, place: tuple[int, int], span: Span) -> Floats:
        known = self._recent.get(fragment, place, span) or next(self._match([(fragment, place, span)]))
        return known.over(span)

    def _inputs_like(self, node: Node) -> Recent:
        return self._branches if node.children else self._recent

    def _input(self, node: Node, span: Span) -> Floats:
        """s of Eq. 5. The sigmoid of Eq. 6 is tanh(r / 2), and rises, so it can wait for the maximum."""
        if not (known := self._inputs_like(node).get(node, "input", span)):
            pooled = self._pooled(node, span)
            passed = np.tanh(pooled / 2) if node.children else np.ascontiguousarray(pooled)
            known = self._inputs_like(node).keep(node, "input", Map(passed, span))
        return known.over(span)

    def _wanted(self, node: Node, span: Span, placing: bool = False) -> Iterator[Wanted]:
        inside = self._inside(node, span)
        for child in node.children:
            if placing or not self._inputs_like(child).get(child, "input", inside):
                yield from self._wanted(child, inside, placing)
        for fragment in () if node.children else node.fragments:
            if not self._recent.get(fragment, node.place, inside):
                yield fragment, node.place, inside

    def _match_ahead(self, wanted: Iterator[Wanted]) -> None:
        """Fragments are matched faster together, but only as many as will still be held when they are needed."""
        some, room = [], _ROOM / 3
        for fragment, place, span in wanted:
            room -= 4 * len(self.pictures) * (span[2] - span[0] + 1) * (span[3] - span[1] + 1)
            if room < 0:
                break
            some.append((fragment, place, span))
        if some:
            list(self._match(some))

    def _match(self, wanted: Sequence[Wanted]) -> Iterator[Map]:
        stride = self._stride
        # A fragment moves by whole cells from where it was cut, so the nearest such position stands for each.
        slack = np.repeat([-(stride // 2), (stride - 1) // 2], 2)
        regions = np.array(
            [np.tile(place, 2) + np.multiply(span, stride) + slack for _, place, span in wanted]
        )
        every_maps = self.matcher.score_maps([fragment for fragment, _, _ in wanted], self.pictures, regions)
        for (fragment, place, span), maps in zip(wanted, every_maps, strict=True):
            top, left = ((np.array([maps.tops[0], maps.lefts[0]]) - place - slack[:2]) // stride).tolist()
            found = Map(
                self._unflattered(fragment, maps.scores),
                (top, left, top + len(maps.tops) - 1, left + len(maps.lefts) - 1),
            )
            # A view would keep alive the maps of all the fragments that were matched with it.
            yield self._recent.keep(fragment, place, Map(found.over(span).copy(), span))

    def _unflattered(self, fragment: Fragment, scores: Floats) -> Floats:
        if self._labels is None or (row := self._rows.get(fragment.source)) is None:
            return scores
        scores = np.require(scores, requirements="W")
        typical = np.median(scores.max(axis=(1, 2))[self._labels == self._labels[row]])
        np.minimum(scores[row], typical, out=scores[row])
        return scores

    def _reach(self, node: Node) -> tuple[int, int]:
        return node.reach[0] // self._stride, node.reach[1] // self._stride

    def _widened(self, node: Node, span: Span) -> Span:
        down, across = self._reach(node)
        return span[0] - down, span[1] - across, span[2] + down, span[3] + across

    def _inside(self, node: Node, span: Span) -> Span:
        """The displacements of a node that keep it in the image, when its parent's are within `span`."""
        (top, left), (height, width), stride = node.place, node.size, self._stride
        rows, columns = self.pictures[0].shape
        room = (
            -(top // stride),
            -(left // stride),
            (rows - height - top) // stride,
            (columns - width - left) // stride,
        )
        return clipped(self._widened(node, span), room)


def _weighted_sum(inputs: Sequence[Floats], node: Node) -> Floats:
    """Eq. 5, without a temporary array for each child."""
    import cv2

    total = np.full((len(inputs[0]), inputs[0][0].size), node.bias, np.float32)
    for weight, values in zip(node.weights, inputs, strict=True):
        cv2.scaleAdd(values.reshape(total.shape), weight, total, total)
    return total.reshape(inputs[0].shape)
