"""The small faces that come with scikit-image, which need no download."""

from dataclasses import replace
from importlib.metadata import distribution

import numpy as np

import patchbench
from patchbench.data import BACKGROUND, Dataset


@patchbench.dataset(name="lfw-faces")
def lfw_faces() -> Dataset:
    """100 faces and 100 other crops of 25×25 pixels, bundled with scikit-image."""
    # The file behind skimage.data.lfw_subset, whose import takes longer than the whole check.
    images = np.load(str(distribution("scikit-image").locate_file("skimage/data/lfw_subset.npy")))
    return replace(
        Dataset.from_arrays(images, ["face"] * 100 + [BACKGROUND] * 100),
        credit="Huang, Ramesh, Berg and Learned-Miller, Labeled Faces in the Wild, from scikit-image",
    )
