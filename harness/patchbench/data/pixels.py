"""The pixels of a sample that are used: decoded, cropped, trimmed and mirrored, then reduced or resized."""

from dataclasses import dataclass

import cv2
import numpy as np

from patchbench.arrays import Pixels
from patchbench.data.dataset import Box, Sample
from patchbench.data.decoding import decode, depth_of, to_pixels
from patchbench.errors import DataError

REDUCED = 384
"""Both sides of a large image's reduced copy. Averages over areas compose exactly for a size that divides it."""


@dataclass(frozen=True, eq=False)
class Used:
    pixels: Pixels
    crop: Box
    depth: int | None


class Decoded:
    """A source, from which any number of samples are cut."""

    def __init__(self, content: bytes | Pixels) -> None:
        self.values = decode(content) if isinstance(content, bytes) else content
        self.depth = depth_of(self.values)
        self.shape = self.values.shape[:2]

    def cut(self, sample: Sample) -> Used:
        depth = None if self.depth is None else max(self.depth, sample.depth or 0)
        top, left, height, width = _inside(sample.crop, *self.shape)
        pixels = to_pixels(self.values[top : top + height, left : left + width], depth)
        if sample.trim:
            down, across, height, width = _without_padding(pixels)
            pixels = to_pixels(pixels[down : down + height, across : across + width], None)
            top, left = top + down, left + across
        return Used(cv2.flip(pixels, 1) if sample.mirror else pixels, (top, left, height, width), depth)


def is_reduced(shape: tuple[int, ...]) -> bool:
    """Whether an image is so large that small working sizes are made from a reduced copy."""
    return shape[0] * shape[1] > 2**20 and min(shape[:2]) >= REDUCED


def reduced(pixels: Pixels) -> Pixels:
    return resize(pixels, (REDUCED, REDUCED)) if is_reduced(pixels.shape) else pixels


def resize(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    """Average over areas along an axis that shrinks, and interpolate along one that grows."""
    height, width = size
    # Given one axis of each kind, OpenCV averages along neither.
    shrunk = min(width, pixels.shape[1]), min(height, pixels.shape[0])
    pixels = cv2.resize(pixels, shrunk, interpolation=cv2.INTER_AREA)
    if shrunk == (width, height):
        return pixels
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_LINEAR)


def grey(pixels: Pixels) -> Pixels:
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def _without_padding(pixels: Pixels) -> Box:
    """What remains once rows and columns of plain white or black are cut from the edges."""
    values = grey(pixels)
    height, width = values.shape
    spans = []
    for axis, length in ((1, height), (0, width)):
        # JPEG ringing leaves a few stray values in the padding.
        plain = np.maximum((values >= 243).mean(axis), (values <= 6).mean(axis)) >= 0.98
        kept = np.flatnonzero(~plain)
        if not kept.size or kept[-1] - kept[0] < length / 8:
            return 0, 0, height, width
        spans.append((int(kept[0]), int(kept[-1] - kept[0]) + 1))
    (top, height), (left, width) = spans
    return top, left, height, width


def _inside(crop: Box | None, rows: int, columns: int) -> Box:
    """A detector's boxes often reach past the edge, so a crop is cut down to the image."""
    top, left, height, width = map(int, crop or (0, 0, rows, columns))
    bottom, right = min(top + height, rows), min(left + width, columns)
    if bottom <= max(top, 0) or right <= max(left, 0):
        raise DataError(
            f"the crop x={left}, y={top}, width={width}, height={height} "
            f"holds none of the image, which is {columns} wide and {rows} high"
        )
    return max(top, 0), max(left, 0), bottom - max(top, 0), right - max(left, 0)
