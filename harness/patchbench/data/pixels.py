"""The pixels of a sample that are used: decoded, cropped, trimmed, mirrored, and summarised or resized."""

import cv2
import numpy as np

from patchbench.arrays import Pixels
from patchbench.data.dataset import Box, Sample
from patchbench.data.decoding import decode, depth_of, to_pixels
from patchbench.data.facts import THUMBNAIL, Facts
from patchbench.data.sources import array_digest
from patchbench.errors import DataError


def used_pixels(sample: Sample, content: bytes | Pixels) -> Pixels:
    return _adjusted(sample, content)[0]


def inspect(sample: Sample, content: bytes | Pixels) -> Facts:
    pixels, crop, whole, depth = _adjusted(sample, content)
    grey = _grey(pixels)
    edges = [cv2.meanStdDev(edge) for edge in (grey[:2], grey[-2:], grey[:, :2], grey[:, -2:])]
    border = tuple(round(moment.item()) for moments in edges for moment in moments)
    small = resize(resize(grey, (4 * THUMBNAIL,) * 2) if grey.size > 2**18 else grey, (THUMBNAIL,) * 2, True)
    thumbnail = cv2.normalize(small, small, 0, 255, cv2.NORM_MINMAX).round().astype(np.uint8)
    return Facts(array_digest(pixels), crop, whole, depth, border, thumbnail.tobytes())


def resize(pixels: Pixels, size: tuple[int, int], exact: bool = False) -> Pixels:
    """Average over areas along an axis that shrinks, and interpolate along one that grows.

    The result is float32 if `exact`, and otherwise of the type given.
    """
    if exact:
        pixels = pixels.astype(np.float32)
    height, width = size
    # Given one axis of each kind, OpenCV averages along neither.
    shrunk = min(width, pixels.shape[1]), min(height, pixels.shape[0])
    pixels = cv2.resize(pixels, shrunk, interpolation=cv2.INTER_AREA)
    if shrunk == (width, height):
        return pixels
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_LINEAR)


def without_padding(pixels: Pixels) -> Box:
    """What remains once rows and columns of plain white or black are cut from the edges."""
    grey = _grey(pixels)
    height, width = grey.shape
    spans = []
    for axis, length in ((1, height), (0, width)):
        # JPEG ringing leaves a few stray values in the padding.
        plain = np.maximum((grey >= 243).mean(axis), (grey <= 6).mean(axis)) >= 0.98
        kept = np.flatnonzero(~plain)
        if not kept.size or kept[-1] - kept[0] < length / 8:
            return 0, 0, height, width
        spans.append((int(kept[0]), int(kept[-1] - kept[0]) + 1))
    (top, height), (left, width) = spans
    return top, left, height, width


def _adjusted(sample: Sample, content: bytes | Pixels) -> tuple[Pixels, Box, bool, int | None]:
    values = decode(content) if isinstance(content, bytes) else content
    needed = depth_of(values)
    depth = needed if needed is None or sample.depth is None else max(needed, sample.depth)
    top, left, height, width = _inside(sample.crop, values.shape[0], values.shape[1])
    pixels = to_pixels(values[top : top + height, left : left + width], depth)
    if sample.trim:
        down, across, height, width = without_padding(pixels)
        pixels = to_pixels(pixels[down : down + height, across : across + width], None)
        top, left = top + down, left + across
    if sample.mirror:
        pixels = cv2.flip(pixels, 1)
    return pixels, (top, left, height, width), (height, width) == values.shape[:2], depth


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


def _grey(pixels: Pixels) -> Pixels:
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
