"""The engine as one function, over plain arrays."""

import os
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from patchbench.arrays import Floats, Ints, Pixels
from patchbench.errors import UsageError
from patchbench.matching import checks
from patchbench.matching.geometry import Templates
from patchbench.matching.matcher import Matcher
from patchbench.matching.pixels import checked, cropped
from patchbench.matching.types import Matches
from patchbench.registry.catalogue import load_plugin

_load_named = lru_cache(load_plugin)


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
    sources, images = _listed(sources, "sources", "Source"), _listed(images, "images", "Image")
    shapes = [each.shape[:2] for each in images]
    rows = checks.checked_boxes(boxes, [each.shape[:2] for each in sources])
    regions = checks.regions_around(rows[:, 1:], checks.checked_radius(radius), shapes)
    choice = (_load_named if isinstance(similarity, str) else load_plugin)("similarity", similarity)
    matcher = Matcher(choice, _threads()).fitted(sources)
    if choice.trait("pointwise") and matcher.stride == 1 and len(rows) == 1:
        return _one_fragment(matcher, sources, rows, images, regions)
    encodings: dict[int, Floats] = {}
    for each in *sources, *images:
        if id(each) not in encodings:
            encodings[id(each)] = matcher.encoding(each)
    templates = Templates.of([encodings[id(each)] for each in sources], rows, matcher.stride)
    return matcher.seek(templates, rows[:, 1:], [encodings[id(each)] for each in images], shapes, regions)


def _listed(images: Sequence[ArrayLike], argument: str, name: str) -> list[Pixels]:
    if isinstance(images, np.ndarray) and images.ndim < 3 and images.dtype != object:
        raise UsageError(f"{argument} must be a list of images, not one array of shape {images.shape}.")
    return [checked(each, f"{name} {k}") for k, each in enumerate(images)]


def _one_fragment(
    matcher: Matcher, sources: list[Pixels], rows: Ints, images: list[Pixels], regions: Ints
) -> Matches:
    """Encoding would take longer than matching, so it is kept to the fragment and its search window."""
    (source, top, left, height, width), (y0, x0, y1, x1) = rows[0].tolist(), regions[0].tolist()
    template = matcher.encoding(cropped(sources[source], top, left, top + height, left + width))
    y0, x0 = max(y0, 0), max(x0, 0)
    windows = [matcher.encoding(cropped(each, y0, x0, y1 + height, x1 + width)) for each in images]
    whole = np.array([[0, 0, 0, height, width]])
    shapes = [each.shape[:2] for each in windows]
    matches = matcher.seek(Templates([template], whole), whole[:, 1:], windows, shapes, checks.EVERYWHERE)
    matches.positions[0] += np.array((y0, x0), np.int32)
    return matches


def _threads() -> int:
    """The cores that this process may use, or fewer if NUMBA_NUM_THREADS or OMP_NUM_THREADS says so."""
    import numba

    limit = os.environ.get("OMP_NUM_THREADS", "")
    cores = int(numba.config.NUMBA_NUM_THREADS)
    return max(1, min(cores, int(limit))) if limit.isdecimal() else cores
