"""Scores as surprises: how far a pair stands out from the same images' scores against training images.

Some queries resemble everything, and so do some gallery images, and any two images from one camera. So a score
loses what is usual for the query against a **cohort** from the gallery image's camera, and then what is usual, after
that first step, for the gallery image against a cohort from the query's camera. This is the ZT-norm of speaker
verification without its division by the spread, which cost average precision.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from patchbench.arrays import Bools, Floats, Ints

STRANGER = -1
"""The identity of an image that did not train."""
_LOOK_ALIKES, _DECAY = 0.7, 0.6
"""Their share of what is usual, and the weight of each beside the one before."""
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

    def usual(self, scores: Floats, identities: Ints, camera: str | None) -> Floats:
        """What each image scores against its peers, ``(images, terms)`` from ``(images, cohort, terms)``.

        It is partly the mean, and partly that of the highest few, who are the look-alikes. With no peer it is 0.
        """
        peers = self.peers(identities, camera)[..., None]
        places = np.argsort(np.where(peers, -scores, np.inf), axis=1, kind="stable").argsort(axis=1)
        means = (
            (scores * weights).sum(axis=1) / np.maximum(weights.sum(axis=1), 1)
            for weights in (peers, peers * _DECAY**places)
        )
        return np.asarray((1 - _LOOK_ALIKES) * next(means) + _LOOK_ALIKES * next(means))


def draw_cohort(eligible: Bools, cameras: Sequence[str | None], size: int, rng: np.random.Generator) -> Ints:
    """Up to `size` of the eligible images from each camera."""
    by_camera: dict[str | None, list[int]] = {}
    for image in rng.permutation(np.flatnonzero(eligible)).tolist():
        by_camera.setdefault(cameras[image], []).append(image)
    each = min(size, -(-size * _MOST_CAMERAS // max(len(by_camera), 1)))
    return np.array([image for images in by_camera.values() for image in images[:each]], int)
