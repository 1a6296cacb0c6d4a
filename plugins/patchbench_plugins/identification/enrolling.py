"""For models that do their own matching, and prepare each gallery image for it once.

Such a model has ``enrol(gallery, matcher)``, which returns the pictures with whatever it has added to them, and
``bi_patches(pairs, patches, matcher)``, which says where it found the patches. It is given no table of matches.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from patchbench import Choice
from patchbench.arrays import Ints
from patchbench.contracts import BiPatches, IdentificationModel, PairMatcher, Pairs
from patchbench.matching import Picture
from patchbench.stages import PictureStages, Stage, inline, stage

_CHUNK = 128
"""Images that are enrolled at once."""


def enrols(model: Choice | IdentificationModel) -> bool:
    return hasattr(model.plugin.target if isinstance(model, Choice) else model, "enrol")


def enrol_gallery(model: Any, gallery: Sequence[Picture], matcher: PairMatcher) -> list[Picture]:
    chunks = (gallery[first : first + _CHUNK] for first in range(0, len(gallery), _CHUNK))
    return [each for chunk in chunks for each in (model.enrol(chunk, matcher) if enrols(model) else chunk)]


def found_by(model: Any, pairs: Pairs, patches: Ints, matcher: PairMatcher) -> BiPatches:
    own = getattr(model, "bi_patches", None)
    return own(pairs, patches, matcher) if own else matcher.bi_patches(pairs, patches)


class GalleryStages:
    """A test gallery, enrolled in chunks that all blocks of queries share."""

    def __init__(
        self, model: Choice, fitted: Stage, pictures: PictureStages, gallery: Ints, matcher: Any
    ) -> None:
        self.gallery = gallery
        self.chunks = [
            stage(enrol_gallery, blame=model, model=fitted, gallery=pictures.take(some), matcher=matcher)
            for some in np.split(gallery, range(_CHUNK, len(gallery), _CHUNK))
        ]

    def take(self, run: Ints) -> Any:
        """An argument that arrives as these images, which are consecutive in the gallery."""
        first, last = np.searchsorted(self.gallery, run[[0, -1]]).tolist()
        chunks = self.chunks[first // _CHUNK : last // _CHUNK + 1]
        return inline(_cut, chunks=chunks, start=first % _CHUNK, count=len(run))


def _cut(chunks: Sequence[Sequence[Picture]], start: int, count: int) -> list[Picture]:
    return list(chain(*chunks))[start : start + count]
