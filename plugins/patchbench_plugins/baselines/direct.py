"""Footnote 5 of Ferencz et al."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import NonNegativeInt, PositiveInt

import patchbench
from patchbench.arrays import Floats, Pixels
from patchbench.matching import grey
from patchbench_plugins.similarities.oriented import oriented_channels

_BLOCK = 64
"""Queries that are compared at once."""


@patchbench.baseline(tasks="car-identification")
@dataclass(frozen=True)
class Direct:
    """One correlation of whole images, over intensity and oriented channels, at the best small shift.

    Images are pooled to about `cells` cells a side, and shifted by up to `shift` of those.
    """

    cells: PositiveInt = 32
    shift: NonNegativeInt = 4

    def describe(self, images: Sequence[Pixels]) -> Floats:
        return np.stack([self._planes(grey(image)) for image in images])

    def compare(self, queries: Floats, gallery: Floats) -> Floats:
        rows, columns = queries.shape[1:3]
        shift = min(self.shift, min(rows, columns) // 4)
        centres = queries[:, shift : rows - shift, shift : columns - shift]
        scales = _window_scales(gallery, centres.shape[1:3])
        blocks = (centres[first : first + _BLOCK] for first in range(0, len(centres), _BLOCK))
        return np.concatenate(
            [(_products(_unit(block), gallery) * scales).max(axis=(1, 2)) for block in blocks]
        )

    def _planes(self, image: Floats) -> Floats:
        import cv2

        scale = min(self.cells / np.sqrt(image.size), 1)
        size = [max(round(side * scale), 1) for side in image.shape[::-1]]
        planes = [image[..., None], *np.split(np.sqrt(oriented_channels(image)), 2, axis=2)]
        pooled = [np.atleast_3d(cv2.resize(each, size, interpolation=cv2.INTER_AREA)) for each in planes]
        parts = pooled[0], np.concatenate(pooled[1:], axis=2)
        # Intensity and the eight channels get equal shares of the correlation.
        return np.concatenate([_unit(part[None])[0] for part in parts], axis=2)


def _products(templates: Floats, images: Floats) -> Floats:
    """``(templates, tops, lefts, images)``. The templates move sideways, so that no image is copied."""
    count, height, width, channels = templates.shape
    tops, lefts = images.shape[1] - height + 1, images.shape[2] - width + 1
    moved = np.zeros((count, lefts, height, images.shape[2], channels), np.float32)
    for left in range(lefts):
        moved[:, left, :, left : left + width] = templates
    bands = (images[:, top : top + height].reshape(len(images), -1) for top in range(tops))
    products = [moved.reshape(count * lefts, -1) @ band.T for band in bands]
    return np.reshape(products, (tops, count, lefts, -1)).swapaxes(0, 1)


def _window_scales(images: Floats, shape: Sequence[int]) -> Floats:
    """``(tops, lefts, images)``: what brings each window to length 1 once it is centred."""
    moments = np.array([np.einsum("nijc->nij", images), np.einsum("nijc,nijc->nij", images, images)], float)
    for axis, length in enumerate(shape, 2):
        moments = sliding_window_view(moments, length, axis).sum(axis=-1)
    sums, squares = moments.transpose(0, 2, 3, 1)
    return _scale(squares - sums**2 / (np.prod(shape) * images.shape[3]))


def _unit(planes: Floats) -> Floats:
    """Each along the first axis, centred and scaled to length 1."""
    centred = planes - planes.mean(axis=(1, 2, 3), keepdims=True)
    return np.asarray(centred * _scale(np.square(centred).sum(axis=(1, 2, 3), keepdims=True)))


def _scale(squared_length: Floats) -> Floats:
    """It is 0 for what is flat."""
    return np.asarray((squared_length > 1e-10) / np.sqrt(np.maximum(squared_length, 1e-10)), np.float32)
