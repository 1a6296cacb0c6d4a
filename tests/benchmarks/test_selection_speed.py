"""``max-min`` beside bit-packed NumPy without lazy evaluation: 50 of 40,000 candidates, 500 samples."""

import numpy as np

from patchbench import load_plugin
from patchbench.contracts import select
from patchbench_plugins.classification.counts import CountedInformation

CANDIDATES, SAMPLES, BUDGET = 40_000, 500, 50


def packed(bits):
    return np.packbits(np.pad(bits, ((0, 0), (0, -SAMPLES % 64))), axis=1).view(np.uint64)


def numpy_max_min(words, classes):
    counts = np.arange(SAMPLES + 1.0)
    f = counts * np.log2(np.maximum(counts, 1))

    def gains(cells):
        total = 0
        for cell in cells:
            sizes = np.bitwise_count(cell).sum(axis=1, dtype=np.intp)
            on = [np.bitwise_count(words & mask[:, None]).sum(axis=0, dtype=np.intp) for mask in cell]
            off = [size - each for size, each in zip(sizes, on, strict=True)]
            total = (
                total + f[sizes.sum()] - f[sizes].sum() + sum(f[a] + f[b] - f[a + b] for a, b in (on, off))
            )
        return (total / SAMPLES).round(12)

    chosen, worst = [int(gains([classes]).argmax())], np.full(CANDIDATES, np.inf)
    while len(chosen) < BUDGET:
        last = words[:, chosen[-1]]
        worst = np.minimum(worst, gains([classes & last, classes & ~last]))
        worst[chosen] = -np.inf
        chosen.append(int(worst.argmax()))
    return chosen


def test_max_min(beside):
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, SAMPLES)
    scores = rng.normal(size=(CANDIDATES, SAMPLES)) + labels * rng.random((CANDIDATES, 1))
    boxes, none = np.zeros((CANDIDATES, 4), int), np.full(CANDIDATES, -1)
    information = CountedInformation.of(boxes, scores, np.full(CANDIDATES, 0.3), labels, none)
    words, classes = packed(scores > 0.3).T.copy(), packed(labels == np.arange(2)[:, None])
    selector = load_plugin("selector", "max-min")
    ours, theirs = beside(
        lambda: select(selector, information, BUDGET, rng).chosen.tolist(),
        lambda: numpy_max_min(words, classes),
    )
    assert ours == theirs
