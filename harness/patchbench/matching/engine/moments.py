"""Means and norms of templates and windows, accurate however nearly flat they are.

A **spread** is a sum of squares about the mean, and a **scale** is one over its root, or 0 for what is flat.
"""

from typing import NamedTuple

import numpy as np

from patchbench.matching.engine.memory import Pointer, load, store
from patchbench.matching.engine.vectors import Vector, anywhere, double, single, sqrt, where
from patchbench.matching.jit import subroutine

FLAT = 1e-14
"""A variance up to this, times the squared mean if that is above 1, is float32's rounding and no texture."""
_DRIFT = 4e-15
"""The error that float64 running sums may leave in a variance, over the greatest mean square on their way."""

Area = tuple[int, int, int, int]
"""``(least top, least left, most top, most left)``, inclusive."""


class Windows(NamedTuple):
    """The windows of one shape in a block. `means`, `scales` and `scores` are indexed by ``y * width + x``."""

    values: Pointer
    width: int
    channels: int
    taps: Pointer
    means: Pointer
    scales: Pointer
    scores: Pointer
    queue: Pointer
    """Room for a list of places."""


class Sampling(NamedTuple):
    """Which values of a window are compared: `rows` × `columns` samples, `down` and `across` cells apart.

    Each sample is the mean of `tall` × `wide` cells, and together they cover the window.
    """

    rows: int
    columns: int
    down: int
    across: int
    tall: int
    wide: int


@subroutine
def sampling_of(height: int, width: int, bins: int) -> Sampling:
    """At most `bins` samples along each side."""
    rows, columns = min(bins, height), min(bins, width)
    down, across = height // rows, width // columns
    return Sampling(rows, columns, down, across, height - (rows - 1) * down, width - (columns - 1) * across)


@subroutine
def write_taps(sampling: Sampling, width: int, channels: int, taps: Pointer) -> None:
    """Where each value lies in a block, counted from the window's first."""
    for i in range(sampling.rows):
        for j in range(sampling.columns):
            for c in range(channels):
                cell = i * sampling.down * width + j * sampling.across
                taps[(i * sampling.columns + j) * channels + c] = cell * channels + c


@subroutine
def write_unit(template: Pointer, width: int, channels: int, sampling: Sampling, unit: Pointer) -> None:
    """The samples of a template in a plane of `width` cells, with mean 0 and norm 1; all 0 if it is flat."""
    rows, columns, down, across, tall, wide = sampling
    count, anchor = rows * columns * channels, template[0]
    # Without pooling, a whole row is one run of values.
    runs, run = (1, columns * channels) if wide == 1 else (columns, channels)
    for v in range(count):
        unit[v] = 0
    for i in range(rows):
        for y in range(i * down, i * down + tall):
            for j in range(runs):
                for x in range(j * across, j * across + wide):
                    for c in range(run):
                        unit[(i * columns + j) * channels + c] += (
                            template[(y * width + x) * channels + c] - anchor
                        )
    total = squares = 0.0
    for v in range(count):
        total += unit[v]
        squares += np.float64(unit[v]) * unit[v]
    shift, pooled = total / count, tall * wide
    spread, mean = squares - shift * total, anchor + shift / pooled
    scale = spread**-0.5 if spread > FLAT * count * max(mean * mean, 1.0) * pooled * pooled else 0.0
    for v in range(count):
        unit[v] = (unit[v] - shift) * scale


@subroutine
def flat_spread(mean: Vector, count: int) -> Vector:
    square = mean * mean
    return where(square > 1.0, square, 1.0) * (FLAT * count)


@subroutine
def scale_of(mean: Vector, spread: Vector, count: int) -> Vector:
    return where(spread <= flat_spread(mean, count), 0.0, 1.0 / sqrt(spread))


@subroutine
def pool(block: Pointer, width: int, channels: int, sampling: Sampling, area: Area, out: Pointer) -> None:
    """Write to `out`, laid out as `block`, the samples of every window in `area`."""
    rows, columns, down, across, tall, wide = sampling
    top, left, bottom, right = area
    run = (right - left + (columns - 1) * across + 1) * channels
    for y in range(top, bottom + (rows - 1) * down + 1):
        first = (y * width + left) * channels
        for k in range(first, first + run + (wide - 1) * channels):
            total = load(block, k)
            for i in range(1, tall):
                total += load(block, k + i * width * channels)
            store(out, k, total)
        for k in range(first, first + run):
            total = load(out, k)
            for j in range(1, wide):
                total += load(out, k + j * channels)
            store(out, k, total * (1 / (tall * wide)))


@subroutine
def measure(windows: Windows, sampling: Sampling, area: Area, sums: Pointer) -> None:
    """Write the mean and the scale of every window in `area` at its place ``y * width + x``.

    Running sums in float64 give both. The few windows that are too faint for them, yet not surely flat, are
    summed again on their own. `sums` is room for two float64 vectors for each column.
    """
    block, width, channels, taps, means, scales, _, _ = windows
    rows, columns, down, across, _, _ = sampling
    top, left, bottom, right = area
    count, stop = rows * columns * channels, right + (columns - 1) * across + 1
    for first_y in range(top, min(top + down, bottom + 1)):
        peak = single(0.0)
        for k in range(2 * left, 2 * stop):
            store(sums, k, 0.0)
        for y in range(first_y - (rows - 1) * down, bottom + 1, down):
            _add_row(block, (y + (rows - 1) * down) * width, channels, left, stop, 1.0, sums)
            if y < first_y:
                continue
            for first_x in range(left, min(left + across, right + 1)):
                total = squares = double(0.0)
                for x in range(first_x - (columns - 1) * across, right + 1, across):
                    total += load(sums, 2 * (x + (columns - 1) * across))
                    squares += load(sums, 2 * (x + (columns - 1) * across) + 1)
                    if x < first_x:
                        continue
                    precise = total * (1 / count)
                    mean, spread, size = single(precise), single(squares - precise * total), single(squares)
                    peak = where(size > peak, size, peak)
                    unsure = (spread < peak * (1e4 * _DRIFT)) & (
                        spread + peak * _DRIFT > flat_spread(mean, count)
                    )
                    if anywhere(unsure):
                        spread = where(
                            unsure, _spread(block, (y * width + x) * channels, taps, count), spread
                        )
                    store(means, y * width + x, mean)
                    store(scales, y * width + x, scale_of(mean, spread, count))
                    total -= load(sums, 2 * x)
                    squares -= load(sums, 2 * x + 1)
            _add_row(block, y * width, channels, left, stop, -1.0, sums)


@subroutine
def _add_row(
    block: Pointer, row: int, channels: int, start: int, stop: int, sign: float, sums: Pointer
) -> None:
    for x in range(start, stop):
        total = double(load(block, (row + x) * channels))
        squares = total * total
        for channel in range(1, channels):
            value = double(load(block, (row + x) * channels, channel))
            total += value
            squares += value * value
        store(sums, 2 * x, load(sums, 2 * x) + total * sign)
        store(sums, 2 * x + 1, load(sums, 2 * x + 1) + squares * sign)


@subroutine
def _spread(block: Pointer, first: int, taps: Pointer, count: int) -> Vector:
    anchor = double(load(block, first))
    total = squares = double(0.0)
    for k in range(count):
        value = load(block, first, taps[k]) - anchor
        total += value
        squares += value * value
    return single(squares - total * total * (1 / count))
