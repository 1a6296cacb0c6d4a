"""The whole image as one vector, for views so different that no patch is found again, and a metric for it.

Each horizontal band is summarised by the second moments of its pixels' edges and colours. Their matrix logarithm
makes those comparable as vectors. The metric whitens the differences within training identities, with shrinkage.
"""

from dataclasses import dataclass

import numpy as np

from patchbench.arrays import Floats, Ints, Pixels
from patchbench_plugins.aligned.edge_colour import log_colours
from patchbench_plugins.similarities.oriented import oriented_channels

_BANDS = 8
_CELLS = 40
"""Images are pooled to about this many cells a side."""
_SPREAD = 0.22
"""The σ of the weight across a band, as a share of its width, which plays down the background."""
_WITHIN, _TOTAL = 0.0015, 0.06
"""The shrinkage of each whitening, as a share of the whole variance."""
_BINNED = 0.5
"""The weight of the moments of binned colours, beside those of plain ones."""


def region_statistics(pixels: Pixels) -> Floats:
    import cv2

    image: Floats = np.atleast_3d(pixels).astype(np.float32) / 255 * np.ones(3, np.float32)
    scale = min(_CELLS / np.sqrt(image[..., 0].size), 1)
    height, width = (max(round(side * scale), 1) for side in image.shape[:2])
    signed = oriented_channels((image[..., 0] + image[..., 1] + image[..., 2]) / 3, 0.6)
    edges, image = (
        cv2.resize(each, (width, height), interpolation=cv2.INTER_AREA)
        for each in (6 * np.sqrt(signed[..., :4] + signed[..., 4:]), image)
    )
    y, x = ((np.arange(side, dtype=np.float32) + 0.5) / side for side in (height, width))
    down, across = _bells(y, _BANDS, 0.6), _bells(x, max(round(width / height), 1), _SPREAD)

    def logarithms(floor: float, *planes: Floats) -> Floats:
        features = np.dstack(planes)
        by_row = (features * across[:, None, :, None]).swapaxes(2, 3) @ features
        values, vectors = np.linalg.eigh(np.einsum("by,cyij->bcij", down, by_row, optimize=True))
        logarithm = (vectors * np.log(values.clip(0) + floor)[..., None, :]) @ vectors.swapaxes(2, 3)
        return np.asarray(logarithm[..., *np.triu_indices(features.shape[2])].ravel())

    # One part has the image's cast removed and one has not: which is steadier depends on the cameras.
    opponents, lightness = log_colours(image, 0.7)
    place = np.dstack(np.broadcast_arrays(3 * y[:, None] - 1.5, np.ones_like(x)))
    plain = logarithms(1e-3, edges, 3 * opponents, 1.5 * lightness, place)
    opponents, lightness = log_colours(image, 0)
    bins = _tents(opponents / 0.7, 7), _tents((lightness + 0.35) / 1.05, 6)
    return np.concatenate([plain, _BINNED * logarithms(3e-3, np.sqrt(edges), *bins)])


@dataclass(frozen=True, eq=False)
class Whitening:
    """(C + λI)^-½ up to a factor, for a covariance C of far fewer samples than dimensions."""

    basis: Floats
    changes: Floats

    @classmethod
    def of(cls, rows: Floats, shrinkage: float) -> "Whitening":
        variances, mixtures = np.linalg.eigh((rows @ rows.T).astype(float))
        kept = variances > 1e-5 * variances[-1] + 1e-9
        variances, ridge = variances[kept], shrinkage * variances.sum()
        basis = rows.T @ (mixtures[:, kept] / np.sqrt(variances)).astype(np.float32)
        return cls(basis, (np.sqrt(ridge / (variances + ridge)) - 1).astype(np.float32))

    def __call__(self, rows: Floats) -> Floats:
        return np.asarray(rows + (rows @ self.basis * self.changes) @ self.basis.T)


@dataclass(frozen=True, eq=False)
class RegionMetric:
    within: Whitening
    total: Whitening

    @classmethod
    def of(cls, centred: Floats, identities: Ints) -> "RegionMetric":
        same = np.equal.outer(identities, identities).astype(np.float32)
        within = Whitening.of(centred - same / same.sum(axis=1, keepdims=True) @ centred, _WITHIN)
        return cls(within, Whitening.of(within(centred), _TOTAL))

    def __call__(self, centred: Floats) -> Floats:
        """Vectors of length 1, whose product is a pair's score."""
        whitened = self.total(self.within(centred))
        return np.asarray(whitened / (np.linalg.norm(whitened, axis=-1, keepdims=True) + 1e-3))


def _bells(places: Floats, count: int, sigma: float) -> Floats:
    bells = np.exp(-0.5 * ((places * count - 0.5 - np.arange(count)[:, None]) / sigma) ** 2) + 1e-12
    return np.asarray(bells / bells.sum(axis=1, keepdims=True), np.float32)


def _tents(planes: Floats, bins: int) -> Floats:
    """Each value from -1 to 1, shared between the two nearest of its plane's `bins`."""
    apart = (planes.clip(-1, 1)[..., None] + 1) * ((bins - 1) / 2) - np.arange(bins, dtype=np.float32)
    return np.asarray(np.maximum(1 - np.abs(apart), 0)).reshape(*planes.shape[:2], -1)
