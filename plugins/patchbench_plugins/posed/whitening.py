"""Whitening of an encoding whose statistics are the same at every place.

Neighbouring cells and channels mostly repeat one another, so plain correlation rewards whatever is common.
Correlating whitened encodings is close to giving each fragment its own linear discriminant against images at large.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from patchbench.arrays import Floats

_SIDE = 3
"""Of the neighbourhood that is decorrelated, in cells."""


@dataclass(frozen=True, eq=False)
class Whitening:
    mean: Floats
    """``(channels,)``."""
    filters: Floats
    """``(cells in a neighbourhood × channels, channels)``."""

    @classmethod
    def fit(cls, encodings: Sequence[Floats], shrinkage: float) -> "Whitening":
        """The middle cell's columns of (Σ + λI)^−½, where λ is `shrinkage` times the mean variance."""
        mean = np.mean([each.mean(axis=(0, 1)) for each in encodings], axis=0)
        covariance = np.zeros((_SIDE**2 * len(mean),) * 2)
        for each in encodings:
            rows = _neighbourhoods(each - mean)
            covariance += rows.T @ rows / (len(rows) * len(encodings))
        variances, axes = np.linalg.eigh(covariance)
        floor = shrinkage * variances.mean() or 1  # Blank images have no variance.
        middle = np.split(axes, _SIDE**2)[_SIDE**2 // 2]
        return cls(mean, (axes / np.sqrt(variances.clip(0) + floor) @ middle.T).astype(np.float32))

    def __call__(self, encoding: Floats) -> Floats:
        return np.asarray(_neighbourhoods(encoding - self.mean) @ self.filters).reshape(encoding.shape)


def _neighbourhoods(encoding: Floats) -> Floats:
    """One row for each cell, with the border reflected."""
    padded = np.pad(encoding, [(_SIDE // 2,) * 2] * 2 + [(0, 0)], "reflect")
    windows = sliding_window_view(padded, (_SIDE, _SIDE, encoding.shape[2]))
    return windows.reshape(-1, _SIDE**2 * encoding.shape[2])
