"""The products of a template with every window of a block, by the fast Fourier transform.

A block is transformed once, for all templates. Each lane has its own transform, so a butterfly is plain
arithmetic on vectors, and one row or column stays in the first-level cache. Complex value ``k`` is the vectors
``2 * k`` and ``2 * k + 1``.

The rounding error of a transform is spread over all its outputs, where it may swamp a faint window's product.
So each result comes with a bound on its error, and `direct` computes again whatever that leaves in doubt.
"""

import math
from typing import NamedTuple

from patchbench.matching.engine.memory import Pointer, load, skip, store
from patchbench.matching.engine.moments import Area
from patchbench.matching.engine.vectors import LANES, Vector, single, sqrt, where
from patchbench.matching.jit import subroutine

_NOISE = 2e-6
"""Bounds the error of one product, over the root mean square of all products and values."""
_SIN_60 = 3**0.5 / 2


class Grid(NamedTuple):
    """The lengths of a transform, with their roots of unity and room to work.

    A spectrum has the axes ``(channel, width // 2 + 1, height + 1)``. The last is padded for the cache's sake.
    """

    height: int
    width: int
    channels: int
    down: Pointer
    across: Pointer
    line: Pointer
    spare: Pointer
    halfway: Pointer


@subroutine
def fast_length(least: int) -> int:
    """The least product of twos and threes that is at least `least`."""
    best, threes = 2 * least, 1
    while threes < best:
        length = threes
        while length < least:
            length *= 2
        best, threes = min(best, length), 3 * threes
    return best


@subroutine
def write_roots(length: int, roots: Pointer) -> None:
    for k in range(length):
        roots[2 * k], roots[2 * k + 1] = (
            math.cos(2 * math.pi * k / length),
            math.sin(2 * math.pi * k / length),
        )


@subroutine
def forward(grid: Grid, block: Pointer, height: int, width: int, spectra: Pointer) -> Vector:
    """Write twice the transform of the first `height` rows of a block, less their mean. Return their variance."""
    line, channels, frequencies, pitch = grid.line, grid.channels, grid.width // 2 + 1, 2 * grid.height + 2
    count = height * width * channels
    mean = squares = single(0.0)
    for k in range(count):
        mean += load(block, k)
    mean *= 1 / count  # Any constant would do, since templates have mean 0. This one leaves the least error.
    for channel in range(channels):
        first = channel * frequencies * pitch
        # The values are real, so one transform takes two rows: one as its real part, one as its imaginary.
        for y in range(0, height, 2):
            for k in range(2 * grid.width):
                value, row, x = single(0.0), y + (k & 1), k >> 1
                if row < height and x < width:
                    value = load(block, (row * width + x) * channels + channel) - mean
                squares += value * value
                store(line, k, value)
            result = _transform(line, grid.spare, grid.across, grid.width)
            for q in range(frequencies):
                mirror, out = 2 * (grid.width - q) if q else 0, first + q * pitch + 2 * y
                a, b = load(result, 2 * q), load(result, 2 * q + 1)
                c, d = load(result, mirror), load(result, mirror + 1)
                store(spectra, out, a + c)
                store(spectra, out + 1, b - d)
                store(spectra, out + 2, b + d)
                store(spectra, out + 3, c - a)
        for out in range(first, first + frequencies * pitch, pitch):
            for k in range(2 * height, 2 * grid.height):
                store(spectra, out + k, 0.0)
            result = _transform(skip(spectra, out * LANES), line, grid.down, grid.height)
            for k in range(2 * grid.height):
                store(spectra, out + k, load(result, k))
    return squares * (1 / count)


