"""From one root fragment to its equivalent in every image of a class (§3.1 of the chapter).

The chapter retrieves context once, from the root's own matches. Here the equivalents found in one pass stand for the
root in the next, so that context comes from many objects and no longer depends on how the root happens to look.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeInt

from patchbench.arrays import Floats, Ints
from patchbench.matching import Matcher, Picture
from patchbench_plugins.grid import grid_boxes
from patchbench_plugins.semantic.context import (
    Company,
    Sightings,
    context_of,
    near,
    retrieve,
    surroundings,
    tolerance_of,
)
from patchbench_plugins.semantic.placing import Context

_MOVES = np.array(
    [(0, 0, 0, 0), (1, 0, 0, 0), (-1, 0, 0, 0), (0, 1, 0, 0), (0, -1, 0, 0), (-1, -1, 2, 2), (1, 1, -2, -2)]
)
"""Local refinement: stay, move each way, grow or shrink."""


@dataclass(frozen=True, eq=False)
class Members:
    """The images of one class, and how fragments are sought in them."""

    pictures: Sequence[Picture]
    matcher: Matcher
    radius: int | None

    def sight(self, boxes: Ints) -> Sightings:
        return Sightings.of(
            boxes, self.matcher.best_matches(self.pictures, boxes, self.pictures, self.radius)
        )

    def grid(self, sources: Sequence[int] | Ints, size: Ints) -> Ints:
        """Candidates of about 0.67, 1 and 1.5 times `size` on each axis, half a root apart."""
        step = 2 ** int(np.log2(max(size.min() / 2, 1)))
        heights, widths = (
            np.unique(np.maximum((side / step * np.array([2 / 3, 1, 1.5])).round(), 1)) for side in size
        )
        shapes = [(int(height) * step, int(width) * step) for height in heights for width in widths]
        grids = (
            np.insert(grid_boxes(self.pictures[source].shape, *shape, step), 0, source, axis=1)
            for source in sources
            for shape in shapes
            if (np.array(shape) <= self.pictures[source].shape).all()
        )
        return np.concatenate(list(grids))

    def boxes_at(self, places: Floats, size: Ints) -> Ints:
        """``(images, 5)``: the box at each image's place, moved inside the image if need be."""
        room = np.array([picture.shape for picture in self.pictures]) - size
        corners = np.clip(places.round().astype(int), 0, room)
        return np.column_stack([np.arange(len(places)), corners, np.broadcast_to(size, corners.shape)])


@dataclass(frozen=True, eq=False)
class Equivalence:
    """A root, its context, and its equivalence set in the images that they were learned from."""

    root: Ints
    """``(source, top, left, height, width)``."""
    context: Context
    places: Floats
    """``(images, 2)``."""
    strengths: Floats
    """The log-likelihood of each place, up to a constant: Eq. 15, with the context that was not found."""

    def ranked(self) -> Ints:
        """The root's image, then the others from the best supported down."""
        order = np.argsort(-self.strengths, kind="stable")
        return np.append(self.root[0], order[order != self.root[0]])


@dataclass
class Retrieval:
    """The settings of equivalence by context."""

    context: Annotated[int, Field(ge=1, le=500)] = 80
    """The most context fragments for a part."""
    passes: Annotated[int, Field(ge=0, le=20)] = 2
    """How often context is retrieved. With none, the root's surroundings in its own image are its context."""
    refined: NonNegativeInt = 4
    """How many of the best context fragments have their position and size refined."""
    looks: bool = True
    """Whether fragments that show the part itself may vote beside its context."""

    def learn(self, root: Ints, seen: Sightings, members: Members) -> Equivalence:
        """`seen` holds the candidates, some of them from the root's source."""
        size = root[3:]
        context, chosen = surroundings(seen, root)
        places, strengths = context.place(chosen.scores, chosen.positions)
        # Where the root's own match agrees with its surroundings, it is the more exact.
        matched = members.sight(root[None]).positions[0]
        places = np.where(
            np.abs(matched - places).max(axis=1, keepdims=True) <= 1.5 * context.tolerance, matched, places
        )
        places[root[0]] = root[1:3]
        for remaining in reversed(range(self.passes)):
            chosen = retrieve(
                seen.take(near(seen.boxes, places, size, self.looks)), places, size, self.context
            )
            if not len(chosen.boxes):  # Too few images to learn from.
                break
            if not remaining and self.refined:
                chosen = self._refine(chosen, places, size, members)
            context = context_of(chosen, places, size)
            places, strengths = context.place(chosen.scores, chosen.positions)
            places[root[0]] = root[1:3]
        return Equivalence(root, context, places, strengths)

    def _refine(self, chosen: Sightings, places: Floats, size: Ints, members: Members) -> Sightings:
        """Give each of the first fragments the nearby position and size with the greatest weight (Eq. 9)."""
        first = chosen.boxes[: self.refined, None]
        boxes = first + np.insert(_MOVES, 0, 0, axis=1) * max(int(size.min()) // 4, 1)
        boxes[..., 3:] = boxes[..., 3:].clip(min=1)
        limit = np.min([picture.shape for picture in members.pictures], axis=0)
        inside = ((boxes[..., 1:3] >= 0) & (boxes[..., 1:3] + boxes[..., 3:] <= limit)).all(axis=2)
        allowed = inside & near(boxes.reshape(-1, 5), places, size, self.looks).reshape(inside.shape)
        tried = members.sight(np.where(allowed[..., None], boxes, first).reshape(-1, 5))
        weights = Company.of(tried, places, tolerance_of(size)).weights.reshape(allowed.shape)
        best = tried.take(weights.argmax(axis=1) + np.arange(len(first)) * len(_MOVES))
        return best + chosen.take(np.arange(len(first), len(chosen.boxes)))
