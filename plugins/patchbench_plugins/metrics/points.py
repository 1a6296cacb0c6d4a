"""Metrics of predicted points, such as the parts of a face.

The scores are ``(images, trials, parts, 2)``. The truth's extras are ``points`` ``(images, parts, 2)``, NaN for a part
that the target does not ask for; ``reach`` ``(images, 2)``, how far off a point may be along each axis; and ``size``.
"""

import numpy as np

import patchbench
from patchbench.arrays import Bools, Floats
from patchbench.evaluation import IGNORED, Prediction, Truth


def asked_parts(truth: Truth) -> Bools:
    return np.asarray(~np.isnan(truth.extras["points"]).all(axis=(0, 2)))


def hits(truth: Truth, prediction: Prediction) -> Bools:
    """``(images, trials, parts asked for)``: whether each point is within reach of the true one."""
    if "points" not in truth.extras:
        raise patchbench.Skip("it needs landmarks")
    errors = (prediction.scores - truth.extras["points"][:, None]) / truth.extras["reach"][:, None, None]
    return np.asarray(np.square(errors[:, :, asked_parts(truth)]).sum(axis=3) <= 1)


def blind_hit(truth: Truth, parts: int = 1) -> float:
    """The chance that points thrown anywhere in the image are all within reach."""
    areas = np.pi * truth.extras["reach"][truth.labels != IGNORED].prod(axis=1) / truth.extras["size"].prod()
    return float((areas.clip(max=1) ** parts).mean())


@patchbench.metric(title="Parts found", reads="outcome", chance=blind_hit)
def parts_found(truth: Truth, prediction: Prediction) -> Floats:
    """The share of an image's parts that are right, where accuracy needs them all at once."""
    return np.asarray(hits(truth, prediction).mean(axis=(1, 2)))
