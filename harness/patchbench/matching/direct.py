"""Pearson's correlation of templates with the windows of a block, value by value.

Each window's own mean is taken from its values before they are multiplied. That costs little beside the
loads, and keeps float32 accurate on a bright window of low contrast.
"""

from typing import NamedTuple

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.matching.blocks import NO_MATCH
from patchbench.matching.jit import kernel, subroutine
from patchbench.matching.vectors import (
    LANES,
    Vector,
    anywhere,
    copy_floats,
    item,
    load,
    single,
    store,
    transpose,
    where,
)

BATCH = 8
"""Dot products in flight at once: enough to hide the latency of a multiply-add."""
TOLERANCE = 5e-5
"""An estimate that may be further out than this is computed again."""


class Windows(NamedTuple):
    """The windows of one shape in a block. `means`, `scales` and `scores` are indexed by ``y * width + x``."""

    values: Floats
    width: int
    channels: int
    taps: Ints
    means: Floats
    scales: Floats
    scores: Floats
    queue: Ints
    """Room for a list of places."""


class Sought(NamedTuple):
    """Templates of one shape, with a row for each in every field."""

    units: Floats
    """Their values, with mean 0 and norm 1; all 0 for a flat one."""
    areas: Ints
    """The places in the block to score: inclusive bounds that hold those of every lane."""
    bounds: Ints
    """The same in the images."""
    rows: Ints
    """Where each one's result goes."""


@kernel
def find_best(
    windows: Windows, sought: Sought, origins: Floats, noise: Floats, leaders: Floats, places: Floats
) -> None:
    """Write each template's best score and place in each lane. `origins` holds the lanes' tops and lefts.

    With a vector in `noise`, ``windows.scores`` holds the products of the one template already, that far out
    at most. Only the places that could still be the best are then computed.
    """
    width, scores, scales, queue = windows.width, windows.scores, windows.scales, windows.queue
    for k in range(len(sought.rows)):
        top, left, bottom, right = (
            sought.areas[k, 0],
            sought.areas[k, 1],
            sought.areas[k, 2],
            sought.areas[k, 3],
        )
        least_y, most_y = sought.bounds[k, 0] - load(origins, 0), sought.bounds[k, 2] - load(origins, 0)
        least_x, most_x = sought.bounds[k, 1] - load(origins, 1), sought.bounds[k, 3] - load(origins, 1)
        assured = single(NO_MATCH)
        for y in range(top, bottom + 1 if len(noise) else top):
            for x in range(left, right + 1):
                lowest = (load(scores, y * width + x) - load(noise, 0)) * load(scales, y * width + x)
                inside = (least_y <= y) & (most_y >= y) & (least_x <= x) & (most_x >= x)
                assured = where(inside & (lowest > assured), lowest, assured)
        count = 0
        for y in range(top, bottom + 1):
            for x in range(left, right + 1):
                place = y * width + x
                queue[count] = place
                if len(noise):
                    product, scale = load(scores, place), load(scales, place)
                    inside = (least_y <= y) & (most_y >= y) & (least_x <= x) & (most_x >= x)
                    count += anywhere(inside & ((product + load(noise, 0)) * scale > assured) & (scale > 0.0))
                    store(scores, place, product * scale)
                else:
                    count += 1
        _correlate(windows, sought.units, k, count)
        best = best_place = single(NO_MATCH)
        for y in range(top, bottom + 1):
            for x in range(left, right + 1):
                inside = (least_y <= y) & (most_y >= y) & (least_x <= x) & (most_x >= x)
                score = where(inside, load(scores, y * width + x), NO_MATCH)
                best_place = where(score > best, y * width + x, best_place)
                best = where(score > best, score, best)
        store(leaders, sought.rows[k], best)
        store(places, sought.rows[k], best_place)


@kernel
def write_maps(
    windows: Windows, sought: Sought, lanes: Ints, noise: Floats, stage: Floats, out: Floats
) -> None:
    """Write each lane's part of each template's maps ``(images, rows, columns)``, from ``out[rows[k]]`` on.

    `noise` is as in `find_best`. Only the windows too faint for the estimate are then computed.
    """
    width, scores, scales, queue = windows.width, windows.scores, windows.scales, windows.queue
    for k in range(len(sought.rows)):
        top, left, bottom, right = (
            sought.areas[k, 0],
            sought.areas[k, 1],
            sought.areas[k, 2],
            sought.areas[k, 3],
        )
        count = 0
        for y in range(top, bottom + 1):
            for place in range(y * width + left, y * width + right + 1):
                queue[count] = place
                if len(noise):
                    count += anywhere(load(noise, 0) * load(scales, place) > TOLERANCE)
                    store(scores, place, _clipped(load(scores, place) * load(scales, place)))
                else:
                    count += 1
        _correlate(windows, sought.units, k, count)
        least_y, least_x = sought.bounds[k, 0], sought.bounds[k, 1]
        rows, columns = sought.bounds[k, 2] - least_y + 1, sought.bounds[k, 3] - least_x + 1
        for y in range(top, bottom + 1):
            for square in range((right - left) // LANES + 1):
                transpose(scores, y * width + left + square * LANES, 1, stage, square, stage.shape[1])
            for lane in range(len(lanes)):
                row, column = lanes[lane, 1] + y - least_y, lanes[lane, 2] + left - least_x
                start, stop = max(column, 0), min(column + right - left + 1, columns)
                if 0 <= row < rows and start < stop:
                    target = sought.rows[k] + (lanes[lane, 0] * rows + row) * columns + start
                    source = stage.ctypes.data + lane * stage.strides[0] + 4 * (start - column)
                    copy_floats(out.ctypes.data + 4 * target, source, stop - start)


@subroutine
def _correlate(windows: Windows, units: Floats, template: int, count: int) -> None:
    """Score the first `count` places of the queue."""
    values, _, channels, taps, means, scales, scores, queue = windows
    for k in range(count, count + BATCH):
        queue[k] = queue[np.uintp(max(count - 1, 0))]
    for k in range(0, count, BATCH):
        p0, p1, p2, p3 = item(queue, k, 0), item(queue, k, 1), item(queue, k, 2), item(queue, k, 3)
        p4, p5, p6, p7 = item(queue, k, 4), item(queue, k, 5), item(queue, k, 6), item(queue, k, 7)
        m0, m1, m2, m3 = load(means, p0), load(means, p1), load(means, p2), load(means, p3)
        m4, m5, m6, m7 = load(means, p4), load(means, p5), load(means, p6), load(means, p7)
        s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = single(0.0)
        for t in range(len(taps)):
            weight, tap = item(units, template * len(taps), t), item(taps, 0, t)
            s0 += weight * (load(values, p0 * channels, tap) - m0)
            s1 += weight * (load(values, p1 * channels, tap) - m1)
            s2 += weight * (load(values, p2 * channels, tap) - m2)
            s3 += weight * (load(values, p3 * channels, tap) - m3)
            s4 += weight * (load(values, p4 * channels, tap) - m4)
            s5 += weight * (load(values, p5 * channels, tap) - m5)
            s6 += weight * (load(values, p6 * channels, tap) - m6)
            s7 += weight * (load(values, p7 * channels, tap) - m7)
        products = (s0, s1, s2, s3, s4, s5, s6, s7)
        for j in range(BATCH):
            place = item(queue, k, j)
            store(scores, place, _clipped(products[j] * load(scales, place)))


@subroutine
def _clipped(score: Vector) -> Vector:
    return where(score > 1.0, 1.0, where(score < -1.0, -1.0, score))
