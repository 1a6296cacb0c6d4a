"""The simplest thing that often works for re-identification."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import patchbench
from patchbench.arrays import Floats, Pixels


@patchbench.baseline(tasks="car-identification")
@dataclass(frozen=True)
class ColourHistogram:
    """The Bhattacharyya coefficient of joint HSV histograms, weighted towards the image's centre.

    `spread` is the weight's standard deviation, as a share of each side.
    """

    bins: tuple[int, int, int] = (12, 8, 8)
    spread: float = 0.25

    def describe(self, images: Sequence[Pixels]) -> Floats:
        return np.sqrt([self._histogram(image) for image in images]).astype(np.float32)

    def compare(self, queries: Floats, gallery: Floats) -> Floats:
        return queries @ gallery.T

    def _histogram(self, image: Pixels) -> Floats:
        import cv2

        rgb = image if image.ndim == 3 else np.dstack([image] * 3)
        levels = (cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV_FULL) * np.array(self.bins)) >> 8
        cells = np.ravel_multi_index(tuple(levels.reshape(-1, 3).T), self.bins)
        down, across = (np.exp(-0.5 * (np.linspace(-0.5, 0.5, n) / self.spread) ** 2) for n in rgb.shape[:2])
        counts = np.bincount(cells, np.outer(down, across).ravel(), minlength=int(np.prod(self.bins)))
        return np.asarray(counts / counts.sum())
