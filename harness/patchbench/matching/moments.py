"""Means and norms of templates and windows, accurate however nearly flat they are.

A **spread** is a sum of squares about the mean, and a **scale** is one over its root, or 0 for what is flat.
"""

from typing import NamedTuple

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.matching.blocks import Table
from patchbench.matching.jit import kernel, subroutine
from patchbench.matching.vectors import (
    Vector,
    anywhere,
    copy_floats,
    double,
    load,
    single,
    sqrt,
    store,
    where,
)

FLAT = 1e-14
"""A variance up to this, times the squared mean if that is above 1, is float32's rounding and no texture."""
_DRIFT = 4e-15
"""The error that float64 running sums may leave in a variance, over the greatest mean square on their way."""

Area = tuple[int, int, int, int]
"""``(least top, least left, most top, most left)``, inclusive."""


class Sampling(NamedTuple):
    """Which values of a window are compared: `rows` × `columns` samples, `down` and `across` cells apart.

    Each sample is the mean of `tall` × `wide` cells, and together they cover the window.
    """

    rows: int
    columns: int
    down: int = 1
    across: int = 1
    tall: int = 1
    wide: int = 1

    @classmethod
    def of(cls, height: int, width: int, cells: int | None) -> "Sampling":
        rows, columns = min(cells or height, height), min(cells or width, width)
        down, across = height // rows, width // columns
        return cls(rows, columns, down, across, height - (rows - 1) * down, width - (columns - 1) * across)

    @property
    def pools(self) -> bool:
        return self.tall * self.wide > 1

    def taps(self, width: int, channels: int) -> Ints:
        """Where each value lies in a block, counted from the window's first."""
        cells = np.add.outer(
            np.arange(self.rows) * (self.down * width), np.arange(self.columns) * self.across
        )
        return np.ravel(cells.reshape(-1, 1) * channels + np.arange(channels))


def centred(planes: Table, windows: Ints, sampling: Sampling) -> tuple[Floats, Floats, Floats]:
    """For `windows` of one shape: their samples less their mean ``(n, values)``, the means and the spreads."""
    values = np.empty((len(windows), sampling.rows * sampling.columns * planes.channels), np.float32)
    means, spreads = np.empty((2, len(windows)))
    row = np.empty(windows[0, 4] * planes.channels, np.float32)
    _centre(
        planes.entries,
        planes.channels,
        windows,
        sampling,
        row,
        np.empty(values.shape[1]),
        values,
        means,
        spreads,
    )
    return values, means, spreads


def scales_of(means: Floats, spreads: Floats, count: int | Ints) -> Floats:
    textured = spreads > FLAT * count * np.maximum(means * means, 1)
    return np.asarray(textured / np.sqrt(spreads + ~textured))


@kernel
def _centre(
    entries: Ints,
    channels: int,
    windows: Ints,
    sampling: Sampling,
    row: Floats,
    samples: Floats,
    values: Floats,
    means: Floats,
    spreads: Floats,
) -> None:
    rows, columns, down, across, tall, wide = sampling
    for k in range(len(windows)):
        plane, top, left = windows[k, 0], windows[k, 1], windows[k, 2]
        for v in range(len(samples)):
            samples[v] = 0
        for i in range(rows):
            for y in range(top + i * down, top + i * down + tall):
                source = entries[plane, 0] + 4 * (y * entries[plane, 2] + left) * channels
                copy_floats(row.ctypes.data, source, len(row))
                # Without pooling, the whole row is one run of values.
                runs, run = (1, len(row)) if wide == 1 else (columns, channels)
                for j in range(runs):
                    for x in range(j * across, j * across + wide):
                        for c in range(run):
                            samples[np.uintp((i * columns + j) * channels + c)] += row[
                                np.uintp(x * channels + c)
                            ]
        total = spread = 0.0
        for v in range(len(samples)):
            total += samples[v]
        mean, share = total / len(samples), 1 / (tall * wide)
        for v in range(len(samples)):
            deviation = (samples[v] - mean) * share
            values[k, v] = deviation
            spread += deviation * deviation
        means[k], spreads[k] = mean * share, spread


@subroutine
def flat_spread(mean: Vector, count: int) -> Vector:
    square = mean * mean
    return where(square > 1.0, square, 1.0) * (FLAT * count)


@subroutine
def scale_of(mean: Vector, spread: Vector, count: int) -> Vector:
    return where(spread <= flat_spread(mean, count), 0.0, 1.0 / sqrt(spread))


@kernel
def pool(block: Floats, width: int, channels: int, sampling: Sampling, area: Area, out: Floats) -> None:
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


@kernel
def measure(
    block: Floats,
    width: int,
    channels: int,
    sampling: Sampling,
    taps: Ints,
    area: Area,
    sums: Floats,
    means: Floats,
    scales: Floats,
) -> None:
    """Write the mean and the scale of every window in `area` at its place ``y * width + x``.

    Running sums in float64 give both. The few windows that are too faint for them, yet not surely flat, are
    summed again on their own. `sums` is room for two float64 vectors for each column.
    """
    rows, columns, down, across, _, _ = sampling
    top, left, bottom, right = area
    count, stop = len(taps), right + (columns - 1) * across + 1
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
                        spread = where(unsure, _spread(block, (y * width + x) * channels, taps), spread)
                    store(means, y * width + x, mean)
                    store(scales, y * width + x, scale_of(mean, spread, count))
                    total -= load(sums, 2 * x)
                    squares -= load(sums, 2 * x + 1)
            _add_row(block, y * width, channels, left, stop, -1.0, sums)


@subroutine
def _add_row(
    block: Floats, row: int, channels: int, start: int, stop: int, sign: float, sums: Floats
) -> None:
    for x in range(start, stop):
        total = squares = double(0.0)
        for k in range((row + x) * channels, (row + x + 1) * channels):
            value = double(load(block, k))
            total += value
            squares += value * value
        store(sums, 2 * x, load(sums, 2 * x) + total * sign)
        store(sums, 2 * x + 1, load(sums, 2 * x + 1) + squares * sign)


@subroutine
def _spread(block: Floats, first: int, taps: Ints) -> Vector:
    anchor = double(load(block, first))
    total = squares = double(0.0)
    for k in range(len(taps)):
        value = load(block, first, taps[k]) - anchor
        total += value
        squares += value * value
    return single(squares - total * total * (1 / len(taps)))
