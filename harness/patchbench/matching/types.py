"""What goes into a matcher and what comes out. Positions are ``(top, left)`` in image pixels."""

from dataclasses import dataclass

from patchbench.arrays import Floats, Ints, Pixels


@dataclass(frozen=True, eq=False)
class Picture:
    """An image as a plugin sees it: without its name or its label."""

    pixels: Pixels
    """8-bit, ``(height, width)`` grey or ``(height, width, 3)`` RGB."""
    encoding: Floats
    """``(height // stride, width // stride, channels)``, float32."""
    index: int = -1
    """Its place in the data set, by which exhibits refer to it; -1 for any other image."""
    camera: str | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixels.shape[0], self.pixels.shape[1]


@dataclass(frozen=True, eq=False)
class Fragment:
    """A piece of an encoding, which can be sought without the image that it was cut from."""

    template: Floats
    box: tuple[int, int, int, int]
    """``(top, left, height, width)`` in its source."""
    source: int = -1
    """The `Picture.index` of its source."""


@dataclass(frozen=True, eq=False)
class Matches:
    """The best match of each fragment in each image."""

    scores: Floats
    """``(fragments, images)``."""
    positions: Ints
    """``(fragments, images, 2)``."""


@dataclass(frozen=True, eq=False)
class ScoreMaps:
    """One fragment's score at every position of a region, in several images of one size."""

    scores: Floats
    """``(images, len(tops), len(lefts))``."""
    tops: Ints
    lefts: Ints
