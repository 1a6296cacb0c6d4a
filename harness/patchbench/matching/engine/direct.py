"""Pearson's correlation of templates with the windows of a block, value by value.

Each window's own mean is taken from its values before they are multiplied. That costs little beside the
loads, and keeps float32 accurate on a bright window of low contrast.
"""

from patchbench.matching.engine.blocks import NO_MATCH
from patchbench.matching.engine.memory import Pointer, load, store
from patchbench.matching.engine.moments import Area, Sampling, Windows, scale_of
from patchbench.matching.engine.vectors import Vector, anywhere, double, single, where
from patchbench.matching.jit import subroutine

BATCH = 8
"""Dot products in flight at once: enough to hide the latency of a multiply-add. Loops are written out for it."""
TOLERANCE = 5e-5
"""An estimate that may be further out than this is computed again."""
_FAINT = 100
"""A mean over a standard deviation."""
_RUN = 1024
"""Terms in one partial sum. In a longer one, the rounding errors of equal terms would add up."""


Limits = tuple[Vector, Vector, Vector, Vector]
"""An `Area` for each lane."""


@subroutine
def score(
    windows: Windows,
    unit: Pointer,
    size: int,
    area: Area,
    limits: Limits,
    estimated: bool,
    noise: Vector,
    tolerance: float,
    least: Vector,
) -> None:
    """Write the scores in `area` of a template whose `unit` has `size` values.

    If `estimated`, ``windows.scores`` holds its products already, out by `noise` at most. Then only those are computed
    again which may be out by more than `tolerance`, and may exceed `least`.
    """
    values, width, channels, taps, means, scales, scores, queue = windows
    count = 0
    for y in range(area[0], area[2] + 1):
        for x in range(area[1], area[3] + 1):
            queue[count] = place = y * width + x
            if estimated:
                scale = load(scales, place)
                estimate, doubt = load(scores, place) * scale, noise * scale
                count += anywhere(_inside(limits, y, x) & (doubt > tolerance) & (estimate + doubt > least))
                store(scores, place, _clipped(estimate))
            else:
                count += 1
    for k in range(count, count + BATCH):
        queue[k] = queue[max(count - 1, 0)]
    for k in range(0, count, BATCH):
        p0, p1, p2, p3 = queue[k], queue[k + 1], queue[k + 2], queue[k + 3]
        p4, p5, p6, p7 = queue[k + 4], queue[k + 5], queue[k + 6], queue[k + 7]
        m0, m1, m2, m3 = load(means, p0), load(means, p1), load(means, p2), load(means, p3)
        m4, m5, m6, m7 = load(means, p4), load(means, p5), load(means, p6), load(means, p7)
        t0 = t1 = t2 = t3 = t4 = t5 = t6 = t7 = single(0.0)
        for start in range(0, size, _RUN):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = single(0.0)
            for t in range(start, min(start + _RUN, size)):
                weight, tap = unit[t], taps[t]
                s0 += weight * (load(values, p0 * channels, tap) - m0)
                s1 += weight * (load(values, p1 * channels, tap) - m1)
                s2 += weight * (load(values, p2 * channels, tap) - m2)
                s3 += weight * (load(values, p3 * channels, tap) - m3)
                s4 += weight * (load(values, p4 * channels, tap) - m4)
                s5 += weight * (load(values, p5 * channels, tap) - m5)
                s6 += weight * (load(values, p6 * channels, tap) - m6)
                s7 += weight * (load(values, p7 * channels, tap) - m7)
            t0, t1, t2, t3 = t0 + s0, t1 + s1, t2 + s2, t3 + s3
            t4, t5, t6, t7 = t4 + s4, t5 + s5, t6 + s6, t7 + s7
        products = (t0, t1, t2, t3, t4, t5, t6, t7)
        for j in range(BATCH):
            store(scores, queue[k + j], _clipped(products[j] * load(scales, queue[k + j])))


@subroutine
def rescore_faint(windows: Windows, block: Pointer, sampling: Sampling, unit: Pointer, area: Area) -> None:
    """Pooling rounds each sample to float32. Where that could show, pool again about the window's own mean."""
    rows, columns, _, _, tall, wide = sampling
    width, channels, size = windows.width, windows.channels, rows * columns * windows.channels
    for y in range(area[0], area[2] + 1):
        for place in range(y * width + area[1], y * width + area[3] + 1):
            mean = load(windows.means, place)
            level = mean * load(windows.scales, place)
            faint = level * level * size > _FAINT * _FAINT
            if not anywhere(faint):
                continue
            product = total = squares = double(0.0)
            for t in range(size):
                sample, first = double(0.0), place * channels + windows.taps[t]
                for i in range(tall):
                    for j in range(wide):
                        sample += load(block, first + (i * width + j) * channels) - mean
                sample *= 1 / (tall * wide)
                product, total, squares = (
                    product + sample * unit[t],
                    total + sample,
                    squares + sample * sample,
                )
            scale = scale_of(mean, single(squares - total * total * (1 / size)), size)
            store(
                windows.scores,
                place,
                where(faint, _clipped(single(product) * scale), load(windows.scores, place)),
            )


@subroutine
def greatest(
    windows: Windows, area: Area, limits: Limits, noise: Vector, estimated: bool
) -> tuple[Vector, Vector]:
    """The best score within each lane's `limits`, and its first place. If `estimated`, the score that is assured."""
    best = best_place = single(NO_MATCH)
    for y in range(area[0], area[2] + 1):
        for x in range(area[1], area[3] + 1):
            place = y * windows.width + x
            value = load(windows.scores, place)
            if estimated:
                value = (value - noise) * load(windows.scales, place)
            value = where(_inside(limits, y, x), value, NO_MATCH)
            best_place = where(value > best, place, best_place)
            best = where(value > best, value, best)
    return best, best_place


@subroutine
def _inside(limits: Limits, y: int, x: int) -> Vector:
    return (limits[0] <= y) & (limits[2] >= y) & (limits[1] <= x) & (limits[3] >= x)


@subroutine
def _clipped(score: Vector) -> Vector:
    return where(score > 1.0, 1.0, where(score < -1.0, -1.0, score))
