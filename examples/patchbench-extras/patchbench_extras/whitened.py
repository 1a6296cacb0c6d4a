"""A colour similarity that learns from the training images."""

from dataclasses import dataclass

import numpy as np
from pydantic import PositiveFloat, PositiveInt

import patchbench


@patchbench.similarity(colour=True)
@dataclass
class Whitened:
    """Correlation of colours, along axes on which the training pixels are uncorrelated and equally spread.

    Red, green and blue mostly repeat the brightness. Whitening gives hue as much say. An axis with less than
    `floor` of the greatest variance is not raised in full, for it may be all noise.
    """

    floor: PositiveFloat = 0.01
    stride: PositiveInt = 2

    def fit(self, images: list[np.ndarray]) -> None:
        pixels = np.concatenate([self._pooled(image).reshape(-1, 3) for image in images])
        variances, axes = np.linalg.eigh(np.cov(pixels.T))
        self.mean = pixels.mean(axis=0)
        self.transform = axes / np.sqrt(variances + self.floor * variances.max() + 1e-9) @ axes.T

    def encode(self, image: np.ndarray) -> np.ndarray:
        return (self._pooled(image) - self.mean) @ self.transform

    def _pooled(self, image: np.ndarray) -> np.ndarray:
        rows, columns = (side // self.stride for side in image.shape[:2])
        blocks = image[: rows * self.stride, : columns * self.stride]
        return blocks.reshape(rows, self.stride, columns, self.stride, 3).mean(axis=(1, 3))
