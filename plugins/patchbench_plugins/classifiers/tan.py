"""Tree-augmented naive Bayes (Friedman, Geiger and Goldszmidt), over binary features."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import PositiveFloat

import patchbench
from patchbench.arrays import Floats, Ints


@patchbench.classifier(reads="bits")
@dataclass
class Tan:
    """Naive Bayes in which each feature also depends on one other, along a Chow-Liu tree.

    `prior_count` is added to every cell of each table. The classes are weighed equally.
    """

    prior_count: PositiveFloat = 0.5

    def fit(self, bits: Floats, labels: Ints) -> Self:
        self.classes_ = np.unique(labels)
        sides, every = [bits[labels == each] for each in self.classes_], np.arange(bits.shape[1])
        together, sizes = np.array([each.T @ each for each in sides]), np.array([len(each) for each in sides])
        self.parents_ = spanning_tree(
            len(every), lambda node: conditional_information(pair_counts(together, sizes, [node], every))
        )
        # The root is its own parent, so only equal values occur with it, and its table is filled in below.
        tables = pair_counts(together, sizes, self.parents_, every)
        tables[..., 0] = tables[..., 0].sum(axis=1, keepdims=True)
        tables += self.prior_count
        self.log_tables_ = np.log(tables / tables.sum(axis=2, keepdims=True))
        return self

    def decision_function(self, bits: Floats) -> Floats:
        """The log-likelihood ratio of two classes, or the log-likelihood of each of more."""
        # A table over two bits is a + b·parent + c·own + d·parent·own, so no sample needs a look-up.
        (a, own), (parent, both) = np.moveaxis(self.log_tables_, 0, -1)
        parents = bits[:, self.parents_]
        logs = (
            a.sum(axis=0)
            + parents @ (parent - a)
            + bits @ (own - a)
            + (parents * bits) @ (both - parent - own + a)
        )
        return np.asarray(logs[:, 1] - logs[:, 0] if len(self.classes_) == 2 else logs)


def pair_counts(together: Floats, sizes: Ints, i: Ints | list[int], j: Ints) -> Floats:
    """``[class, u, v, k]``: how many samples have feature ``i[k]`` equal to u and feature ``j[k]`` equal to v.

    `together` is ``(classes, features, features)``: how many of each class's `sizes` samples have both.
    """
    both = together[:, i, j]
    first, second = together[:, i, i] - both, together[:, j, j] - both
    return np.moveaxis(
        np.array([[sizes[:, None] - both - first - second, second], [first, both]], float), 2, 0
    )


def conditional_information(counts: Floats) -> Floats:
    """I(i; j | class) in bits, from `pair_counts`, with the classes weighed equally."""
    joint = counts / counts.sum(axis=(1, 2), keepdims=True)
    independent = joint.sum(axis=1, keepdims=True) * joint.sum(axis=2, keepdims=True)
    ratio = np.divide(joint, independent, out=np.ones_like(joint), where=joint > 0)
    return np.asarray((joint * np.log2(ratio)).sum(axis=(1, 2)).mean(axis=0))


def spanning_tree(count: int, weights: Callable[[int], Floats]) -> Ints:
    """Each node's parent in the heaviest spanning tree, grown from node 0 by Prim's algorithm.

    `weights` gives those of one node's edges, so that all are never held at once.
    """
    parents, links, outside = np.zeros(count, np.intp), weights(0), np.arange(count) > 0
    while outside.any():
        node = int(np.where(outside, links, -np.inf).argmax())
        outside[node], own = False, weights(node)
        closer = outside & (own > links)
        parents[closer], links[closer] = node, own[closer]
    return parents
