"""The models ``hierarchy`` and ``grid-hierarchy``: the fragments of ``holistic``, detected through their parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveFloat

import patchbench
from patchbench.arrays import Floats, Ints
from patchbench.contracts import Evidence, Training
from patchbench.exhibits import Exhibit
from patchbench.matching import Matcher, Picture
from patchbench_plugins.classification.counts import best_thresholds, log_likelihood_ratios
from patchbench_plugins.classification.holistic import Holistic
from patchbench_plugins.classification.scanning import window_counts
from patchbench_plugins.grid import blocks
from patchbench_plugins.hierarchy.decomposing import Search, divide
from patchbench_plugins.hierarchy.learning import Learner, held_out, pruned
from patchbench_plugins.hierarchy.responses import Responses
from patchbench_plugins.hierarchy.showing import show_trees
from patchbench_plugins.hierarchy.tree import Node

TASKS = ("fragment-classification", "fragment-information", "detection")
_BLOCK = 128


@dataclass
class Trees(Holistic):
    """A model that grows a tree from each chosen fragment. A subclass says how, in `grow`.

    The weights are fitted under `penalty`, in up to `rounds` alternations with the positions. A fragment's score is
    its root's r (Eq. 5): the sigmoid would move no threshold, and saturates.
    """

    penalty: PositiveFloat = 0.01
    rounds: Annotated[int, Field(ge=1, le=100)] = 3

    def grow(self, root: Node, learner: Learner, training: Training, rng: np.random.Generator) -> Node:
        """The finished tree of an atomic `root`."""
        raise NotImplementedError

    def refine(
        self, chosen: Ints, training: Training, matcher: Matcher, rng: np.random.Generator
    ) -> Evidence:
        super().refine(chosen, training, matcher, rng)
        responses, labels = Responses(training.pictures, matcher, training.labels), training.labels
        learner = Learner(responses, labels, self.penalty, self.rounds)
        self.trees, rows = [], []
        for root, own in zip(atomic_roots(self), rng.spawn(len(chosen)), strict=True):
            self.trees.append(self.grow(root, learner, training, own))
            rows.append(responses.best(self.trees[-1]))
            responses.forget()
        scores, sources = np.array(rows), training.candidates[chosen, 0]
        self.thresholds, self.bits = best_thresholds(scores, labels, sources)
        self.weights = log_likelihood_ratios(scores > self.thresholds[:, None], labels, sources)
        self._shown = show_trees(self.trees, self.bits, learner)
        return self._evidence(scores.T)

    def evidence(self, pictures: Sequence[Picture], matcher: Matcher) -> Evidence:
        return self._evidence(best_responses(self.trees, pictures, matcher))

    def scan(self, scene: Picture, window: tuple[int, int], step: int, matcher: Matcher) -> Evidence:
        """Here a sub-fragment may lie past the edge of its window, if the scene goes on."""
        (rows, columns), cells = window_counts(scene.shape, window, step), step // matcher.stride
        span = 0, 0, (rows - 1) * cells, (columns - 1) * cells
        best = [
            Responses([scene], matcher).scan(tree, span)[0, ::cells, ::cells].ravel() for tree in self.trees
        ]
        return self._evidence(np.array(best).T)

    def exhibits(self) -> list[Exhibit]:
        return self._shown


@patchbench.model(tasks=TASKS)
@dataclass
class Hierarchy(Search, Trees):
    """Each fragment is detected through informative sub-fragments, and they through theirs (§2.1).

    Trees have at most `depth` levels below the root. `rois` says whether each node's region of interest is learned,
    or one is fixed for each level, or none is changed from `tolerance` times the size of the parent.
    The share `judges` of the training images decides whether a node's sub-fragments are kept.
    """

    depth: Annotated[int, Field(ge=0, le=8)] = 4
    rois: Literal["learned", "fixed", "none"] = "learned"
    judges: Annotated[float, Field(ge=0, le=0.5)] = 1 / 3

    def grow(self, root: Node, learner: Learner, training: Training, rng: np.random.Generator) -> Node:
        judges = held_out(training.labels, training.groups, self.judges, rng)
        tree = learner.alternate(learner.grow(root, self.depth, self, judges, rng))
        if not tree.children or self.rois == "none":
            return tree
        return pruned(learner.alternate(learner.fit_regions(pruned(tree), shared=self.rois == "fixed")))


@patchbench.model(tasks=TASKS)
@dataclass
class GridHierarchy(Trees):
    """The control of §2.3: sub-fragments on a uniform grid, with regions of interest of one size.

    As in the chapter, the defaults are the averages of learned hierarchies: one level of `cells` sub-fragments, each
    `side` of its parent's height and width, and free within `tolerance` times that parent's size.
    """

    depth: Annotated[int, Field(ge=1, le=3)] = 1
    cells: Annotated[int, Field(ge=2, le=16)] = 9
    side: Annotated[float, Field(gt=0, le=1)] = 0.45
    tolerance: Annotated[float, Field(ge=0, le=2)] = 0.5

    def grow(self, root: Node, learner: Learner, training: Training, rng: np.random.Generator) -> Node:
        source = next(each for each in training.pictures if each.index == root.fragments[0].source)
        tree, matcher = root, learner.responses.matcher
        for level in range(self.depth):
            for path in tree.level(level):
                node = divide(tree.at(path), source, matcher, self.cells, self.side, self.tolerance, rng)
                tree = tree.grafted(path, node)
        return pruned(learner.alternate(tree))


def atomic_roots(model: Holistic) -> list[Node]:
    """The fragments of a refined `Holistic`, as trees of one node that respond as they do."""
    roots = []
    for fragment, region in zip(model.fragments, model.regions, strict=True):
        down, across = np.abs(region.reshape(2, 2) - fragment.box[:2]).max(axis=0).tolist()
        roots.append(Node((fragment,), fragment.box[:2], (down, across)))
    return roots


def best_responses(trees: Sequence[Node], pictures: Sequence[Picture], matcher: Matcher) -> Floats:
    """``(pictures, trees)``. Only atomic fragments are matched, in a block of pictures at a time."""
    parts = [pictures[part] for part in blocks(len(pictures), _BLOCK)]
    return np.vstack(
        [np.column_stack([Responses(each, matcher).best(tree) for tree in trees]) for each in parts]
    )
