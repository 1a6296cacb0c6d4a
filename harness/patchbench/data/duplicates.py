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
from patchbench.data.linking import components

ALIKE = (0.9, 0.98, 0.998)
"""The least correlation of near-duplicates. A crowd is examined again at the next."""
WORTH_ALIGNING, ALIKE_ALIGNED = 0.45, 0.97
EXHAUSTIVE, LEAF, TREES, CHUNK = 3000, 256, 10, 512


def near_duplicates(thumbnails: Pixels, labels: Ints) -> tuple[Ints, Bools]:
    """Pairs ``(N, 2)`` of indices into `thumbnails` ``(images, side, side)``, and who is in a crowd.

    A crowd is many images that are all alike, or linked by a chain of likeness. They are one scene from a
    fixed camera, not copies, and only its far closer pairs count. But many that share one of `labels` (-1 for
    none) and make at most a quarter of it are the frames of one shot, which a split can keep together.
    """
    most = int(np.clip(len(thumbnails) // 8, 4, 50))
    room = np.where(labels < 0, 0, np.bincount(labels + 1)[labels + 1] // 4)
    found, crowds = [], []
    members = np.arange(len(thumbnails))
    for least in ALIKE:
        pairs = _alike(thumbnails[members], least, most)
        cluster = components(len(members), pairs)
        size = np.bincount(cluster)[cluster]
        mixed = np.isin(cluster, cluster[pairs[np.not_equal(*labels[members[pairs.T]]), 0]])
        crowded = (size > most) & (mixed | (size > room[members]))
        found.append(members[pairs[~crowded[pairs[:, 0]]]])
        crowds.append(crowded)
        if not len(members := members[crowded]):
            break
    return np.unique(np.sort(np.concatenate(found)), axis=0), crowds[0]


def overlapping(sources: Ints, boxes: Ints) -> Ints:
    """Pairs ``(N, 2)`` of `boxes` in one of `sources` that share a quarter of the smaller or more."""
    order = np.lexsort((boxes[:, 0], sources))
    sources, starts, sides = sources[order], boxes[order, :2], boxes[order, 2:]
    ends, areas = starts + sides, sides.prod(axis=1)
    found = [np.empty((0, 2), np.intp)]
    one = np.arange(len(order))
    for step in range(1, len(order)):  # Each box meets those after it, until they start below it.
        one = one[one + step < len(order)]
        one = one[(sources[one + step] == sources[one]) & (starts[one + step, 0] < ends[one, 0])]
        if not len(one):
            break
        other = one + step
        shared = (np.minimum(ends[one], ends[other]) - np.maximum(starts[one], starts[other])).clip(0)
        found.append(
            order[np.c_[one, other][4 * shared.prod(axis=1) >= np.minimum(areas[one], areas[other])]]
        )
    return np.concatenate(found)


def _alike(thumbnails: Pixels, least: float, most: int) -> Ints:
    """The pairs that correlate by `least`. Of images with `most` partners, only enough to connect them."""
    count = len(thumbnails)
    symmetric, antisymmetric = _halves(thumbnails)
    nearest, nearness = np.arange(count), np.zeros(count, np.float32)
    found = [np.empty(0, np.intp)]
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
        if peak.max() >= least:
            found += [leaf[one] * count + leaf[other] for one, other in _connecting(likeness >= least, most)]
    doubtful = np.flatnonzero((nearness >= WORTH_ALIGNING) & (nearness < least) & (least == ALIKE[0]))
    for start in range(0, len(doubtful), CHUNK):
        one = doubtful[start : start + CHUNK]
        other = nearest[one]
        mirrored = np.vecdot(antisymmetric[one], antisymmetric[other])[:, None, None] < 0
        partners = np.where(mirrored, thumbnails[other, :, ::-1], thumbnails[other])
        found.append((one * count + other)[_aligned(thumbnails[one], partners) >= ALIKE_ALIGNED])
    return np.stack(np.divmod(np.unique(np.concatenate(found)), count), axis=1)


def _connecting(alike: Bools, most: int) -> Iterator[tuple[Ints, Ints]]:
    """Rows and columns of pairs with the components of the symmetric `alike`, without a crowd's square number."""
    partners = np.count_nonzero(alike, axis=1)
    few, dense = np.flatnonzero((partners > 0) & (partners < most)), partners >= most
    rows, columns = np.nonzero(alike[few])
    yield few[rows], columns
    while dense.any():
        start = dense.argmax()
        reached, fresh = alike[start].copy(), alike[start]
        while fresh.any():
            fresh = alike[fresh].any(axis=0) & ~reached
            reached |= fresh
        dense &= ~reached
        dense[start] = reached[start] = False
        yield np.full(reached.sum(), start), np.flatnonzero(reached)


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
