"""The simplest thing that often works for re-identification."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat

import patchbench
from patchbench.arrays import Floats, Pixels

_SMOOTHING = 0.6
"""In bins. Without it, a slight change of light moves a car's whole body to the next bin."""


@patchbench.baseline(tasks="car-identification")
@dataclass(frozen=True)
class ColourHistogram:
    """The cosine between joint RGB histograms, weighted towards the image's centre.

    `spread` is the weight's standard deviation, as a share of each side. Counts are raised to `power`, so that
    small patches of colour count beside the road and the body.
    """

    bins: Annotated[int, Field(ge=1, le=64)] = 16
    spread: Annotated[float, Field(ge=0.01)] = 0.25
    power: PositiveFloat = 0.4

    def describe(self, images: Sequence[Pixels]) -> Floats:
        return np.array(
            [self._histogram(each if each.ndim == 3 else np.dstack([each] * 3)) for each in images]
        )

    def compare(self, queries: Floats, gallery: Floats) -> Floats:
        return queries @ gallery.T

    def _histogram(self, image: Pixels) -> Floats:
        from scipy.ndimage import gaussian_filter

        shape = (self.bins,) * 3
        cells = np.ravel_multi_index(tuple(image.reshape(-1, 3).T.astype(int) * self.bins >> 8), shape)
        down, across = (
            np.exp(-0.5 * (np.linspace(-0.5, 0.5, n) / self.spread) ** 2) for n in image.shape[:2]
        )
        counts = np.bincount(cells, np.outer(down, across).ravel(), self.bins**3).astype(np.float32)
        heights = gaussian_filter(counts.reshape(shape), _SMOOTHING).ravel() ** self.power
        return np.asarray(heights / np.linalg.norm(heights))
