"""Roots drawn with their context and their equivalents (Fig. 7 and 8 of the chapter)."""

from collections.abc import Mapping, Sequence

import numpy as np

from patchbench.arrays import Ints
from patchbench.exhibits import Exhibit, Mark, Panel, Panels
from patchbench_plugins.semantic.context import OVERLAP, covered
from patchbench_plugins.semantic.equivalence import Equivalence, Members

_CONTEXT = 6
_EQUIVALENTS = 8


def show_equivalences(named: Mapping[str, Equivalence], members: Members) -> Exhibit:
    rows = []
    for name, found in named.items():
        root, size = found.root[1:], found.root[3:]
        marks = [Mark("region", *box) for box in _around(found).tolist()] + [Mark("box", *root.tolist())]
        boxes = members.boxes_at(found.places, size)[found.ranked()[: _EQUIVALENTS + 1]]
        images = [picture.index for picture in members.pictures]
        rows.append((Panel(images[found.root[0]], name, tuple(marks)), *crops(boxes, images)))
    caption = (
        "One part to a row. On the left is the root in its own image, with the places of its best context fragments "
        "around it. Then come the root and its equivalents in other training images, best supported first."
    )
    return Panels("Roots, context and equivalents", caption, tuple(rows))


def crops(boxes: Ints, images: Sequence[int]) -> tuple[Panel, ...]:
    """A panel for each ``(source, top, left, height, width)``. `images` has each source's index in the data set."""
    return tuple(Panel(images[source], crop=tuple(box)) for source, *box in boxes.tolist())


def _around(found: Equivalence) -> Ints:
    """Where the best context fragments would lie in the root's image, leaving out those that hide another."""
    shown = found.root[None, 1:]
    for box in np.hstack([found.root[1:3] - found.context.offsets, found.context.boxes[:, 3:]]):
        if len(shown) <= _CONTEXT and covered(box, shown).max() <= OVERLAP:
            shown = np.vstack([shown, box])
    return shown[1:].round()
