import cv2
import numpy as np
import pytest


@pytest.fixture
def picture():
    """Makes a colour image with detail at every scale, unlike that of any other seed."""

    def make(seed, height=48, width=64):
        rng = np.random.default_rng(seed)
        layers = [
            cv2.resize(rng.normal(size=(side, side, 3)), (width, height), interpolation=cv2.INTER_CUBIC)
            / side**0.5
            for side in (3, 6, 12, 24)
        ]
        return cv2.normalize(sum(layers), None, 0, 255, cv2.NORM_MINMAX).astype(np.uint8)

    return make
