"""Smooth shapes on an image, placed to a fraction of a pixel. Points are ``(x, y)``."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import cv2
import numpy as np

from patchbench.arrays import Floats, Ints, Pixels

HEIGHT, WIDTH = 128, 256
"""Everything is drawn at twice the size of the finished image."""

Colour: TypeAlias = Sequence[float] | Floats
Points: TypeAlias = Sequence[Sequence[float]] | Floats
_BITS = 3


@dataclass(frozen=True)
class Canvas:
    """Draws opaquely on a grey, RGB or RGBA image."""

    image: Pixels

    def polygon(self, points: Points, colour: Colour) -> None:
        cv2.fillPoly(self.image, [_fixed(points)], _opaque(colour), cv2.LINE_AA, _BITS)

    def line(self, points: Points, colour: Colour, width: int = 1) -> None:
        cv2.polylines(self.image, [_fixed(points)], False, _opaque(colour), width, cv2.LINE_AA, _BITS)

    def disc(self, x: float, y: float, radius: float, colour: Colour) -> None:
        centre = round(x * 2**_BITS), round(y * 2**_BITS)
        cv2.circle(self.image, centre, round(radius * 2**_BITS), _opaque(colour), -1, cv2.LINE_AA, _BITS)

    def box(self, x: float, y: float, width: float, height: float, colour: Colour) -> None:
        cv2.rectangle(
            self.image, (round(x), round(y)), (round(x + width), round(y + height)), _opaque(colour), -1
        )


def rounded(corners: Points, radius: float) -> Floats:
    """A closed outline whose corners are replaced by parabolas that start `radius` away."""
    points = np.asarray(corners, float)
    ends = []
    for step in (-1, 1):
        edges = points[(np.arange(len(points)) + step) % len(points)] - points
        ends.append(points + edges * np.minimum(0.5, radius / (np.hypot(*edges.T) + 1e-9))[:, None])
    t = np.array([0, 0.25, 0.5, 0.75, 1])[:, None, None]
    curve: Floats = (1 - t) ** 2 * ends[0] + 2 * t * (1 - t) * points + t**2 * ends[1]
    return curve.transpose(1, 0, 2).reshape(-1, 2)


def clouds(
    rng: np.random.Generator, rows: int, columns: int, size: tuple[int, int] = (HEIGHT, WIDTH)
) -> Floats:
    """Smooth noise of about unit spread, with about `rows` by `columns` blobs."""
    return cv2.resize(
        rng.standard_normal((rows, columns), np.float32), size[::-1], interpolation=cv2.INTER_CUBIC
    )


def _fixed(points: Points) -> Ints:
    return np.asarray(np.rint(np.multiply(points, 2**_BITS)), np.int32)


def _opaque(colour: Colour) -> tuple[float, ...]:
    return (*map(float, colour), 255.0)
