"""Growing a hierarchy, and optimising its weights and regions of interest (§2.1 and §2.2)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from patchbench.arrays import Bools, Floats, Ints
from patchbench_plugins.hierarchy.decomposing import Decomposition, Search
from patchbench_plugins.hierarchy.responses import Responses
from patchbench_plugins.hierarchy.tree import Node, Path
from patchbench_plugins.hierarchy.weights import Network

_SMALLER, _LARGER = (2 / 3, 1 / 3, 0), (1.5, 2)
"""The factors by which a side of a region of interest may change. The root's was learned up to its limit already."""
_FLATTERY = 0.8
"""The judges helped to pick the root out of thousands, so its first level need only reach this share of its bits."""


def graded_bits(responses: Floats, labels: Ints) -> float:
    """What a response tells of the class through a rising logistic curve, with the classes weighed equally.

    It is a lower bound on their mutual information. Unlike the bits of a threshold, it moves smoothly, so that on a
    hundred images two trees are not ranked by the one image nearest the threshold.
    """
    shares = 0.5 / np.bincount(labels)[labels]
    x = np.stack([(responses - responses.mean()) / max(float(responses.std()), 1e-9), np.ones(len(labels))])
    ridge, line = 1e-3, np.zeros(2)
    for _ in range(7):  # Newton's method.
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

        Noise alone passes the stop on small samples. So a decomposition is first made without the images marked in
        `judges`, which decide whether it is kept. One that is kept is then chosen again from all the images. If there
        are no judges, the same images choose and decide.
        """
        choosing, everyone = ~judges, np.ones_like(judges)
        judges = judges if judges.any() else everyone
        pictures, matcher, bits = self.responses.pictures, self.responses.matcher, None
        for level in range(depth):
            placed = self.responses.place(tree)
            for path in tree.level(level):
                parts = Decomposition(
                    tree.at(path), placed[path], pictures, self.labels, choosing, matcher, search, rng
                )
                if not (node := parts.chosen(choosing, rng)).children:
                    continue
                if bits is None:
                    bits = self.bits(tree := self.alternate(tree, choosing, rounds=1), judges)
                    bits *= 1 if path else _FLATTERY
                trial = self.alternate(tree.grafted(path, node), choosing, rounds=2)
                if self.bits(trial, judges) > bits and (node := parts.chosen(everyone, rng)).children:
                    tree, bits = self.alternate(tree.grafted(path, node), choosing, rounds=2), None
        return tree

    def fit_regions(self, tree: Node, shared: bool = False) -> Node:
        """The most informative regions of interest, from the top down. If `shared`, one size for each level.

        Information rises to one peak as a region grows (Fig. 6), so each side is climbed from where it stands.
        """
        for level in range(tree.depth + 1):
            paths = tree.level(level)
            for together in [paths] if shared else [[path] for path in paths]:
                reach = (
                    np.mean([tree.at(path).reach for path in together], axis=0).round().astype(int).tolist()
                )
                tree = with_reach(tree, together, tuple(reach))
                for axis in (0, 1):
                    tree = self._climbed(tree, together, axis)
        return tree

    def _climbed(self, tree: Node, paths: Sequence[Path], axis: int) -> Node:
        start, best, bits = tree.at(paths[0]).reach, tree, self.bits(tree)
        for factors in (_SMALLER, _LARGER) if paths[0] else (_SMALLER,):
            for length in dict.fromkeys(round(factor * start[axis]) for factor in factors):
                if length == start[axis]:
                    continue
                trial = with_reach(tree, paths, (start[0], length) if axis else (length, start[1]))
                if (gained := self.bits(trial)) <= bits:
                    break
                best, bits = trial, gained
            if best is not tree:
                break
        return best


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
