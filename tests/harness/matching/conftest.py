import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view


def described(windows, cells):
    """The compared values of windows ``(..., channels, height, width)``, as rows."""
    if cells:
        for axis in (-2, -1):
            size = windows.shape[axis]
            count = min(cells, size)
            step = size // count
            windows = sliding_window_view(windows, size - (count - 1) * step, axis).mean(axis=-1)
            windows = windows.take(np.arange(count) * step, axis)
    return windows.reshape(*windows.shape[:-3], -1)


def unit(rows):
    mean = rows.mean(axis=-1, keepdims=True)
    norm = np.linalg.norm(rows - mean, axis=-1, keepdims=True)
    flat = norm <= 1e-7 * np.sqrt(rows.shape[-1]) * np.maximum(np.abs(mean), 1)
    return (rows - mean) / np.where(flat, np.inf, norm)


@pytest.fixture(scope="session")
def reference():
    """Pearson's correlation of a template with every window of an encoding, plainly and in float64."""

    def scores(template, encoding, cells=None):
        template, encoding = np.atleast_3d(template).astype(float), np.atleast_3d(encoding).astype(float)
        windows = sliding_window_view(encoding, template.shape[:2], axis=(0, 1))
        return unit(described(windows, cells)) @ unit(described(np.moveaxis(template, -1, 0), cells))

    return scores


@pytest.fixture(params=["direct", "fourier", "tiled"])
def path(request, monkeypatch):
    """Makes one path free and the others dear, so that it takes whatever it can."""
    from patchbench.matching.engine import costs

    monkeypatch.setattr(costs, "PRODUCT", 0.0 if request.param == "direct" else 1e9)
    monkeypatch.setattr(costs, "tiled", lambda *given: 1.0 if request.param == "tiled" else 1e30)
    monkeypatch.setattr(costs, "tiled_plan", lambda *given: 0.0)
    return request.param
