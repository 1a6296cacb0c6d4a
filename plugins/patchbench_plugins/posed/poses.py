"""Mirrored and rescaled copies of an image, in its own window."""

from dataclasses import dataclass

import numpy as np

from patchbench.arrays import Pixels

ZOOMS = (0.8, 1.25)


@dataclass(frozen=True)
class Pose:
    """A change about the image's centre. What it uncovers is filled by reflection."""

    zoom: float = 1
    mirrored: bool = False

    def __call__(self, pixels: Pixels) -> Pixels:
        import cv2

        height, width = pixels.shape[:2]
        scales = np.array([-self.zoom if self.mirrored else self.zoom, self.zoom], float)
        shift = (1 - scales) * [width - 1, height - 1] / 2
        warp = np.column_stack([np.diag(scales), shift])
        return cv2.warpAffine(pixels, warp, (width, height), borderMode=cv2.BORDER_REFLECT)


def other_poses(mirror: bool, zooms: tuple[float, ...]) -> list[Pose]:
    return [Pose(mirrored=True)] * mirror + [Pose(zoom) for zoom in zooms]
