"""The weights step of §2.2: back-propagation through a tree whose positions are fixed."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench_plugins.hierarchy.tree import Node, Path

_ITERATIONS = 40


class Network:
    """Eq. 5 and 6 over the scores of a tree's atomic nodes, as a function of one vector of parameters.

    The vector holds each node's weight in its parent, then each node's bias. Scores are standardised within, so that
    the `penalty` on squared weights means the same under every similarity. The loss is the cross-entropy of the
    root's r, with the two classes weighed equally.
    """

    def __init__(self, tree: Node, scores: Mapping[Path, Floats], labels: Ints, penalty: float) -> None:
        self.tree, self.labels, self.penalty = tree, labels, penalty
        self.paths, self.nodes = zip(*tree.walk(), strict=True)
        self.parents = np.array([self.paths.index(path[:-1]) for path in self.paths])
        inner = np.array([bool(node.children) for node in self.nodes])
        depths = np.array([len(path) for path in self.paths])
        self.levels = [np.flatnonzero(inner & (depths == depth)) for depth in range(tree.depth)]
        raw = np.array([scores[path] for path in self.paths], dtype=float)
        self.means = np.where(inner, 0, raw.mean(axis=1))
        self.spreads = np.where(inner, 1, np.maximum(raw.std(axis=1), 1e-6))
        self.inputs = (raw - self.means[:, None]) / self.spreads[:, None]
        self.shares = 0.5 / np.bincount(labels)[labels]

    def parameters(self) -> Floats:
        """Those of the tree as it is."""
        weights = np.array([0, *(self.tree.at(path[:-1]).weights[path[-1]] for path in self.paths[1:])])
        biases = [node.bias for node in self.nodes] + self._summed(weights * self.means)
        return np.concatenate([weights * self.spreads, biases])

    def with_parameters(self, parameters: Floats) -> Node:
        scaled, biases = np.split(parameters, 2)
        weights = scaled / self.spreads
        biases = biases - self._summed(weights * self.means)

        def rebuilt(index: int) -> Node:
            below = np.flatnonzero(self.parents[1:] == index) + 1
            node: Node = self.nodes[index]
            if not len(below):
                return node
            children = tuple(map(rebuilt, below.tolist()))
            return replace(
                node, children=children, weights=tuple(weights[below].tolist()), bias=float(biases[index])
            )

        return rebuilt(0)

    def loss(self, parameters: Floats) -> tuple[float, Floats]:
        """The loss, and its gradient."""
        count = len(self.nodes)
        weights, biases = parameters[:count], parameters[count:]
        links = np.zeros((count, count))
        links[self.parents[1:], np.arange(1, count)] = weights[1:]
        s = self.inputs.copy()
        for level in self.levels[::-1]:
            r = links[level] @ s + biases[level, None]
            s[level] = np.tanh(r / 2)
        loss = (
            self.shares @ (np.logaddexp(0, r[0]) - self.labels * r[0]) + self.penalty * weights @ weights / 2
        )
        by_r = np.zeros_like(s)
        by_r[0] = self.shares * ((s[0] + 1) / 2 - self.labels)
        for level in self.levels[1:]:
            by_r[level] = by_r[self.parents[level]] * weights[level, None] * (1 - s[level] ** 2) / 2
        by_weight = np.einsum("ij,ij->i", by_r[self.parents], s)
        by_weight[0] = 0
        return float(loss), np.concatenate([by_weight + self.penalty * weights, by_r.sum(axis=1)])

    def fitted(self) -> Node:
        from scipy.optimize import minimize

        bounds = [(0, None)] * len(self.nodes) + [(None, None)] * len(self.nodes)
        options = {"maxiter": _ITERATIONS, "ftol": 1e-5}
        found = minimize(
            self.loss, self.parameters(), jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
        return self.with_parameters(found.x)

    def _summed(self, values: Floats) -> Floats:
        """For each node, the sum over its children."""
        return np.bincount(self.parents[1:], values[1:], minlength=len(self.nodes))
