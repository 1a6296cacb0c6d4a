"""Exhibits of what a model learned, beside the training bi-patches: Figs. 5 and 6 of Ferencz et al."""

from collections.abc import Mapping, Sequence

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.exhibits import Heatmap, Series, Table
from patchbench_plugins.identification.boxes import centres
from patchbench_plugins.identification.gamma_regression import Gammas

BY_HEIGHT, BY_DISTANCE, TERMS = "Distances by height", "Change of position", "Terms that LARS chose"
_BINS = 24


def distances_by_height(name: str, boxes: Ints, d: Floats, predicted: Gammas) -> Heatmap:
    """Fig. 5. `d` and `predicted` are ``(some pairs, patches)``."""
    heights = centres(boxes)[:, 0]
    rows, edges = np.unique(heights)[::-1], np.linspace(0, max(float(d.max()), 1), _BINS + 1)
    counts = [np.histogram(d[:, heights == row], edges)[0] for row in rows]
    mean = np.array([predicted.mean[:, heights == row].mean() for row in rows])
    second = np.array(
        [(predicted.mean**2 + predicted.deviation**2)[:, heights == row].mean() for row in rows]
    )
    deviation = np.sqrt(second - mean**2)
    return Heatmap(
        f"{BY_HEIGHT}: {name}",
        "Each row is a histogram of d over the training bi-patches at one height. "
        "The lines are the mean and the deviation that the model predicts for them.",
        "distance d",
        "height of the patch, px from the top",
        _middles(edges),
        tuple(rows.tolist()),
        _shares(np.array(counts), axis=1),
        (
            Series("μ", mean, rows),
            Series("μ − σ", np.maximum(mean - deviation, 0), rows, "dashed"),
            Series("μ + σ", mean + deviation, rows, "dashed"),
        ),
    )


def offsets_by_distance(name: str, d: Floats, residuals: Floats, variances: Floats, radius: int) -> Heatmap:
    """Fig. 6, from one value of each for every bi-patch."""
    across, down = np.linspace(0, max(float(d.max()), 1), _BINS // 2 + 1), np.linspace(-radius, radius, _BINS)
    counts, totals = np.histogram(d, across)[0], np.histogram(d, across, weights=variances)[0]
    x, deviation = np.array(_middles(across))[counts > 0], np.sqrt(totals[counts > 0] / counts[counts > 0])
    return Heatmap(
        f"{BY_DISTANCE}: {name}",
        "Each column is a histogram of δy, after any re-alignment, over the training bi-patches at one distance. "
        "The lines are the deviation that the model predicts for them.",
        "distance d",
        "δy, px",
        _middles(across),
        _middles(down),
        _shares(np.histogram2d(residuals, d, (down, across))[0], axis=0),
        (Series("+σ", x, deviation, "dashed"), Series("−σ", x, -deviation, "dashed")),
    )


def terms_table(of: str, terms: Sequence[str], weights: Mapping[str, Floats]) -> Table:
    rows = zip(terms, np.array(list(weights.values())).T.round(3).tolist(), strict=True)
    return Table(
        f"{TERMS} for {of}",
        "In the order chosen, with their weights by maximum likelihood. The terms are standardised.",
        ("Term", *weights),
        tuple((term, *row) for term, row in rows),
    )


def _middles(edges: Floats) -> tuple[float, ...]:
    return tuple(((edges[1:] + edges[:-1]) / 2).round(3).tolist())


def _shares(counts: Floats, axis: int) -> Floats:
    return np.asarray(counts / np.maximum(counts.sum(axis=axis, keepdims=True), 1))
