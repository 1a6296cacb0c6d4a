"""The tutorial's four-line similarity beside ``dncc``: 16 sources, 64 images, every box of 16, 24 or 40 px."""

from itertools import product

import numpy as np
import pytest
import skimage
from threadpoolctl import threadpool_limits

import patchbench


@patchbench.similarity
def edges(image):
    return skimage.filters.sobel(image)


@pytest.mark.benchmark(group="a plugin on the tuned path", min_rounds=10, warmup=True, warmup_iterations=1)
@pytest.mark.parametrize("similarity", [edges, "dncc"], ids=["edges", "dncc"])
def test_edges(benchmark, monkeypatch, similarity):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    corners = np.random.default_rng(0).integers(0, 320, (80, 2))
    images = [skimage.data.camera()[top : top + 144, left : left + 192].copy() for top, left in corners]
    boxes = [
        (source, top, left, height, width)
        for source, height, width in product(range(16), (16, 24, 40), (16, 24, 40))
        for top, left in product(range(0, 145 - height, 8), range(0, 193 - width, 8))
    ]
    with threadpool_limits(1):
        found = benchmark(patchbench.best_matches, images[:16], np.array(boxes), images[16:], similarity, 16)
    assert found.scores.shape == (len(boxes), 64)
