"""Mutual information from counts, compiled.

With f(x) = x log₂ x, a set of n samples with n_c in each class has n·H(C) = f(n) − Σ f(n_c). Splitting it by a
feature gains the difference between that and the same sum over the two parts, so a table of f does all the work.
"""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from patchbench.arrays import Floats, Ints
from patchbench.matching import compiled


@intrinsic  # type: ignore[untyped-decorator]
def _ones(_: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@compiled
def best_cuts(
    scores: Floats, order: Ints, labels: Ints, sources: Ints, f: Floats, cuts: Floats, bits: Floats
) -> None:
    """Fill in each candidate's most informative threshold and its bits. `order` sorts each row of `scores`."""
    classes = labels.max() + 1
    below, above = np.zeros(classes, np.int64), np.zeros(classes, np.int64)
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
        for i in order[k]:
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
        bits[k] = best / max(total, 1)


@compiled
def add_gains(words: Ints, masks: Ints, sizes: Ints, own: Ints, first: int, f: Floats, gains: Floats) -> None:
    """Add n·I(C; k) within one cell of a conditioning set to `gains`.

    `words` is ``(words, candidates)`` of packed responses. The cell's samples of class c are `masks[c]`, and number
    `sizes[c]`. A candidate's own source is one of them, and is left out, if `own[k]` is ``first + c``.
    """
    count, block = words.shape[1], 512
    found, on, off = np.empty(block, np.uint64), np.empty(block, np.uint64), np.empty(block, np.uint64)
    for start in range(0, count, block):
        n = min(block, count - start)
        gain, source = gains[start : start + n], own[start : start + n]
        for k in range(n):
            on[k] = off[k] = 0
        for c in range(len(sizes)):
            for k in range(n):
                found[k] = 0
            for w in range(len(words)):
                row, mask = words[w, start : start + n], masks[c, w]
                for k in range(n):
                    found[k] += _ones(row[k] & mask)
            for k in range(n):
                size = np.uint64(sizes[c] - (source[k] == first + c))
                gain[k] += f[found[k]] + f[size - found[k]] - f[size]
                on[k] += found[k]
                off[k] += size - found[k]
        for k in range(n):
            gain[k] += f[on[k] + off[k]] - f[on[k]] - f[off[k]]
