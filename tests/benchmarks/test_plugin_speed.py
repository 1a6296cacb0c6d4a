"""The tutorial's four-line similarity beside ``dncc``: 16 sources, 64 images, every box of 16, 24 or 40 px."""

from functools import partial
from itertools import product

import numpy as np
import skimage

import patchbench


@patchbench.similarity
def edges(image):
    return skimage.filters.sobel(image)


def test_a_four_line_plugin_beside_dncc(beside):
    corners = np.random.default_rng(0).integers(0, 320, (80, 2))
    images = [skimage.data.camera()[top : top + 144, left : left + 192].copy() for top, left in corners]
    boxes = np.array(
        [
            (source, top, left, height, width)
            for source, height, width in product(range(16), (16, 24, 40), (16, 24, 40))
            for top, left in product(range(0, 145 - height, 8), range(0, 193 - width, 8))
        ]
    )
    match = partial(patchbench.best_matches, images[:16], boxes, images[16:], radius=16)
    ours, theirs = beside(lambda: match(edges), lambda: match("dncc"))
    assert ours.scores.shape == theirs.scores.shape == (len(boxes), 64)
