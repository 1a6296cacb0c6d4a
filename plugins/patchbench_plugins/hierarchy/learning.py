"""Growing a hierarchy, and optimising its weights and regions of interest (§2.1 and §2.2)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from patchbench.arrays import Bools, Floats, Ints
from patchbench_plugins.hierarchy.decomposing import Search, decompose
from patchbench_plugins.hierarchy.responses import Placement, Responses
from patchbench_plugins.hierarchy.tree import Node, Path
from patchbench_plugins.hierarchy.weights import Network

SHARES = (1, 2 / 3, 1 / 3, 0)
"""The sizes to which a region of interest may shrink."""


def graded_bits(responses: Floats, labels: Ints) -> float:
    """What a response tells of the class through a rising logistic curve, with the classes weighed equally.

    It is a lower bound on their mutual information. Unlike the bits of a threshold, it moves smoothly, so that on a
    hundred images two trees are not ranked by the one image nearest the threshold.
    """
    shares = 0.5 / np.bincount(labels)[labels]
    x = np.stack([(responses - responses.mean()) / max(float(responses.std()), 1e-9), np.ones(len(labels))])
    ridge, line = 1e-3, np.zeros(2)
    for _ in range(8):  # Newton's method.
        p = (1 + np.tanh(line @ x / 2)) / 2
        curvature = (x * shares * p * (1 - p)) @ x.T + ridge * np.eye(2)
        line -= np.linalg.solve(curvature, x @ (shares * (p - labels)) + ridge * line)
    r = line @ x
    return float(1 - shares @ (np.logaddexp(0, r) - labels * r) / np.log(2)) if line[0] > 0 else 0.0


def held_out(labels: Ints, groups: Ints, share: float, rng: np.random.Generator) -> Bools:
    """About `share` of each class, in whole groups. Nothing, if a class would be missing on either side."""
    held = np.zeros(len(labels), bool)
    for side in (labels == 1, labels == 0):
        for group in rng.permutation(np.unique(groups[side])):
            if (held | (groups == group))[side].mean() <= share:
                held |= groups == group
    return held if all(len(np.unique(labels[part])) == 2 for part in (held, ~held)) else held & False


@dataclass(frozen=True, eq=False)
class Learner:
    """Trains trees on the pictures of `responses`."""

    responses: Responses
    labels: Ints
    penalty: float
    rounds: int

    def alternate(self, tree: Node, rows: Bools | slice = slice(None), rounds: int | None = None) -> Node:
        """Positions, then weights, until no node moves. They seldom all settle, so the rounds are capped."""
        before = None
        for _ in range((rounds or self.rounds) if tree.children else 0):
            placed = self.responses.place(tree)
            positions = np.array([each.positions[rows] for each in placed.values()])
            if before is not None and np.array_equal(before, positions):
                break
            scores = {path: each.responses[rows] for path, each in placed.items()}
            tree, before = Network(tree, scores, self.labels[rows], self.penalty).fitted(), positions
        return tree

    def bits(self, tree: Node, rows: Bools | slice = slice(None)) -> float:
        return graded_bits(self.responses.best(tree)[rows], self.labels[rows])

    def grow(self, tree: Node, depth: int, search: Search, judges: Bools, rng: np.random.Generator) -> Node:
        """Decompose each node in turn, level by level, wherever the whole tree then tells more of the class.

        Noise alone passes the stop on small samples. So the images marked in `judges` choose no sub-fragment and no
        weight, and decide what is kept. If there are none, the same images do both.
        """
        choosing, judges = ~judges, judges if judges.any() else ~judges
        pictures = [self.responses.pictures[row] for row in np.flatnonzero(choosing)]
        bits = self.bits(tree, judges)
        for level in range(depth):
            placed = self.responses.place(tree)
            for path in tree.level(level):
                found = Placement(placed[path].positions[choosing], placed[path].responses[choosing])
                matcher, labels = self.responses.matcher, self.labels[choosing]
                node = decompose(tree.at(path), found, pictures, labels, matcher, search, rng)
                if len(node.children) < 2:
                    continue
                trial = self.alternate(tree.grafted(path, node), choosing, rounds=2)
                if (gained := self.bits(trial, judges)) > bits:
                    tree, bits = trial, gained
        return tree

    def fit_regions(self, tree: Node, shared: bool = False) -> Node:
        """The most informative regions of interest, from the top down. If `shared`, one size for each level."""
        for level in range(tree.depth + 1):
            paths = tree.level(level)
            for together in [paths] if shared else [[path] for path in paths]:
                reach = np.max([tree.at(path).reach for path in together], axis=0)
                for axis in (0, 1):
                    trials = []
                    for length in dict.fromkeys(round(share * reach[axis]) for share in SHARES):
                        reach[axis] = length
                        trials.append(with_reach(tree, together, (int(reach[0]), int(reach[1]))))
                    tree = max(trials, key=self.bits)
                    reach = np.array(tree.at(together[0]).reach)
        return tree


def with_reach(tree: Node, paths: Sequence[Path], reach: tuple[int, int]) -> Node:
    for path in paths:
        if tree.at(path).reach != reach:
            tree = tree.grafted(path, replace(tree.at(path), reach=reach))
    return tree


def pruned(tree: Node) -> Node:
    """Without the branches whose weight is 0, which would be matched for nothing."""
    kept = [
        (weight, pruned(child)) for weight, child in zip(tree.weights, tree.children, strict=True) if weight
    ]
    if not kept:
        return tree
    weights, children = zip(*kept, strict=True)
    return replace(tree, children=children, weights=weights)
