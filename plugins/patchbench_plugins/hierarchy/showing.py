"""The counterparts of Figs. 2, 4, 5 and 6 of the chapter."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np

from patchbench.arrays import Floats, Pixels
from patchbench.exhibits import Exhibit, Heatmap, Mark, Panel, Panels, Table
from patchbench_plugins.grid import blocks
from patchbench_plugins.hierarchy.learning import Learner, with_reach
from patchbench_plugins.hierarchy.tree import Node

_SHOWN, _DRAWN, _ATOMS, _ROW = 5, 3, 48, 12
_ZOOM, _GAP, _DROP = 3, 8, 36
_REGION_SIZES = (0, 0.125, 0.25, 0.375, 0.5, 0.75, 1)


def show_trees(trees: Sequence[Node], bits: Floats, learner: Learner) -> list[Exhibit]:
    rows = tuple(
        (
            number,
            "{}×{}".format(*tree.size),
            tree.depth,
            len(tree.children),
            len(tree.atoms()),
            round(float(own), 3),
        )
        for number, (tree, own) in enumerate(zip(trees, bits, strict=True), 1)
    )
    columns = "Fragment", "Size", "Levels", "Sub-fragments", "Atomic fragments", "Bits"
    table = Table("Hierarchies", "What each tells of the class on the training images.", columns, rows)
    grown = {number: tree for number, tree in enumerate(trees, 1) if tree.children}
    if not grown:
        return [table]
    sources = {picture.index: picture.pixels for picture in learner.responses.pictures}
    deepest = sorted(grown, key=lambda number: -grown[number].depth)[:_DRAWN]
    atoms = [_panel(atom) for tree in grown.values() for atom in tree.atoms()][:_ATOMS]
    return [
        Panels(
            "Fragments and their sub-fragments",
            "As Fig. 2 of the chapter. Each row has a fragment, with the places of its sub-fragments, and then those, "
            "with their weights. Each was cut from one of the fragment's positive examples.",
            tuple(_family(number, grown[number]) for number in list(grown)[:_SHOWN]),
        ),
        Panels(
            "Full hierarchies",
            "As Fig. 4. The deepest trees. Only the fragments at the ends of the branches are matched.",
            tuple((Panel(drawn(grown[number], sources), f"Fragment {number}"),) for number in deepest),
        ),
        Panels(
            "Atomic fragments",
            "As Fig. 5. The fragments that were not decomposed further.",
            tuple(tuple(atoms[row]) for row in blocks(len(atoms), _ROW)),
        ),
        _region_sizes(*next(iter(grown.items())), learner),
        table,
    ]


def drawn(tree: Node, sources: Mapping[int, Pixels]) -> Pixels:
    """A picture of a tree, in RGB: each fragment above its sub-fragments, with lines between."""
    import cv2

    top, left, height, width = tree.fragments[0].box
    crop = np.atleast_3d(sources[tree.fragments[0].source][top : top + height, left : left + width])
    own = crop.repeat(_ZOOM, axis=0).repeat(_ZOOM, axis=1)
    below = [drawn(child, sources) for child in tree.children]
    span = sum(each.shape[1] + _GAP for each in below) - _GAP
    size = len(own) + max((len(each) + _DROP for each in below), default=0), max(own.shape[1], span)
    canvas = np.full((*size, 3), 255, np.uint8)
    start = (size[1] - span) // 2
    for each in below:
        ends = (size[1] // 2, len(own)), (start + each.shape[1] // 2, len(own) + _DROP - 1)
        cv2.line(canvas, *ends, (90, 90, 90), 1, cv2.LINE_AA)
        canvas[len(own) + _DROP :, start:][: len(each), : each.shape[1]] = each
        start += each.shape[1] + _GAP
    canvas[: len(own), (size[1] - own.shape[1]) // 2 :][:, : own.shape[1]] = own
    return canvas


def _panel(node: Node, label: str = "") -> Panel:
    return Panel(node.fragments[0].source, label, crop=node.fragments[0].box)


def _family(number: int, tree: Node) -> tuple[Panel, ...]:
    marks = tuple(
        Mark("box", *child.place, *child.size, label=str(k)) for k, child in enumerate(tree.children, 1)
    )
    placed = Panel(tree.fragments[0].source, "", (Mark("region", *tree.place, *tree.size), *marks))
    children = enumerate(zip(tree.children, tree.weights, strict=True), 1)
    return (
        _panel(tree, f"Fragment {number}"),
        placed,
        *(_panel(each, f"{k}: {weight:.1f}") for k, (each, weight) in children),
    )


def _region_sizes(number: int, tree: Node, learner: Learner) -> Heatmap:
    child, bits = int(np.argmax(tree.weights)), []
    for down, across in product(_REGION_SIZES[::-1], repeat=2):  # The largest first: it is matched once.
        reach = round(down * tree.size[0] / 2), round(across * tree.size[1] / 2)
        bits.append(learner.bits(with_reach(tree, [(child,)], reach)))
    gains = np.reshape(bits[::-1], (len(_REGION_SIZES), -1)) - bits[-1]
    return Heatmap(
        "Information against the size of a region of interest",
        f"As Fig. 6. The bits that fragment {number} gains on the training images when its sub-fragment {child + 1} "
        "may move, by the size of that region. The fragment's own size is 1.",
        "Width of the region",
        "Height of the region",
        _REGION_SIZES,
        _REGION_SIZES,
        gains,
    )
