"""Finding copies of one picture: recompressed, resized, brightened, mirrored or slightly cropped.

Two thumbnails are near-duplicates when their detail (each less its own blur) correlates almost perfectly.
Plain correlation would not do: any two faces lit from one side pass it.

Write a thumbnail as s + a, its parts that are symmetric and antisymmetric from left to right. Mirroring
negates a, so the better of the direct and the mirrored correlation is s·s' + |a·a'|, at the cost of one.
A large set is cut into small leaves by random projections of s, several times over, and only the members
of a leaf are compared, so the time grows with the number of images and not with its square.
"""

from collections.abc import Iterator

import numpy as np

from patchbench.arrays import Bools, Floats, Ints, Pixels

ALIKE = 0.93
"""The least correlation of near-duplicates."""
EXHAUSTIVE, LEAF, TREES = 3000, 256, 10


def near_duplicates(thumbnails: Pixels, most: int) -> tuple[Ints, Bools]:
    """Pairs ``(N, 2)`` of indices into `thumbnails` ``(images, side, side)``, and who is in a crowd.

    A crowd is more than `most` images that are all alike, or linked by a chain of likeness. They are one
    scene from a fixed camera, not copies, and their pairs are left out.
    """
    symmetric, antisymmetric = _detail(thumbnails)
    crowded = np.zeros(len(thumbnails), bool)
    found = [np.empty(0, np.intp)]
    for leaf in _leaves(symmetric):
        s, a = symmetric[leaf], antisymmetric[leaf]
        likeness = a @ a.T
        np.abs(likeness, out=likeness)
        likeness += s @ s.T
        alike = likeness >= ALIKE
        counts = np.count_nonzero(alike, axis=1)
        crowded[leaf[counts > most]] = True
        rows = np.flatnonzero((counts > 1) & (counts <= most))
        first, second = np.nonzero(alike[rows])
        found.append(leaf[rows[first]] * len(thumbnails) + leaf[second])
    pairs = np.stack(np.divmod(np.unique(np.concatenate(found)), max(len(thumbnails), 1)), axis=1)
    cluster = components(len(thumbnails), pairs)
    crowded = ((np.bincount(cluster) > most) | (np.bincount(cluster, crowded) > 0))[cluster]
    return pairs[(pairs[:, 0] < pairs[:, 1]) & ~crowded[pairs[:, 0]]], crowded


def components(count: int, pairs: Ints) -> Ints:
    """The connected component of each of `count` nodes, numbered in order of their first members."""
    root = np.arange(count)
    while True:
        first, second = root[pairs].T
        if np.array_equal(first, second):
            return np.unique(root, return_inverse=True)[1]
        np.minimum.at(root, np.maximum(first, second), np.minimum(first, second))
        while not np.array_equal(root[root], root):
            root = root[root]


def links(codes: Ints) -> Ints:
    """Pairs ``(N, 2)`` that join each sample to the first with its code. The code -1 joins nothing."""
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    pairs = np.stack([first[inverse], np.arange(len(codes))], axis=1)
    return pairs[(codes >= 0) & (pairs[:, 0] != pairs[:, 1])]


def _detail(thumbnails: Pixels) -> tuple[Floats, Floats]:
    count, side, _ = thumbnails.shape
    distance = np.subtract.outer(np.arange(side), np.arange(side))
    blur = np.exp(-0.5 * (distance / 2.0) ** 2).astype(np.float32)
    blur /= blur.sum(axis=1, keepdims=True)
    parts = np.empty((2, count, side * side // 2), np.float32)
    for start in range(0, count, 1024):
        images = thumbnails[start : start + 1024].astype(np.float32)
        detail = images - blur @ images @ blur.T
        # The floor keeps a flat thumbnail's rounding noise from matching anything.
        detail /= np.sqrt(2 * np.square(detail).sum(axis=(1, 2), keepdims=True) + 1)
        left, right = detail[..., : side // 2], detail[..., : side // 2 - 1 : -1]
        parts[:, start : start + 1024] = np.reshape([left + right, left - right], (2, len(images), -1))
    return parts[0], parts[1]


def _leaves(points: Floats) -> Iterator[Ints]:
    if len(points) <= EXHAUSTIVE:
        yield np.arange(len(points))
        return
    rng = np.random.default_rng(0)
    levels = int(np.ceil(np.log2(len(points) / LEAF)))
    for _ in range(TREES):
        leaves = [np.arange(len(points))]
        for heights in rng.standard_normal((levels, points.shape[1]), np.float32) @ points.T:
            leaves = [half for leaf in leaves for half in np.array_split(leaf[np.argsort(heights[leaf])], 2)]
        yield from leaves
