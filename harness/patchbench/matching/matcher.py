"""A similarity plugin joined to the engine: what models are handed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import copy
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from patchbench.arrays import Floats, Ints, Pixels
from patchbench.errors import DataError, PluginError, UsageError
from patchbench.matching import geometry
from patchbench.matching.geometry import Templates
from patchbench.matching.pixels import checked, eight_bit, for_similarity
from patchbench.matching.scorers import OwnScoreMap, Scorer
from patchbench.matching.types import Fragment, Matches, Picture, ScoreMaps
from patchbench.registry.plugin import Choice


def learns(choice: Choice) -> bool:
    """Whether a similarity must be fitted to training images before it encodes any."""
    target = choice.plugin.target
    return isinstance(target, type) and callable(getattr(target, "fit", None))


class Matcher:
    """Encodes images and finds fragments in them, under one similarity.

    A **region** is ``(least top, least left, most top, most left)``: inclusive bounds on a fragment's
    top-left corner, which are clipped to the image. Of equal scores, the first in reading order wins.
    """

    def __init__(self, choice: Choice, threads: int = 1) -> None:
        self.choice = choice
        self.threads = threads
        self._similarity = choice.build()
        if isinstance(choice.plugin.target, type) and not hasattr(self._similarity, "encode"):
            raise PluginError(f"The {choice} is a class, so it needs a method encode(image).")

    @property
    def learns(self) -> bool:
        return learns(self.choice)

    @property
    def correlates(self) -> bool:
        """False for a similarity with its own score map, whose scores may have any range."""
        return not hasattr(self._similarity, "score_map")

    @property
    def colour(self) -> bool:
        return bool(self.choice.trait("colour"))

    @property
    def stride(self) -> int:
        """Pixels to a cell of the encoding, along each axis."""
        return self._count("stride", getattr(self._similarity, "stride", self.choice.trait("stride")))

    def fitted(self, images: Sequence[Pixels]) -> "Matcher":
        """A matcher whose similarity has learned from `images`. This one is left as it was."""
        if not self.learns:
            return self
        other = copy(self)
        other._similarity = self.choice.build()
        other._similarity.fit([for_similarity(checked(each, "An image"), self.colour) for each in images])
        return other

    def encode(self, pixels: Pixels, index: int = -1, camera: str | None = None) -> Picture:
        pixels = checked(pixels, "The image")
        height, width = pixels.shape[:2]
        stride = self.stride
        if min(height, width) < stride:
            raise DataError(
                f"An image of {height}×{width} pixels is too small for the {self.choice}, "
                f"whose stride is {stride}."
            )
        encode = self._similarity if isinstance(self._similarity, partial) else self._similarity.encode
        encoding = self._checked_encoding(encode(for_similarity(pixels, self.colour)), height, width)
        return Picture(eight_bit(pixels), encoding, index, camera)

    def cut(self, source: Picture, box: Sequence[int] | Ints) -> Fragment:
        """The fragment at ``(top, left, height, width)``, which shares no memory with its source."""
        rows = geometry.checked_boxes([[0, *box]], [source.shape])
        template = np.array(self._templates([source], rows)[0], order="C")
        return Fragment(template, tuple(rows[0, 1:].tolist()), source.index)

    def best_matches(
        self,
        sources: Sequence[Picture],
        boxes: ArrayLike,
        images: Sequence[Picture],
        radius: int | tuple[int, int] | None = None,
    ) -> Matches:
        """Seek each ``(source index, top, left, height, width)`` within `radius` of its own place."""
        rows = geometry.checked_boxes(boxes, [source.shape for source in sources])
        reach = geometry.checked_radius(radius)
        regions = geometry.regions_around(rows[:, 1:], reach, sorted({image.shape for image in images}))
        return self._best(self._templates(sources, rows), rows[:, 1:], images, regions)

    def find(
        self, fragments: Sequence[Fragment], images: Sequence[Picture], regions: Ints | None = None
    ) -> Matches:
        """Seek each fragment in its own region, or everywhere."""
        return self._best(*_unpacked(fragments), images, geometry.checked_regions(regions, len(fragments)))

    def score_maps(
        self, fragments: Sequence[Fragment], images: Sequence[Picture], regions: Ints | None = None
    ) -> Iterator[ScoreMaps]:
        """Each fragment's scores over its region, in order. The images must be of one size."""
        shapes = sorted({image.shape for image in images})
        if len(shapes) != 1:
            raise UsageError(f"Score maps need images of exactly one size, not of the sizes {shapes}.")
        templates, boxes = _unpacked(fragments)
        regions = geometry.checked_regions(regions, len(fragments))
        search = geometry.search_in(shapes[0], boxes, regions, self.stride)
        maps = self._scorer().maps(templates, self._encodings(images, templates), search.bounds)
        return (ScoreMaps(scores, search.axis(k, 0), search.axis(k, 1)) for k, scores in enumerate(maps))

    def _best(self, templates: Templates, boxes: Ints, images: Sequence[Picture], regions: Ints) -> Matches:
        encodings = self._encodings(images, templates)
        by_shape = defaultdict(list)
        for index, image in enumerate(images):
            by_shape[image.shape].append(index)
        searches = [geometry.search_in(shape, boxes, regions, self.stride) for shape in by_shape]
        sizes = [
            (np.array(members), each.bounds)
            for members, each in zip(by_shape.values(), searches, strict=True)
        ]
        scores, places = self._scorer().best(templates, encodings, sizes)
        if self.stride > 1:
            for (members, _), search in zip(sizes, searches, strict=True):
                search.to_pixels(places, members)
        return Matches(scores, places)

    def _scorer(self) -> Scorer:
        if not self.correlates:
            return OwnScoreMap(self._similarity.score_map, str(self.choice))
        from patchbench.matching.correlation import Correlation

        cells = self.choice.trait("cells")
        return Correlation(None if cells is None else self._count("cells", cells), self.threads)

    def _templates(self, sources: Sequence[Picture], rows: Ints) -> Templates:
        windows = np.concatenate([rows[:, :1], geometry.cells_of(rows[:, 1:], self.stride)], axis=1)
        return Templates(self._encodings(sources), windows)

    def _encodings(self, pictures: Sequence[Picture], templates: Templates | None = None) -> list[Floats]:
        """The kernels check no index, so whatever another similarity made must be refused here."""
        stride = self.stride
        for picture in pictures:
            (height, width), shape = picture.shape, picture.encoding.shape
            if shape[:-1] != (height // stride, width // stride):
                raise UsageError(
                    f"A picture of {height}×{width} pixels has an encoding of shape {shape}, "
                    f"which the {self.choice} did not make."
                )
        encodings = [picture.encoding for picture in pictures]
        channels = {array.shape[2] for array in [*encodings, *(templates.planes if templates else ())]}
        if len(channels) > 1:
            raise PluginError(
                f"The {self.choice} must give every image the same number of channels, "
                f"but there are encodings with {sorted(channels)}."
            )
        return encodings

    def _checked_encoding(self, returned: Any, height: int, width: int) -> Floats:
        if not isinstance(returned, np.ndarray) or returned.dtype.kind not in "buif":
            got = f"an array of {returned.dtype}" if isinstance(returned, np.ndarray) else type(returned)
            raise PluginError(f"The {self.choice} must return a NumPy array of real numbers, not {got}.")
        stride = self.stride
        rows, columns = height // stride, width // stride
        array = returned[..., None] if returned.ndim == 2 else returned
        # Slicing with a step keeps a last, partial cell, which is dropped here.
        if not (
            array.ndim == 3
            and array.shape[0] in (rows, -(-height // stride))
            and array.shape[1] in (columns, -(-width // stride))
            and array.shape[2] > 0
        ):
            raise PluginError(
                f"The {self.choice} returned the shape {returned.shape} for an image of {height}×{width}. "
                f"With stride={stride} it must be ({rows}, {columns}) or ({rows}, {columns}, channels)."
            )
        with np.errstate(over="ignore"):
            encoding = np.array(array[:rows, :columns], dtype=np.float32, order="C")
        if not (largest := np.abs(encoding).max()) <= LARGEST:
            raise PluginError(
                f"The {self.choice} returned {'NaN' if np.isnan(largest) else largest}. "
                f"Every value must be finite, and within ±{LARGEST:g}."
            )
        return encoding

    def _count(self, trait: str, value: Any) -> int:
        if not isinstance(value, Integral) or value < 1:
            raise PluginError(f"The {self.choice} has {trait}={value!r}, which is not a positive integer.")
        return int(value)


LARGEST = 1e12
"""The greatest magnitude in an encoding: sums of squares must stay within float32."""


def _unpacked(fragments: Sequence[Fragment]) -> tuple[Templates, Ints]:
    planes = [fragment.template for fragment in fragments]
    windows = np.array([(k, 0, 0, *plane.shape[:2]) for k, plane in enumerate(planes)], np.int64)
    boxes = np.array([fragment.box for fragment in fragments], np.int64)
    return Templates(planes, windows.reshape(-1, 5)), boxes.reshape(-1, 4)
