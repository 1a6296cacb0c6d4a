"""Scores as surprises: how far a pair stands out from the same images' scores against training images.

Some queries resemble everything, and so do some gallery images, and any two images from one camera. So a score is
standardised over the query's scores against a **cohort** from the gallery image's camera, and that again over the
gallery image's scores against a cohort from the query's camera. Speaker verification calls this ZT-norm.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from patchbench.arrays import Bools, Floats, Ints

STRANGER = -1
"""The identity of an image that did not train."""
_FEWEST = 8
"""A camera with fewer images in the cohort is judged against all of it."""
_MOST_CAMERAS = 3
"""Beyond this many, cameras share out the same total."""


@dataclass(frozen=True, eq=False)
class Cohort:
    identities: Ints
    cameras: Sequence[str | None]

    def peers(self, identities: Ints, camera: str | None) -> Bools:
        """``(images, cohort)``: those from `camera`, but for each image's own identity."""
        there = np.array([each == camera for each in self.cameras], bool)
        return np.asarray((there | (there.sum() < _FEWEST)) & (identities[:, None] != self.identities))

    def norms(
        self, scores: Floats, identities: Ints, camera: str | None, prior: float
    ) -> tuple[Floats, Floats]:
        """The mean and the deviation of each image's ``(images, cohort, terms)`` scores against its peers.

        One imagined peer at 0, with the deviation `prior`, keeps both sound in a cohort of a few or none.
        """
        peers = self.peers(identities, camera)[..., None]
        count = peers.sum(axis=1) + 1
        mean = (scores * peers).sum(axis=1) / count
        return mean, np.sqrt((((scores - mean[:, None]) ** 2 * peers).sum(axis=1) + prior**2) / count)


def draw_cohort(eligible: Bools, cameras: Sequence[str | None], size: int, rng: np.random.Generator) -> Ints:
    """Up to `size` of the eligible images from each camera."""
    by_camera: dict[str | None, list[int]] = {}
    for image in rng.permutation(np.flatnonzero(eligible)).tolist():
        by_camera.setdefault(cameras[image], []).append(image)
    each = min(size, -(-size * _MOST_CAMERAS // max(len(by_camera), 1)))
    return np.array([image for images in by_camera.values() for image in images[:each]], int)
