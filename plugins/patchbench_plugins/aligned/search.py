"""Matching patches so that they agree: one scale and one shift for the pair, then a little slack for each patch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from patchbench.arrays import Floats, Ints

UNIT = 127
"""The length of a descriptor that is certain of itself. Descriptors are int8."""
_VOTERS, _VOTING_DIMENSIONS = 24, 32
"""The pose is found by at most this many of the patches, from the leading part of their descriptors."""
_STRAIN = 0.005
"""What a patch's score loses by a move, for each squared step."""
_LANES = 8


@dataclass(frozen=True, eq=False)
class Sought:
    """Some patches of one query."""

    descriptors: Ints
    """``(views, patches, d)``."""
    which: Ints


@dataclass(frozen=True, eq=False)
class Found:
    """Every array begins ``(queries, gallery)``."""

    scores: Floats
    """Of each patch, from 0 to 1."""
    places: Ints
    """Of each patch, on the gallery's grid."""
    poses: Ints
    """The number of the view, then the shift down and right."""


@dataclass(frozen=True, eq=False)
class Search:
    """`reach` bounds the shift and `slack` each patch's own move, both in steps of the gallery's grid."""

    anchors: Ints
    reach: int
    slack: int

    def __call__(self, queries: Sequence[Sought], gallery: Sequence[Ints]) -> Found:
        """Each gallery image is ``(rows, columns, d)``, and every query has as many patches."""
        from patchbench_plugins.aligned._kernels import settle, vote

        shape = len(queries), len(gallery), len(queries[0].which)
        scores, places = np.empty(shape, np.float32), np.empty((*shape, 2), np.int16)
        poses, moves = np.empty((*shape[:2], 3), np.int64), self._moves()
        voters = [self._voters(query) for query in queries]
        for first in range(0, len(gallery), _LANES):
            some = slice(first, first + _LANES)
            maps = np.array(gallery[some], np.float32)
            leading = np.ascontiguousarray(maps[..., :_VOTING_DIMENSIONS].transpose(3, 1, 2, 0))
            for q, query in enumerate(queries):
                vote(*voters[q], leading, self.reach, poses[q, some])
                patches, anchors = query.descriptors.astype(np.float32), self.anchors.take(query.which, 1)
                settle(patches, anchors, maps, poses[q, some], moves, scores[q, some], places[q, some])
        return Found(scores / UNIT**2, places, poses)

    def _voters(self, query: Sought) -> tuple[Floats, Ints]:
        """Spread evenly over the image, in whatever order a selector gave them."""
        order = np.argsort(query.which)
        count = min(len(order), _VOTERS)
        order = order[((np.arange(count) + 0.5) * len(order) / count).astype(int)]
        descriptors = np.ascontiguousarray(query.descriptors[:, order, :_VOTING_DIMENSIONS], np.float32)
        return descriptors, self.anchors.take(query.which[order], 1)

    def _moves(self) -> Ints:
        steps = np.mgrid[-self.slack : self.slack + 1, -self.slack : self.slack + 1].reshape(2, -1).T
        squares = (steps**2).sum(axis=1)
        costs = np.rint(_STRAIN * UNIT**2 * squares).astype(np.int64)
        return np.asarray(np.column_stack([steps, costs])[squares <= self.slack**2])
