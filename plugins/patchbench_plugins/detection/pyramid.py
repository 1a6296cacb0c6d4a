"""Scoring every window of a scene, at every scale."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count, product

import numpy as np

from patchbench.arrays import Floats, Pixels
from patchbench_plugins.classification.scanning import window_counts
from patchbench_plugins.detection.boxes import Detections

_TILE = 128
"""Windows along each side of a tile, which bounds the memory that a large scene takes."""


@dataclass(frozen=True)
class Pyramid:
    """Where windows are tried. A scale is the size of an object over that of the `window`."""

    window: tuple[int, int]
    step: int
    overhang: float
    """The share of a window that may lie past the scene's edge."""
    smallest: float = 1
    largest: float | None = 1
    """None for as large as fits."""
    per_octave: int = 1

    def scales(self, shape: tuple[int, ...]) -> Iterator[float]:
        fits = min(
            side / (length - 2 * pad)
            for side, length, pad in zip(shape, self.window, self.margins, strict=False)
        )
        for level in count():
            scale = self.smallest * 2 ** (level / self.per_octave)
            if scale > min(fits, self.largest or fits) * (1 + 1e-9):
                return
            yield scale

    @property
    def margins(self) -> tuple[int, int]:
        return round(self.window[0] * self.overhang), round(self.window[1] * self.overhang)

    def windows(self, scene: Pixels, scan: Callable[[Pixels], Floats]) -> Detections:
        """Every window with its score. `scan` gives the scores of the windows of one image, as a table."""
        boxes, scores = [np.empty((0, 4), np.float32)], [np.empty(0, np.float32)]
        for scale in self.scales(scene.shape):
            size = np.rint(np.array(scene.shape[:2]) / scale).astype(int)
            padding = [(margin, margin) for margin in self.margins] + [(0, 0)] * (scene.ndim - 2)
            table = self._table(np.pad(resized(scene, (size[0], size[1])), padding, mode="edge"), scan)
            corners = np.indices(table.shape).reshape(2, -1).T * self.step - self.margins
            here = np.column_stack([corners, np.broadcast_to(self.window, corners.shape)])
            boxes.append((here * np.tile(scene.shape[:2] / size, 2)).astype(np.float32))
            scores.append(table.ravel())
        return Detections(np.concatenate(boxes), np.concatenate(scores))

    def _table(self, image: Pixels, scan: Callable[[Pixels], Floats]) -> Floats:
        table = np.empty(window_counts(image.shape, self.window, self.step), np.float32)
        height, width = ((_TILE - 1) * self.step + side for side in self.window)
        for row, column in product(*(range(0, length, _TILE) for length in table.shape)):
            tile = image[row * self.step :, column * self.step :][:height, :width]
            table[row : row + _TILE, column : column + _TILE] = scan(tile)
        return table


def resized(image: Pixels, size: tuple[int, int]) -> Pixels:
    import cv2

    shrinks = size[0] * size[1] < image.shape[0] * image.shape[1]
    return cv2.resize(
        image, (int(size[1]), int(size[0])), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    )


def cut_out(scene: Pixels, box: Floats, window: tuple[int, int]) -> Pixels:
    """What a box holds, at the size of the window. Past the scene's edge, its border is repeated."""
    top, left, height, width = np.rint(box).astype(int)
    rows, columns = np.arange(top, top + max(height, 1)), np.arange(left, left + max(width, 1))
    return resized(scene[np.ix_(rows.clip(0, len(scene) - 1), columns.clip(0, scene.shape[1] - 1))], window)
