"""The products of a template with every window of a block, by the fast Fourier transform.

A block is transformed once, for all templates. Each lane has its own transform, so a butterfly is plain
arithmetic on vectors, and one row or column stays in the first-level cache. Complex value ``k`` is the vectors
``2 * k`` and ``2 * k + 1``.

The rounding error of a transform is spread over all its outputs, where it may swamp a faint window's product.
So each result comes with a bound on its error, and `direct` computes again whatever that leaves in doubt.
"""

from functools import cache

import numpy as np

from patchbench.arrays import Floats
from patchbench.matching.blocks import Block
from patchbench.matching.jit import kernel, subroutine
from patchbench.matching.moments import Area
from patchbench.matching.vectors import Vector, allocate, item, load, single, sqrt, store

_NOISE = 2e-6
"""Bounds the error of one product, over the root mean square of all products and values."""
_SIN_60 = 3**0.5 / 2


@cache
def fast_length(least: int) -> int:
    """The least product of twos and threes that is at least `least`."""
    threes: list[int] = [3**power for power in range(least.bit_length())]
    return min(three << (-(-least // three) - 1).bit_length() for three in threes)


@cache
def _roots(length: int) -> Floats:
    return np.exp(2j * np.pi * np.arange(length) / length).astype(np.complex64).view(np.float32)


def spectrum_of(unit: Floats, height: int, width: int) -> Floats:
    """What `Spectra.multiply` needs of a template ``(rows, columns, channels)``, for blocks of that size."""
    spectrum = np.fft.rfft2(unit, (fast_length(height), fast_length(width)), axes=(0, 1), norm="forward")
    return np.ascontiguousarray(spectrum.transpose(1, 0, 2)).view(np.float32)


class Spectra:
    """The transform of whatever a block holds when `update` is called."""

    def __init__(self, block: Block) -> None:
        self._block = block
        height, width = fast_length(block.height), fast_length(block.width)
        self._roots = _roots(height), _roots(width)
        self._spectra = allocate(width // 2 + 1, height, block.channels, 2)
        self._halfway = allocate(height + 1, width // 2 + 1, 2)
        self._work = allocate(2, max(height, width), 2)
        self._variance, self._noise = allocate(1), allocate(1)

    def update(self) -> None:
        block = self._block
        _forward(
            block.values,
            block.height,
            block.width,
            *self._roots,
            self._work,
            self._halfway,
            self._spectra,
            self._variance,
        )

    def multiply(self, spectrum: Floats, area: Area, out: Floats) -> Floats:
        """Write the products in `area` at ``y * width + x``, and return the bound on their error."""
        _inverse(
            self._spectra,
            spectrum,
            area,
            self._block.width,
            *self._roots,
            self._work,
            self._halfway,
            self._variance,
            out,
            self._noise,
        )
        return self._noise


@kernel
def _forward(
    block: Floats,
    height: int,
    width: int,
    down: Floats,
    across: Floats,
    work: Floats,
    halfway: Floats,
    spectra: Floats,
    variance: Floats,
) -> None:
    frequencies, length, channels = spectra.shape[:3]
    count = height * width * channels
    mean = squares = single(0.0)
    for k in range(count):
        mean += load(block, k)
    mean *= 1 / count  # Any constant would do, since templates have mean 0. This one leaves the least error.
    for channel in range(channels):
        for y in range(height):
            for k in range(len(across)):
                store(work, k, 0.0)
            for x in range(width):
                value = load(block, (y * width + x) * channels + channel) - mean
                squares += value * value
                store(work, 2 * x, value)
            result = _transform(work, across)
            for k in range(2 * frequencies):
                store(halfway, 2 * y * frequencies + k, load(work, result + k))
        for q in range(frequencies):
            for k in range(2 * length):
                store(
                    work,
                    k,
                    load(halfway, 2 * (k // 2 * frequencies + q) + k % 2) if k < 2 * height else single(0.0),
                )
            result = _transform(work, down)
            for k in range(2 * length):
                store(
                    spectra, 2 * ((q * length + k // 2) * channels + channel) + k % 2, load(work, result + k)
                )
    store(variance, 0, squares * (1 / count))


@kernel
def _inverse(
    spectra: Floats,
    template: Floats,
    area: Area,
    width: int,
    down: Floats,
    across: Floats,
    work: Floats,
    halfway: Floats,
    variance: Floats,
    out: Floats,
    noise: Floats,
) -> None:
    frequencies, length, channels = spectra.shape[:3]
    top, left, bottom, right = area
    energy = single(0.0)
    for q in range(frequencies):
        for p in range(length):
            # `_transform` turns the opposite way to NumPy's, so both spectra are conjugated here.
            real = imaginary = single(0.0)
            for k in range((q * length + p) * channels, (q * length + p + 1) * channels):
                a, b, c, d = (
                    load(spectra, 2 * k),
                    load(spectra, 2 * k + 1),
                    item(template, 2 * k, 0),
                    item(template, 2 * k, 1),
                )
                real += a * c - b * d
                imaginary -= a * d + b * c
            energy += real * real + imaginary * imaginary
            store(work, 2 * p, real)
            store(work, 2 * p + 1, imaginary)
        result = _transform(work, down)
        for y in range(top, bottom + 1):
            store(halfway, 2 * (y * frequencies + q), load(work, result + 2 * y))
            store(halfway, 2 * (y * frequencies + q) + 1, load(work, result + 2 * y + 1))
    # The products are real, so one transform gives two rows: one as its real part, one as its imaginary.
    for y in range(top, bottom + 1, 2):
        below = min(y + 1, bottom)
        for q in range(frequencies):
            a, b = load(halfway, 2 * (y * frequencies + q)), load(halfway, 2 * (y * frequencies + q) + 1)
            c, d = (
                load(halfway, 2 * (below * frequencies + q)),
                load(halfway, 2 * (below * frequencies + q) + 1),
            )
            mirror = len(across) - 2 * q if q else 0
            store(work, mirror, a + d)
            store(work, mirror + 1, c - b)
            store(work, 2 * q, a - d)
            store(work, 2 * q + 1, b + c)
        result = _transform(work, across)
        for x in range(left, right + 1):
            store(out, y * width + x, load(work, result + 2 * x))
            store(out, below * width + x, load(work, result + 2 * x + 1))
    store(noise, 0, _NOISE * sqrt(2.0 * energy + load(variance, 0)))  # By Parseval, from half the spectrum.


@kernel
def _transform(work: Floats, roots: Floats) -> int:
    """Stockham's transform, with ``exp(+2πi jk/n)``, of ``work[0]``. Returns the vector where it starts."""
    length = len(roots) // 2
    source, target, stride = 0, 2 * work.shape[1], 1
    while stride < length:
        rest = length // stride
        radix = 4 if rest % 4 == 0 else 2 if rest % 2 == 0 else 3
        gap, step = 2 * (length // radix), 2 * stride
        for p in range(rest // radix):
            turn = p * step
            for q in range(stride):
                i, o = source + turn + 2 * q, target + radix * turn + 2 * q
                ar, ai, br, bi = (
                    load(work, i),
                    load(work, i + 1),
                    load(work, i + gap),
                    load(work, i + gap + 1),
                )
                if radix == 2:
                    store(work, o, ar + br)
                    store(work, o + 1, ai + bi)
                    _store_turned(work, o + step, ar - br, ai - bi, roots, turn)
                    continue
                cr, ci = load(work, i + 2 * gap), load(work, i + 2 * gap + 1)
                if radix == 3:
                    sr, si, dr, di = br + cr, bi + ci, (ci - bi) * _SIN_60, (br - cr) * _SIN_60
                    store(work, o, ar + sr)
                    store(work, o + 1, ai + si)
                    sr, si = ar - sr * 0.5, ai - si * 0.5
                    _store_turned(work, o + step, sr + dr, si + di, roots, turn)
                    _store_turned(work, o + 2 * step, sr - dr, si - di, roots, 2 * turn)
                    continue
                dr, di = load(work, i + 3 * gap), load(work, i + 3 * gap + 1)
                ar, ai, cr, ci = ar + cr, ai + ci, ar - cr, ai - ci
                br, bi, dr, di = br + dr, bi + di, di - bi, br - dr
                store(work, o, ar + br)
                store(work, o + 1, ai + bi)
                _store_turned(work, o + step, cr + dr, ci + di, roots, turn)
                _store_turned(work, o + 2 * step, ar - br, ai - bi, roots, 2 * turn)
                _store_turned(work, o + 3 * step, cr - dr, ci - di, roots, 3 * turn)
        source, target, stride = target, source, stride * radix
    return source


@subroutine
def _store_turned(
    work: Floats, index: int, real: Vector, imaginary: Vector, roots: Floats, turn: int
) -> None:
    cosine, sine = item(roots, turn, 0), item(roots, turn, 1)
    store(work, index, real * cosine - imaginary * sine)
    store(work, index + 1, real * sine + imaginary * cosine)
