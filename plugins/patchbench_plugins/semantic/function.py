"""Equivalence by context as one function, over plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import patchbench
from patchbench import UsageError
from patchbench.arrays import Floats, Ints, Pixels
from patchbench.matching import Matcher
from patchbench_plugins.semantic.context import near
from patchbench_plugins.semantic.equivalence import Members, Retrieval

_SIDE = 20
"""Images are shrunk until the root is about this large, which bounds the work and suits the similarities."""
_SOURCES = 16


@dataclass(frozen=True, eq=False)
class EquivalentParts:
    boxes: Ints
    """``(images, 4)``: the part in each image, as top, left, height and width."""
    strengths: Floats
    """How well its context supports each box: a log-likelihood, up to a constant."""
    order: Ints
    """The source, then the other images from the best supported down."""


def equivalent_parts(
    images: Sequence[Pixels],
    box: Sequence[int],
    source: int = 0,
    similarity: Any = "dncc",
    radius: int | None = None,
) -> EquivalentParts:
    """Find in every image the part that ``(top, left, height, width)`` marks in ``images[source]``.

    The images show objects of one class at about one scale and orientation, and may differ in size. `radius` bounds
    how many pixels the part may lie from `box`. With fewer than six images nothing is learned, and the box's
    surroundings in its own image are its context.
    """
    # The engine's own checks name a bad image, box or radius.
    patchbench.best_matches(images, [[source, *box]], [], radius=radius)
    size = np.array(box[2:], dtype=int)
    shapes = np.array([np.shape(image)[:2] for image in images])
    if size.min() < 4 or (shapes < 2 * size).all(axis=1)[source] or (shapes < 1.5 * size).any():
        raise UsageError(
            f"A box of {size[0]}×{size[1]} px must be at least 4 px a side and leave room for context, but the "
            f"images are as small as {shapes[:, 0].min()}×{shapes[:, 1].min()}."
        )
    scale = min(_SIDE / np.sqrt(size.prod()), 1.0)
    small = [_shrunk(np.asarray(image), scale) for image in images]
    matcher = Matcher(patchbench.load_plugin("similarity", similarity)).fitted(small)
    reach = None if radius is None else int(np.ceil(radius * scale))
    members = Members([matcher.encode(image) for image in small], matcher, reach)
    corner, shrunk_size = np.array(box[:2]) * scale, np.maximum((size * scale).round().astype(int), 2)
    places = np.tile(corner, (len(images), 1))
    root = members.boxes_at(places, shrunk_size)[source]

    def around(sources: Ints, places: Floats) -> Ints:
        grid = members.grid(sources, shrunk_size)
        return grid[near(grid, places, shrunk_size)]

    # Only what lies near the part is matched, so the part is first placed from its own image alone.
    seen = members.sight(around(root[:1], places))
    found = Retrieval(passes=0).learn(root, seen, members)
    if len(others := found.ranked()[1:_SOURCES]):
        found = Retrieval().learn(root, seen + members.sight(around(others, found.places)), members)
    corners = ((found.places - root[1:3]) / scale).round().astype(int) + np.array(box[:2], dtype=int)
    boxes = np.hstack([np.clip(corners, 0, shapes - size), np.broadcast_to(size, corners.shape)])
    return EquivalentParts(boxes, found.strengths, found.ranked())


def _shrunk(image: Pixels, scale: float) -> Pixels:
    import cv2

    if scale == 1:
        return image
    image = image if image.dtype in (np.uint8, np.uint16) else image.astype(np.float32)
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
