"""A similarity plugin joined to the engine: what models are handed."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from patchbench.arrays import Floats, Ints, Pixels
from patchbench.errors import PluginError, UsageError
from patchbench.matching import checks, geometry
from patchbench.matching.encoder import Encoder, learns
from patchbench.matching.geometry import Shape, Templates
from patchbench.matching.pixels import checked, eight_bit
from patchbench.matching.scorers import OwnScoreMap, Scorer
from patchbench.matching.types import Fragment, Matches, Picture, ScoreMaps
from patchbench.registry.plugin import Choice


class Matcher(Encoder):
    """Encodes images and finds fragments in them, under one similarity.

    A **region** is ``(least top, least left, most top, most left)``: inclusive bounds on a fragment's
    top-left corner, which are clipped to the image. Of equal scores, the first in reading order wins.
    """

    def __init__(self, choice: Choice, threads: int = 1) -> None:
        super().__init__(choice)
        self.threads = threads

    @property
    def learns(self) -> bool:
        return learns(self.choice)

    @property
    def correlates(self) -> bool:
        """False for a similarity with its own score map, whose scores may have any range."""
        return not hasattr(self.similarity, "score_map")

    def encode(self, pixels: Pixels, index: int = -1, camera: str | None = None) -> Picture:
        pixels = checked(pixels, "The image")
        return Picture(eight_bit(pixels), self.encoding(pixels), index, camera)

    def cut(self, source: Picture, box: Sequence[int] | Ints) -> Fragment:
        """The fragment at ``(top, left, height, width)``, which shares no memory with its source."""
        rows = checks.checked_boxes([[0, *box]], [source.shape])
        template = np.array(Templates.of(self._encodings([source]), rows, self.stride)[0], order="C")
        return Fragment(template, tuple(rows[0, 1:].tolist()), source.index)

    def best_matches(
        self,
        sources: Sequence[Picture],
        boxes: ArrayLike,
        images: Sequence[Picture],
        radius: int | tuple[int, int] | None = None,
    ) -> Matches:
        """Seek each ``(source index, top, left, height, width)`` within `radius` of its own place."""
        rows = checks.checked_boxes(boxes, [each.shape for each in sources])
        shapes = [each.shape for each in images]
        regions = checks.regions_around(rows[:, 1:], checks.checked_radius(radius), shapes)
        templates = Templates.of(self._encodings(sources), rows, self.stride)
        return self.seek(templates, rows[:, 1:], self._encodings(images), shapes, regions)

    def find(
        self, fragments: Sequence[Fragment], images: Sequence[Picture], regions: Ints | None = None
    ) -> Matches:
        """Seek each fragment in its own region, or everywhere."""
        (templates, boxes), shapes = self._unpacked(fragments), [each.shape for each in images]
        regions = checks.checked_regions(regions, boxes, shapes)
        return self.seek(templates, boxes, self._encodings(images), shapes, regions)

    def score_maps(
        self, fragments: Sequence[Fragment], images: Sequence[Picture], regions: Ints | None = None
    ) -> Iterator[ScoreMaps]:
        """Each fragment's scores over its region, in order. The images must be of one size."""
        shapes = sorted({image.shape for image in images})
        if len(shapes) != 1:
            raise UsageError(f"Score maps need images of exactly one size, not of the sizes {shapes}.")
        templates, boxes = self._unpacked(fragments)
        regions = checks.checked_regions(regions, boxes, shapes)
        search = geometry.search_in(shapes[0], boxes, regions, self.stride)
        encodings = self._encodings(images)
        maps = self._scorer(templates, encodings).maps(templates, encodings, search.bounds)
        return (ScoreMaps(scores, search.axis(k, 0), search.axis(k, 1)) for k, scores in enumerate(maps))

    def seek(
        self, templates: Templates, boxes: Ints, encodings: list[Floats], shapes: list[Shape], regions: Ints
    ) -> Matches:
        """What the other methods come to, once their arguments are checked. `shapes` are the images', in pixels."""
        stride = self.stride
        by_shape: dict[Shape, list[int]] = {}
        for index, shape in enumerate(shapes):
            by_shape.setdefault(shape, []).append(index)
        searches = [
            (np.array(some), geometry.search_in(shape, boxes, regions, stride))
            for shape, some in by_shape.items()
        ]
        matches = self._scorer(templates, encodings).best(
            templates, encodings, [(some, each.bounds) for some, each in searches]
        )
        for some, search in searches if stride > 1 else ():
            search.to_pixels(matches.positions, some)
        return matches

    def _scorer(self, templates: Templates, encodings: list[Floats]) -> Scorer:
        if len(channels := {array.shape[2] for array in (*encodings, *templates.planes)}) > 1:
            raise PluginError(
                f"The {self.choice} must give every image the same number of channels, "
                f"but there are encodings with {sorted(channels)}."
            )
        if not self.correlates:
            return OwnScoreMap(self.similarity.score_map, str(self.choice))
        from patchbench.matching.engine.correlation import Correlation

        cells = self.choice.trait("cells")
        return Correlation(None if cells is None else self.count("cells", cells), self.threads)

    def _encodings(self, pictures: Sequence[Picture]) -> list[Floats]:
        """The kernels check no index, so whatever another similarity made must be refused here."""
        stride = self.stride
        for picture in pictures:
            (height, width), shape = picture.shape, picture.encoding.shape
            if shape[:-1] != (height // stride, width // stride):
                raise UsageError(
                    f"A picture of {height}×{width} pixels has an encoding of shape {shape}, "
                    f"which the {self.choice} did not make."
                )
        return [picture.encoding for picture in pictures]

    def _unpacked(self, fragments: Sequence[Fragment]) -> tuple[Templates, Ints]:
        planes = [fragment.template for fragment in fragments]
        rows = [(k, 0, 0, *plane.shape[:2]) for k, plane in enumerate(planes)]
        windows = np.array(rows, np.int64).reshape(-1, 5)
        boxes = np.array([fragment.box for fragment in fragments], np.int64).reshape(-1, 4)
        if (foreign := geometry.cells_of(boxes, self.stride)[:, 2:] != windows[:, 3:]).any():
            fragment = fragments[int(foreign.any(axis=1).argmax())]
            raise UsageError(
                f"A fragment with the box {fragment.box} has a template of shape {fragment.template.shape}, "
                f"which the {self.choice} did not cut."
            )
        return Templates(planes, windows), boxes