@subroutine
def multiply(
    grid: Grid, spectra: Pointer, variance: Vector, template: Pointer, area: Area, width: int, out: Pointer
) -> Vector:
    """Write the products in `area` at ``y * width + x``, and return the bound on their error.

    `template` is one lane of a spectrum.
    """
    line, halfway, frequencies, pitch = grid.line, grid.halfway, grid.width // 2 + 1, 2 * grid.height + 2
    top, left, bottom, right = area
    energy, share = single(0.0), single(0.25 / (grid.height * grid.width))
    for q in range(frequencies):
        for p in range(grid.height):
            real, imaginary = _product(spectra, template, q * pitch + 2 * p)
            for channel in range(1, grid.channels):
                more = _product(spectra, template, (channel * frequencies + q) * pitch + 2 * p)
                real, imaginary = real + more[0], imaginary + more[1]
            real, imaginary = real * share, imaginary * share
            energy += real * real + imaginary * imaginary
            store(line, 2 * p, real)
            store(line, 2 * p + 1, imaginary)
        result = _transform(line, grid.spare, grid.down, grid.height)
        for y in range(top, bottom + 1):
            store(halfway, 2 * (y * frequencies + q), load(result, 2 * y))
            store(halfway, 2 * (y * frequencies + q) + 1, load(result, 2 * y + 1))
    for y in range(top, bottom + 1, 2):
        below = min(y + 1, bottom)
        for q in range(frequencies):
            upper, lower = 2 * (y * frequencies + q), 2 * (below * frequencies + q)
            a, b, c, d = (
                load(halfway, upper),
                load(halfway, upper + 1),
                load(halfway, lower),
                load(halfway, lower + 1),
            )
            mirror = 2 * (grid.width - q) if q else 0
            store(line, mirror, a + d)
            store(line, mirror + 1, c - b)
            store(line, 2 * q, a - d)
            store(line, 2 * q + 1, b + c)
        result = _transform(line, grid.spare, grid.across, grid.width)
        for x in range(left, right + 1):
            store(out, y * width + x, load(result, 2 * x))
            store(out, below * width + x, load(result, 2 * x + 1))
    # By Parseval, from half the spectrum. A flat template's products are exactly 0.
    return where(energy > 0.0, _NOISE * sqrt(2.0 * energy + variance), 0.0)


@subroutine
def _product(spectra: Pointer, template: Pointer, k: int) -> tuple[Vector, Vector]:
    """The conjugate of the block's frequency times the template's."""
    a, b, c, d = load(spectra, k), load(spectra, k + 1), template[k], template[k + 1]
    return a * c + b * d, a * d - b * c


@subroutine
def _transform(source: Pointer, target: Pointer, roots: Pointer, length: int) -> Pointer:
    """Stockham's transform, with ``exp(+2πi jk/n)``. It overwrites both lines, and returns the one with the result."""
    stride = 1
    while stride < length:
        rest = length // stride
        radix = 4 if rest % 4 == 0 else 2 if rest % 2 == 0 else 3
        gap, step = 2 * (length // radix), 2 * stride
        for turn in range(0, gap, step):
            for q in range(stride):
                i, o = turn + 2 * q, radix * turn + 2 * q
                ar, ai, br, bi = (
                    load(source, i),
                    load(source, i + 1),
                    load(source, i + gap),
                    load(source, i + gap + 1),
                )
                if radix == 2:
                    store(target, o, ar + br)
                    store(target, o + 1, ai + bi)
                    _store_turned(target, o + step, ar - br, ai - bi, roots, turn)
                    continue
                cr, ci = load(source, i + 2 * gap), load(source, i + 2 * gap + 1)
                if radix == 3:
                    sr, si, dr, di = br + cr, bi + ci, (ci - bi) * _SIN_60, (br - cr) * _SIN_60
                    store(target, o, ar + sr)
                    store(target, o + 1, ai + si)
                    sr, si = ar - sr * 0.5, ai - si * 0.5
                    _store_turned(target, o + step, sr + dr, si + di, roots, turn)
                    _store_turned(target, o + 2 * step, sr - dr, si - di, roots, 2 * turn)
                    continue
                dr, di = load(source, i + 3 * gap), load(source, i + 3 * gap + 1)
                ar, ai, cr, ci = ar + cr, ai + ci, ar - cr, ai - ci
                br, bi, dr, di = br + dr, bi + di, di - bi, br - dr
                store(target, o, ar + br)
                store(target, o + 1, ai + bi)
                _store_turned(target, o + step, cr + dr, ci + di, roots, turn)
                _store_turned(target, o + 2 * step, ar - br, ai - bi, roots, 2 * turn)
                _store_turned(target, o + 3 * step, cr - dr, ci - di, roots, 3 * turn)
        source, target, stride = target, source, stride * radix
    return source


@subroutine
def _store_turned(
    line: Pointer, index: int, real: Vector, imaginary: Vector, roots: Pointer, turn: int
) -> None:
    cosine, sine = roots[turn], roots[turn + 1]
    store(line, index, real * cosine - imaginary * sine)
    store(line, index + 1, real * sine + imaginary * cosine)
