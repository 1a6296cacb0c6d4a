"""Footnote 5 of Ferencz et al."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

import patchbench
from patchbench.arrays import Floats, Pixels
from patchbench.matching import grey
from patchbench_plugins.similarities.oriented import oriented_channels


@patchbench.baseline(tasks="car-identification")
@dataclass(frozen=True)
class Direct:
    """One correlation of whole images, over intensity and oriented channels, at the best small shift.

    Images are pooled to about `cells` cells a side, and shifted by up to `shift` of those.
    """

    cells: int = 32
    shift: int = 4

    def describe(self, images: Sequence[Pixels]) -> Floats:
        return np.stack([self._planes(grey(image)) for image in images])

    def compare(self, queries: Floats, gallery: Floats) -> Floats:
        rows, columns = queries.shape[1:3]
        shift = min(self.shift, min(rows, columns) // 4)

        def windows(planes: Floats, top: int, left: int) -> Floats:
            inner = planes[:, top : top + rows - 2 * shift, left : left + columns - 2 * shift]
            return _unit(inner.reshape(len(planes), -1))

        centres = windows(queries, shift, shift)
        best = np.full((len(queries), len(gallery)), -1, np.float32)
        for top, left in product(range(2 * shift + 1), repeat=2):
            np.maximum(best, centres @ windows(gallery, top, left).T, out=best)
        return best

    def _planes(self, image: Floats) -> Floats:
        import cv2

        scale = min(self.cells / np.sqrt(image.size), 1)
        size = [max(round(side * scale), 1) for side in image.shape[::-1]]
        planes = [image[..., None], *np.split(np.sqrt(oriented_channels(image)), 2, axis=2)]
        pooled = [np.atleast_3d(cv2.resize(each, size, interpolation=cv2.INTER_AREA)) for each in planes]
        parts = pooled[0], np.concatenate(pooled[1:], axis=2)
        # Intensity and the eight channels get equal shares of the correlation.
        return np.concatenate([_unit(part.reshape(1, -1)).reshape(part.shape) for part in parts], axis=2)


def _unit(rows: Floats) -> Floats:
    """Each row centred and scaled to length 1, or 0 if it is flat."""
    centred = rows - rows.mean(axis=1, keepdims=True)
    length = np.sqrt(np.einsum("ij,ij->i", centred, centred))[:, None]
    centred *= np.where(length > 1e-5, 1 / np.maximum(length, 1e-5), 0)
    return np.asarray(centred)
