"""The inner loops of learning fragments. They allocate nothing, which makes them quick to compile.

With f(x) = x log₂ x, a set of n samples with n_c in each class has n·H(C) = f(n) − Σ f(n_c). Splitting it by a
feature gains the difference between that and the same sum over the two parts, so a table of f does all the work.
"""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from patchbench.arrays import Floats, Ints
from patchbench.matching import compiled

_kernel = compiled(_nrt=False, no_cfunc_wrapper=True)


@intrinsic  # type: ignore[untyped-decorator]
def _ones(_: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@_kernel
def best_cuts(
    scores: Floats,
    order: Ints,
    labels: Ints,
    sources: Ints,
    f: Floats,
    counts: Ints,
    cuts: Floats,
    bits: Floats,
) -> None:
    """Fill in each candidate's most informative threshold and its bits.

    `order` sorts each row of `scores`, and `counts` is room for ``(2, classes)``.
    """
    below, above, classes = counts[0], counts[1], counts.shape[1]
    for k in range(len(scores)):
        total = 0
        for c in range(classes):
            below[c] = above[c] = 0
        for i in range(len(labels)):
            if i != sources[k]:
                above[labels[i]] += 1
                total += 1
        parts = 0.0
        for c in range(classes):
            parts += f[above[c]]
        whole, best, passed, last = f[total] - parts, 0.0, 0, -np.inf
        cuts[k] = np.inf
        for rank in range(len(labels)):
            i = order[k, rank]
            if i == sources[k]:
                continue
            score, c = np.float64(scores[k, i]), labels[i]
            if passed and score > last:  # Never between ties, which would fake information.
                gain = whole - (f[passed] + f[total - passed] - parts)
                if gain > best + 1e-9:
                    best, cuts[k] = gain, (last + score) / 2
            parts += f[below[c] + 1] - f[below[c]] + f[above[c] - 1] - f[above[c]]
            below[c] += 1
            above[c] -= 1
            passed, last = passed + 1, score
        bits[k] = best / total if total else 0.0


@_kernel
def add_gains(
    words: Ints, masks: Ints, sizes: Ints, own: Ints, first: int, f: Floats, counts: Ints, gains: Floats
) -> None:
    """Add n·I(C; k) within one cell of a conditioning set to `gains`.

    `words` is ``(words, candidates)`` of packed responses. The cell's samples of class c are `masks[c]`, and number
    `sizes[c]`. A candidate's own source is one of them, and is left out, if `own[k]` is ``first + c``.
    `counts` is room for ``(3, candidates at a time)``.
    """
    found, on, off, block = counts[0], counts[1], counts[2], counts.shape[1]
    for start in range(0, len(gains), block):
        gain, source = gains[start : start + block], own[start : start + block]
        n = len(gain)
        for k in range(n):
            on[k] = off[k] = 0
        for c in range(len(sizes)):
            if not sizes[c]:
                continue
            for k in range(n):
                found[k] = 0
            for w in range(len(words)):
                row, mask = words[w, start : start + n], masks[c, w]
                for k in range(n if mask else 0):
                    found[k] += _ones(row[k] & mask)
            for k in range(n):
                size = np.uint64(sizes[c] - (source[k] == first + c))
                gain[k] += f[found[k]] + f[size - found[k]] - f[size]
                on[k] += found[k]
                off[k] += size - found[k]
        for k in range(n):
            gain[k] += f[on[k] + off[k]] - f[on[k]] - f[off[k]]


@_kernel
def nested_maxima(maps: Floats, down: Ints, across: Ints, lines: Floats, maxima: Floats) -> None:
    """Raise ``maxima[r, c, image]`` to the best of a map's rows with `down` ≤ r and columns with `across` ≤ c.

    `lines` is room for ``(values of r, columns)``.
    """
    images, rows, columns = maps.shape
    for image in range(images):
        for r in range(len(lines)):
            for j in range(columns):
                lines[r, j] = lines[r - 1, j] if r else -np.inf
            for i in range(rows):
                for j in range(columns if down[i] == r else 0):
                    lines[r, j] = maps[image, i, j] if maps[image, i, j] > lines[r, j] else lines[r, j]
            for j in range(columns):
                new, old = lines[r, j], maxima[r, across[j], image]
                maxima[r, across[j], image] = new if new > old else old
            for c in range(1, maxima.shape[1]):
                new, old = maxima[r, c - 1, image], maxima[r, c, image]
                maxima[r, c, image] = new if new > old else old
