"""The model ``semantic-hierarchy``: a tree with an equivalence set at every node (Fig. 1 and Part 4).

The tree is that of ``hierarchy``. Its root's equivalents are found by context, and a sub-part's by the top-down pass
inside them: the context of a sub-part is the rest of its tree.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from pydantic import Field

import patchbench
from patchbench.arrays import Floats, Ints
from patchbench.contracts import Evidence, Training
from patchbench.exhibits import Exhibit, Mark, Panel, Panels
from patchbench.matching import Fragment, Matcher, Picture
from patchbench_plugins.hierarchy.learning import Learner, pruned
from patchbench_plugins.hierarchy.models import Hierarchy
from patchbench_plugins.hierarchy.responses import Placement, Responses
from patchbench_plugins.hierarchy.tree import Node, Path
from patchbench_plugins.semantic.equivalence import Equivalence
from patchbench_plugins.semantic.models import InContext, members_of

_LEAST_GAIN = 0.002
"""Bits that an equivalent must add to its tree. Each one is matched in every test image."""
_TREES, _IMAGES, _NODES = 3, 6, 5


@patchbench.model(tasks="fragment-classification")
@dataclass
class SemanticHierarchy(InContext, Hierarchy):
    """A hierarchy whose parts and sub-parts may each take several looks.

    A node is offered `tried` equivalents from the best supported `upper` share of images. An atomic one keeps those
    that make its whole tree more informative, up to `members` looks in all, and responds with the best.
    """

    members: Annotated[int, Field(ge=1, le=20)] = 4
    tried: Annotated[int, Field(ge=1, le=100)] = 6
    upper: Annotated[float, Field(gt=0, le=1)] = 0.3

    def refine(
        self, chosen: Ints, training: Training, matcher: Matcher, rng: np.random.Generator
    ) -> Evidence:
        members = members_of(training, matcher)
        self._waiting = self.equivalences(chosen, members)
        evidence = super().refine(chosen, training, matcher, rng)
        pictures = members.pictures[:_IMAGES]
        placed = zip(self.trees[:_TREES], self.interpret(pictures, matcher), strict=False)
        self.drawn = [_drawn(number, *each, pictures) for number, each in enumerate(placed, 1)]
        return evidence

    def grow(self, root: Node, learner: Learner, training: Training, rng: np.random.Generator) -> Node:
        found = self._waiting.pop(0)
        # The root's region was learned for one look, and has to hold the others too.
        reach = np.maximum(np.quantile(np.abs(found.places - root.place), 0.95, axis=0).round(), root.reach)
        tree = super().grow(replace(root, reach=(int(reach[0]), int(reach[1]))), learner, training, rng)
        members, own = members_of(training, learner.responses.matcher), training.labels == 1
        best = found.ranked()[: max(round(self.upper * own.sum()), self.tried)]
        placed, bits = learner.responses.place(tree), learner.bits(tree)
        positions = {path: each.positions[own] for path, each in placed.items()}
        for path, places in equivalent_places(tree, positions, found).items():
            node = tree.at(path)
            boxes = members.boxes_at(places, np.array(node.size))[
                _varied(best, placed[path].responses[own], self.tried)
            ]
            offered = [members.matcher.cut(members.pictures[source], box) for source, *box in boxes.tolist()]
            for fragment in (each for each in offered if each.source != node.fragments[0].source):
                if len(tree.at(path).fragments) == self.members:
                    break
                trial = _with_look(tree, path, fragment)
                if node.children:  # It responds through its children, so its looks change nothing.
                    tree = trial
                elif (gained := learner.bits(trial)) > bits + _LEAST_GAIN:
                    tree, bits = trial, gained
        return pruned(learner.alternate(tree))

    def interpret(self, pictures: Sequence[Picture], matcher: Matcher) -> list[dict[Path, Placement]]:
        """For each tree, where every part and sub-part lies in each picture: max-product, from the top down."""
        return [Responses(pictures, matcher).place(tree) for tree in self.trees]

    def exhibits(self) -> list[Exhibit]:
        return [*self.drawn, self.shown]


def equivalent_places(tree: Node, positions: Mapping[Path, Ints], found: Equivalence) -> dict[Path, Floats]:
    """Each node's place in each image of the class, given its `positions` by the top-down pass.

    Where the tree has put its root away from where the context says, the part looks unlike anything that the tree
    knows. Then the context decides, and each node keeps its usual offset.
    """
    agrees = np.abs(positions[()] - found.places).max(axis=1, keepdims=True) <= found.context.tolerance
    return {
        path: np.where(agrees, positions[path], found.places + np.subtract(node.place, tree.place))
        for path, node in tree.walk()
    }


def _varied(images: Ints, responses: Floats, count: int) -> Ints:
    """`count` of `images`, evenly from the one where a node responds least to the one where it responds most."""
    order = images[responses[images].argsort(kind="stable")]
    return np.asarray(order[np.unique(np.arange(count) * len(order) // count)])


def _with_look(tree: Node, path: Path, fragment: Fragment) -> Node:
    node = tree.at(path)
    return tree.grafted(path, replace(node, fragments=(*node.fragments, fragment)))


def _drawn(number: int, tree: Node, placed: Mapping[Path, Placement], pictures: Sequence[Picture]) -> Panels:
    def marks(row: int) -> Iterator[Mark]:
        for path, node in tree.walk():
            top, left = placed[path].positions[row].tolist()
            yield Mark("box" if path else "region", top, left, *node.size)

    rows = [tuple(Panel(picture.index, marks=tuple(marks(row))) for row, picture in enumerate(pictures))]
    for path, node in sorted(tree.walk(), key=lambda each: len(each[0]))[:_NODES]:
        name = ".".join(str(step) for step in (number, *(index + 1 for index in path)))
        rows.append(tuple(Panel(each.source, name, crop=each.box) for each in node.fragments))
    caption = (
        "Above, the top-down pass has placed the part and all its sub-parts in some training images. Each row below "
        "is the equivalence set of one node, from the root down."
    )
    return Panels(f"Semantic hierarchy {number}", caption, tuple(rows))
