"""The positions step of §2.2, by dynamic programming.

Going up, a node's response is mapped over all its displacements at once: the children's maps are maximised over
their regions of interest, weighed and summed. Going down, each node takes the best place near its parent's. As in
the matcher, a region is clipped to the image. Displacements are in cells of the encoding.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.matching import Fragment, Matcher, Picture
from patchbench_plugins.classification.scanning import window_maxima
from patchbench_plugins.hierarchy.tree import Node, Path

Span = tuple[int, int, int, int]
"""Inclusive bounds on a displacement: ``(least down, least across, most down, most across)``."""
STILL: Span = (0, 0, 0, 0)


@dataclass(frozen=True, eq=False)
class Placement:
    """Where one node lies in each image, in the best arrangement of its whole tree."""

    positions: Ints
    """``(images, 2)``: top and left, in pixels."""
    responses: Floats
    """``(images,)``: an atomic node's similarity, or r of Eq. 5."""


@dataclass(frozen=True, eq=False)
class _Map:
    values: Floats
    """``(images, rows, columns)``."""
    span: Span

    def covers(self, span: Span) -> bool:
        own = self.span
        return own[0] <= span[0] and own[1] <= span[1] and span[2] <= own[2] and span[3] <= own[3]

    def over(self, span: Span) -> Floats:
        """The values over `span`. Beyond the map's own, they are those of its nearest edge."""
        if span == self.span:
            return self.values
        top, left, bottom, right = _clipped(span, self.span)
        values = self.values[:, top - self.span[0] : bottom - self.span[0] + 1]
        values = values[:, :, left - self.span[1] : right - self.span[1] + 1]
        if self.covers(span):
            return values
        padding = [(0, 0)]
        for least, most, start, held in zip(span[:2], span[2:], (top, left), values.shape[1:], strict=True):
            missing = most - least + 1 - held
            before = min(max(start - least, 0), missing)
            padding.append((before, missing - before))
        return np.pad(values, padding, mode="edge")


class Responses:
    """The responses of trees in some pictures of one size. A branch's maps are kept for as long as it lives.

    Given the pictures' `labels`, a fragment scores no more in its own source than in the median picture of that
    class, so that learning is not flattered by perfect matches.
    """

    def __init__(self, pictures: Sequence[Picture], matcher: Matcher, labels: Ints | None = None) -> None:
        self.pictures, self.matcher, self._labels = pictures, matcher, labels
        self._stride = matcher.stride
        self._rows = {picture.index: row for row, picture in enumerate(pictures) if picture.index >= 0}
        self._matched: WeakKeyDictionary[Fragment, dict[tuple[int, int], _Map]] = WeakKeyDictionary()
        self._own: WeakKeyDictionary[Node, _Map] = WeakKeyDictionary()
        self._passed: WeakKeyDictionary[Node, _Map] = WeakKeyDictionary()

    def best(self, tree: Node) -> Floats:
        """``(images,)``: the root's greatest response in its region of interest, before the sigmoid."""
        return self.scan(tree, STILL)[:, 0, 0]

    def scan(self, tree: Node, span: Span) -> Floats:
        """``(images, rows, columns)``: `best`, for every displacement of the window within `span`."""
        self._match(list(self._wanted(tree, span)))
        return self._pooled(tree, span)

    def place(self, tree: Node) -> dict[Path, Placement]:
        """The top-down pass. Of equally good places, the first in reading order wins."""
        self._match(list(self._wanted(tree, STILL, placing=True)))
        return dict(self._descend(tree, (), STILL, np.zeros((len(self.pictures), 2), np.int64)))

    def forget(self) -> None:
        """Free the maps of trees that live on."""
        for maps in (self._matched, self._own, self._passed):
            maps.clear()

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

    def _map(self, node: Node, span: Span) -> _Map:
        """The node's response at each of its own displacements, up to those that leave the image."""
        if not (node in self._own and self._own[node].covers(span)):
            if node.children:
                total = _weighted_sum([self._input(child, span) for child in node.children], node)
            else:
                total, *others = (self._matched[each][node.place].over(span) for each in node.fragments)
                for other in others:
                    total = np.maximum(total, other)
            self._own[node] = _Map(total, span)
        return _Map(self._own[node].over(span), span)

    def _input(self, node: Node, span: Span) -> Floats:
        """s of Eq. 5. The sigmoid of Eq. 6 is tanh(r / 2), and rises, so it can wait for the maximum."""
        if not (node in self._passed and self._passed[node].covers(span)):
            pooled = self._pooled(node, span)
            self._passed[node] = _Map(
                np.tanh(pooled / 2) if node.children else np.ascontiguousarray(pooled), span
            )
        return self._passed[node].over(span)

    def _wanted(
        self, node: Node, span: Span, placing: bool = False
    ) -> Iterator[tuple[Fragment, tuple[int, int], Span]]:
        inside = self._inside(node, span)
        for child in node.children:
            if placing or not (child in self._passed and self._passed[child].covers(inside)):
                yield from self._wanted(child, inside, placing)
        for fragment in () if node.children else node.fragments:
            known = self._matched.get(fragment, {}).get(node.place)
            if not (known and known.covers(inside)):
                yield fragment, node.place, inside

    def _match(self, wanted: Sequence[tuple[Fragment, tuple[int, int], Span]]) -> None:
        if not wanted:
            return
        stride = self._stride
        # A fragment moves by whole cells from where it was cut, so the nearest such position stands for each.
        slack = np.repeat([-(stride // 2), (stride - 1) // 2], 2)
        regions = np.array(
            [np.tile(place, 2) + np.multiply(span, stride) + slack for _, place, span in wanted]
        )
        every_maps = self.matcher.score_maps([fragment for fragment, _, _ in wanted], self.pictures, regions)
        for (fragment, place, span), maps in zip(wanted, every_maps, strict=True):
            top, left = ((np.array([maps.tops[0], maps.lefts[0]]) - place - slack[:2]) // stride).tolist()
            found = _Map(
                self._unflattered(fragment, maps.scores),
                (top, left, top + len(maps.tops) - 1, left + len(maps.lefts) - 1),
            )
            # A view would keep alive the maps of all the fragments that were matched with it.
            self._matched.setdefault(fragment, {})[place] = _Map(found.over(span).copy(), span)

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
        return _clipped(self._widened(node, span), room)


def _weighted_sum(inputs: Sequence[Floats], node: Node) -> Floats:
    """Eq. 5, without a temporary array for each child."""
    import cv2

    total = np.full((len(inputs[0]), inputs[0][0].size), node.bias, np.float32)
    for weight, values in zip(node.weights, inputs, strict=True):
        cv2.scaleAdd(values.reshape(total.shape), weight, total, total)
    return total.reshape(inputs[0].shape)


def _clipped(span: Span, to: Span) -> Span:
    top, left, bottom, right = (min(max(each, to[k % 2]), to[k % 2 + 2]) for k, each in enumerate(span))
    return top, left, bottom, right
