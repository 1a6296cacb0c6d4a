"""The two passes of the aligned search, compiled.

Descriptors hold small integers, so their products are exact in float32 in any order of summation. A pair's result
is therefore the same to the last bit, whichever other images are matched with it.
"""

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.matching import compiled

_AT_ONCE = 16
"""Patches whose score maps stay in the cache together."""


@compiled(fastmath=True)
def vote(voters: Floats, anchors: Ints, maps: Floats, reach: int, poses: Ints) -> None:
    """Fill `poses` ``(images, 3)`` with the view and the shift that most of one query's patches agree on.

    `voters` is ``(views, patches, d)`` and `maps` ``(d, rows, columns, images)``. A patch gives each pose the square
    of its best score within one place of where that pose puts it.
    """
    views, patches, d = voters.shape
    _, rows, columns, lanes = maps.shape
    width, line = 2 * reach + 1, columns * lanes
    flat = maps.reshape(d, -1)
    scores = np.empty((_AT_ONCE, rows * line), np.float32)
    tallest = np.zeros(line + 4 * lanes, np.float32)
    tally = np.zeros((views, width, width * lanes), np.float32)
    for view in range(views):
        for first in range(0, patches, _AT_ONCE):
            count = min(_AT_ONCE, patches - first)
            np.dot(voters[view, first : first + count], flat, scores[:count])
            for k in range(count):
                top, left = anchors[view, first + k, 0] - reach, anchors[view, first + k, 1] - reach
                start, stop = max(left, -1), min(left + width, columns + 1)
                for y in range(max(top, -1), min(top + width, rows + 1)):
                    a = scores[k, max(y - 1, 0) * line :]
                    b = scores[k, min(max(y, 0), rows - 1) * line :]
                    c = scores[k, min(y + 1, rows - 1) * line :]
                    out = tallest[2 * lanes :]
                    for i in range(line):
                        best = max(max(a[i], b[i]), max(c[i], np.float32(0)))
                        out[i] = best * best
                    a = tallest[(start + 1) * lanes :]
                    b, c = a[lanes:], a[2 * lanes :]
                    out = tally[view, y - top, (start - left) * lanes :]
                    for i in range((stop - start) * lanes):
                        out[i] += max(max(a[i], b[i]), c[i])
    by_pose = tally.reshape(-1, lanes)
    for lane in range(lanes):
        pose = by_pose[:, lane].argmax()
        poses[lane, 0] = pose // width**2
        poses[lane, 1] = pose // width % width - reach
        poses[lane, 2] = pose % width - reach


@compiled(fastmath=True)
def settle(
    patches: Floats, anchors: Ints, maps: Floats, poses: Ints, moves: Ints, scores: Floats, places: Ints
) -> None:
    """Fill in each patch's best score and place near where each image's pose puts it.

    `maps` is ``(images, rows, columns, d)``. A row of `moves` is a step down, a step right, and its cost. A patch
    that finds nothing above 0 scores 0, at the nearest place inside the image.
    """
    images, rows, columns, d = maps.shape
    for image in range(images):
        view = poses[image, 0]
        for k in range(patches.shape[1]):
            row, column = anchors[view, k, 0] + poses[image, 1], anchors[view, k, 1] + poses[image, 2]
            best, at_y, at_x = np.float32(0), min(max(row, 0), rows - 1), min(max(column, 0), columns - 1)
            for move in range(len(moves)):
                y, x = row + moves[move, 0], column + moves[move, 1]
                if 0 <= y < rows and 0 <= x < columns:
                    score = np.float32(-moves[move, 2])
                    for i in range(d):
                        score += patches[view, k, i] * maps[image, y, x, i]
                    if score > best:
                        best, at_y, at_x = score, y, x
            scores[image, k], places[image, k, 0], places[image, k, 1] = best, at_y, at_x
