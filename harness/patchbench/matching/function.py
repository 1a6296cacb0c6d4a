"""The engine as one function, over plain arrays."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from patchbench.errors import UsageError
from patchbench.matching.matcher import Matcher
from patchbench.matching.pixels import checked
from patchbench.matching.types import Matches
from patchbench.registry.catalogue import load_plugin


def best_matches(
    sources: Sequence[ArrayLike],
    boxes: ArrayLike,
    images: Sequence[ArrayLike],
    similarity: Any = "ncc",
    radius: int | tuple[int, int] | None = None,
) -> Matches:
    """Cut fragments from `sources`, and find where each fits best in each of `images`.

    `sources` and `images` are lists of grey, RGB or RGBA arrays, of any sizes. `boxes` has one integer row
    ``(source index, top, left, height, width)`` for each fragment. Each is sought wholly inside each image,
    within `radius` pixels of its own place on both axes, or everywhere for None. `similarity` is a name such
    as ``"dncc[sigma=2]"``, or a decorated function or class. One that learns is fitted to the sources.

    The result has ``scores`` (fragments × images) and ``positions`` (fragments × images × 2: top, left).
    Of equal scores, the first in reading order wins.
    """
    for name, value in ("sources", sources), ("images", images):
        if isinstance(value, np.ndarray) and value.ndim < 3 and value.dtype != object:
            raise UsageError(f"{name} must be a list of images, not one array of shape {value.shape}.")
    sources = [checked(each, f"Source {k}") for k, each in enumerate(sources)]
    images = [checked(each, f"Image {k}") for k, each in enumerate(images)]
    matcher = Matcher(load_plugin("similarity", similarity), _threads()).fitted(sources)
    distinct = {id(each): each for each in [*sources, *images]}
    pictures = {key: matcher.encode(each) for key, each in distinct.items()}
    return matcher.best_matches(
        [pictures[id(each)] for each in sources], boxes, [pictures[id(each)] for each in images], radius
    )


def _threads() -> int:
    """The cores that this process may use, or fewer if NUMBA_NUM_THREADS or OMP_NUM_THREADS says so."""
    import numba

    limit = os.environ.get("OMP_NUM_THREADS", "")
    cores = int(numba.config.NUMBA_NUM_THREADS)
    return max(1, min(cores, int(limit))) if limit.isdecimal() else cores
