"""The whole-image method that extended fragments have to beat."""

from collections.abc import Sequence

import numpy as np

import patchbench
from patchbench.arrays import Floats, Pixels
from patchbench.matching import grey
from patchbench_plugins.views.activations import unit_rows


@patchbench.baseline(tasks="view-identification")
class CentredCorrelation:
    """Correlation of whole images, each less the training mean of its view."""

    def fit(self, queries: Sequence[Pixels], gallery: Sequence[Pixels]) -> None:
        self.query_mean, self.gallery_mean = _rows(queries).mean(axis=0), _rows(gallery).mean(axis=0)

    def compare(self, queries: Sequence[Pixels], gallery: Sequence[Pixels]) -> Floats:
        first, second = _rows(queries) - self.query_mean, _rows(gallery) - self.gallery_mean
        return np.asarray(unit_rows(first) @ unit_rows(second).T)


def _rows(images: Sequence[Pixels]) -> Floats:
    return unit_rows(np.stack([grey(image).ravel() for image in images]))
