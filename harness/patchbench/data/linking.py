"""Numbering samples by what they share, and joining those that a chain of links connects."""

from collections.abc import Iterable

import numpy as np

from patchbench.arrays import Ints


def codes(values: Iterable[object]) -> Ints:
    """Number the distinct values in order of appearance, so that their spelling has no effect. None is -1."""
    seen: dict[object, int] = {}
    return np.array([-1 if each is None else seen.setdefault(each, len(seen)) for each in values], np.intp)


def links(codes: Ints) -> Ints:
    """Pairs ``(N, 2)`` that join each sample to the first with its code. The code -1 joins nothing."""
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    pairs = np.stack([first[inverse], np.arange(len(codes))], axis=1)
    return np.compress((codes >= 0) & (pairs[:, 0] != pairs[:, 1]), pairs, axis=0)


def components(count: int, *pairs: Ints) -> Ints:
    """The connected component of each of `count` nodes, numbered in order of their first members.

    SciPy has the same, but takes longer to import than a small data set takes to open.
    """
    root, edges = np.arange(count), np.concatenate(pairs)
    while True:
        first, second = root[edges].T
        if np.array_equal(first, second):
            return np.asarray(np.unique(root, return_inverse=True)[1])
        np.minimum.at(root, np.maximum(first, second), np.minimum(first, second))
        while not np.array_equal(root[root], root):
            root = root[root]
