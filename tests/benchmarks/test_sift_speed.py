"""Dense SIFT beside OpenCV's ``compute``: a descriptor for a 24 px patch at every second pixel."""

import cv2
import numpy as np
import skimage.data

import patchbench
from patchbench.matching import Matcher

SIDE = 24


def test_dense_sift(beside):
    """Ours also correlates each descriptor with one fragment's, since it never stores them."""
    image = skimage.data.camera()[100:244, 150:342].copy()
    matcher = Matcher(patchbench.load_plugin("similarity", "sift"))
    fragment = matcher.cut(matcher.encode(image), (40, 80, SIDE, SIDE))
    tops, lefts = (range(0, length - SIDE + 1, 2) for length in image.shape)
    middle = (SIDE - 1) / 2
    points = [cv2.KeyPoint(left + middle, top + middle, SIDE / 6, 0) for top in tops for left in lefts]
    sift = cv2.SIFT_create()
    ours, descriptors = beside(
        lambda: next(matcher.score_maps([fragment], [matcher.encode(image)])).scores.ravel(),
        lambda: sift.compute(image, points)[1],
        rounds=10,
    )
    centred = descriptors - descriptors.mean(axis=1, keepdims=True)
    theirs = centred @ centred[20 * len(lefts) + 40] / np.linalg.norm(centred, axis=1)
    assert ours.argmax() == theirs.argmax()
    assert np.corrcoef(ours, theirs)[0, 1] > 0.7  # OpenCV also weights by a Gaussian, and clips.
