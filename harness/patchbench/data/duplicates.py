"""Finding copies of one picture: recompressed, resized, brightened, mirrored or slightly cropped.

Two thumbnails are near-duplicates when their detail (each less its own blur) correlates almost perfectly.
Plain correlation would not do: any two faces lit from one side pass it. A small crop shifts the detail, so
each image is also aligned with its nearest neighbour, by one step of Lucas and Kanade, and compared again.

Write a thumbnail as s + a, its parts that are symmetric and antisymmetric from left to right. Mirroring
negates a, so the better of the direct and the mirrored correlation is s·s' + |a·a'|, at the cost of one.
A large set is cut into small leaves by random projections of s, several times over, and only the members
of a leaf are compared, so the time grows with the number of images and not with its square.
"""

from collections.abc import Iterator

import numpy as np

from patchbench.arrays import Bools, Floats, Ints, Pixels

ALIKE = (0.9, 0.98, 0.998)
"""The least correlation of near-duplicates. A crowd is examined again at the next."""
WORTH_ALIGNING, ALIKE_ALIGNED = 0.45, 0.97
EXHAUSTIVE, LEAF, TREES, CHUNK = 3000, 256, 10, 512


def near_duplicates(thumbnails: Pixels, most: int) -> tuple[Ints, Bools]:
    """Pairs ``(N, 2)`` of indices into `thumbnails` ``(images, side, side)``, and who is in a crowd.

    A crowd is more than `most` images that are all alike, or linked by a chain of likeness. They are one
    scene from a fixed camera, not copies, and only its far closer pairs count.
    """
    found, crowds = [], []
    members = np.arange(len(thumbnails))
    for least in ALIKE:
        pairs, crowded = _alike(thumbnails[members], least, most)
        cluster = components(len(members), pairs)
        crowded = ((np.bincount(cluster) > most) | (np.bincount(cluster, crowded) > 0))[cluster]
        found.append(members[pairs[~crowded[pairs[:, 0]]]])
        crowds.append(crowded)
        if not len(members := members[crowded]):
            break
    return np.unique(np.sort(np.concatenate(found)), axis=0), crowds[0]


def components(count: int, pairs: Ints) -> Ints:
    """The connected component of each of `count` nodes, numbered in order of their first members."""
    root = np.arange(count)
    while True:
        first, second = root[pairs].T
        if np.array_equal(first, second):
            return np.asarray(np.unique(root, return_inverse=True)[1])
        np.minimum.at(root, np.maximum(first, second), np.minimum(first, second))
        while not np.array_equal(root[root], root):
            root = root[root]


def links(codes: Ints) -> Ints:
    """Pairs ``(N, 2)`` that join each sample to the first with its code. The code -1 joins nothing."""
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    pairs = np.stack([first[inverse], np.arange(len(codes))], axis=1)
    return np.compress((codes >= 0) & (pairs[:, 0] != pairs[:, 1]), pairs, axis=0)


def _alike(thumbnails: Pixels, least: float, most: int) -> tuple[Ints, Bools]:
    """The pairs that correlate by `least`, but for those of images with `most` partners, which are marked."""
    count = len(thumbnails)
    symmetric, antisymmetric = _halves(thumbnails)
    crowded, nearest, nearness = np.zeros(count, bool), np.arange(count), np.zeros(count, np.float32)
    found = []
    for leaf in _leaves(symmetric):
        s, a = symmetric[leaf], antisymmetric[leaf]
        likeness = a @ a.T
        np.abs(likeness, out=likeness)
        likeness += s @ s.T
        np.fill_diagonal(likeness, 0)
        best = likeness.argmax(axis=1)
        peak = likeness[np.arange(len(leaf)), best]
        nearer = peak > nearness[leaf]
        nearest[leaf[nearer]], nearness[leaf[nearer]] = leaf[best[nearer]], peak[nearer]
        rows = leaf[peak >= least]
        alike = likeness[peak >= least] >= least
        few = np.count_nonzero(alike, axis=1) < most
        crowded[rows[~few]] = True
        first, second = np.nonzero(alike[few])
        found.append(rows[few][first] * count + leaf[second])
    doubtful = np.flatnonzero((nearness >= WORTH_ALIGNING) & (nearness < least) & (least == ALIKE[0]))
    for start in range(0, len(doubtful), CHUNK):
        one = doubtful[start : start + CHUNK]
        other = nearest[one]
        mirrored = np.vecdot(antisymmetric[one], antisymmetric[other])[:, None, None] < 0
        partners = np.where(mirrored, thumbnails[other, :, ::-1], thumbnails[other])
        found.append((one * count + other)[_aligned(thumbnails[one], partners) >= ALIKE_ALIGNED])
    return np.stack(np.divmod(np.unique(np.concatenate(found)), count), axis=1), crowded


def _aligned(first: Pixels, second: Pixels) -> Floats:
    """The correlation of each pair's detail, after the best small shift and stretch along each axis."""
    one, other = _detail(first, 0.8, margin=1), _detail(second, 0.8, margin=1)
    mean, difference = (one + other) / 2, (one - other)[:, 1:-1, 1:-1].reshape(len(one), -1, 1)
    down, across = mean[:, 2:, 1:-1] - mean[:, :-2, 1:-1], mean[:, 1:-1, 2:] - mean[:, 1:-1, :-2]
    ramp = np.linspace(-1, 1, down.shape[1], dtype=np.float32)
    motions = np.stack([down, across, down * ramp[:, None], across * ramp], axis=1).reshape(len(one), 4, -1)
    step = np.linalg.solve(
        motions @ motions.mT + np.float32(1e-4) * np.eye(4, dtype=np.float32), motions @ difference
    )
    residual = np.square(difference - motions.mT @ step).sum(axis=(1, 2))
    energy = np.square(one[:, 1:-1, 1:-1]).sum(axis=(1, 2)) + np.square(other[:, 1:-1, 1:-1]).sum(axis=(1, 2))
    # Detail that lies all in the margin, as in a plain frame, is no evidence.
    return np.where(energy > 0.5, 1 - residual / (energy + 1e-6), 0)


def _detail(thumbnails: Pixels, sigma: float, margin: int = 0) -> Floats:
    """A difference of Gaussians of unit norm. The floor keeps a flat image's rounding noise at nothing."""
    side = thumbnails.shape[1]
    distance = np.subtract.outer(np.arange(margin, side - margin), np.arange(side))
    blurs = np.exp(-0.5 * (distance / np.array([sigma, 2.0])[:, None, None]) ** 2)
    fine, coarse = (blurs / blurs.sum(axis=2, keepdims=True)).astype(np.float32)
    images = thumbnails.astype(np.float32)
    detail: Floats = fine @ images @ fine.T.copy() - coarse @ images @ coarse.T.copy()
    detail /= np.sqrt(np.square(detail).sum(axis=(1, 2), keepdims=True) + 1)
    return detail


def _halves(thumbnails: Pixels) -> tuple[Floats, Floats]:
    """s and a, each held by its left half."""
    count, side, _ = thumbnails.shape
    parts = np.empty((2, count, side * side // 2), np.float32)
    for start in range(0, count, CHUNK):
        detail = _detail(thumbnails[start : start + CHUNK], 0.2) * np.float32(0.5**0.5)
        left, right = detail[..., : side // 2], detail[..., : side // 2 - 1 : -1]
        parts[0, start : start + CHUNK] = (left + right).reshape(len(detail), -1)
        parts[1, start : start + CHUNK] = (left - right).reshape(len(detail), -1)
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
