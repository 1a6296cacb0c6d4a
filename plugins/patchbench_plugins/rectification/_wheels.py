"""Finding the two wheels of a car that is seen squarely from the side.

A wheel is a set of concentric edges, so around its centre the gradients point along the radius, in or out. With
directions as doubled angles, that agreement is one linear filter, run over a pyramid so that every wheel meets it
at one size. Of the peaks, the wheels are the pair that is level, a wheelbase apart, and alike.
"""

import cv2
import numpy as np

from patchbench.arrays import Floats

_RADIUS = 7
"""Of a tyre, in the pixels of the pyramid's level at which it is found."""
_WIDTHS = _RADIUS * np.geomspace(9, 42, 12)
"""Of the levels. An image is from 9 to 42 radii wide."""
_WHEELBASE = (5.5, 10.5)
"""In radii."""
_STEEPEST = np.tan(np.radians(8))
_FAINT = 0.04
"""The gradient, in deviations of the image for each pixel, at which an edge counts half."""
_PEAKS = 16
LEAST_SCORE = 0.3


def find_wheels(image: Floats) -> Floats | None:
    """The centres ``(2, 2)`` as (x, y), left one first, in a float32 grey image; None if no pair is convincing."""
    score, wheels = best_pair(image)
    return wheels if score >= LEAST_SCORE else None


def best_pair(image: Floats) -> tuple[float, Floats]:
    image = (image - image.mean()) / max(float(image.std()), 1e-3)
    best = 0.0, np.zeros((2, 2))
    for width in _WIDTHS:
        size = np.round([width, width * image.shape[0] / image.shape[1]]).astype(int)
        if width > 2 * image.shape[1] or not 2 * _RADIUS < size[1] < 4 * width:
            continue
        method = cv2.INTER_AREA if width < image.shape[1] else cv2.INTER_CUBIC
        score, centres = _pair_in(cv2.resize(image, size.tolist(), interpolation=method))
        if score > best[0]:
            best = score, (centres + 0.5) * image.shape[::-1] / size - 0.5
    return best


def _pair_in(level: Floats) -> tuple[float, Floats]:
    response = _roundness(level)
    rows, columns = np.nonzero(
        (response == cv2.dilate(response, np.ones((5, 5), np.uint8))) & (response > 0.1)
    )
    strongest = np.argsort(-response[rows, columns], kind="stable")[:_PEAKS]
    rows, columns = rows[strongest], columns[strongest]
    across, down = columns - columns[:, None], rows - rows[:, None]
    plausible = (across >= _WHEELBASE[0] * _RADIUS) & (across <= _WHEELBASE[1] * _RADIUS)
    plausible &= np.abs(down) <= _STEEPEST * across
    if not plausible.any():
        return 0.0, np.zeros((2, 2))
    centres = np.array(
        [_refined(response, *peak) for peak in zip(rows.tolist(), columns.tolist(), strict=True)]
    )
    discs = np.array([cv2.getRectSubPix(level, _DISTANCE.shape, each.tolist())[_DISC] for each in centres])
    discs -= discs.mean(axis=1, keepdims=True)
    discs /= np.linalg.norm(discs, axis=1, keepdims=True) + 1e-6
    strength = response[rows, columns]
    scores = plausible * np.sqrt(np.outer(strength, strength)) * (2 + discs @ discs.T) / 3
    # Rows of windows and the wheels of neighbours are alike too, but the car in question is large and central.
    off_centre = (columns + columns[:, None]) / level.shape[1] - 1
    scores *= np.exp(-(off_centre**2) / 2) * (np.abs(across) / level.shape[1]) ** 0.25
    pair = list(np.unravel_index(scores.argmax(), scores.shape))
    return float(scores.max()), centres[pair]


_Y, _X = np.mgrid[-_RADIUS - 1 : _RADIUS + 2, -_RADIUS - 1 : _RADIUS + 2]
_DISTANCE = np.hypot(_X, _Y)
_DISC = _DISTANCE <= _RADIUS
_RING = np.exp(-(((_DISTANCE / _RADIUS - 0.72) / 0.3) ** 2)) * (_DISTANCE > 0)
_TYRE = np.exp(-(((_DISTANCE / _RADIUS - 0.9) / 0.15) ** 2))
_RADIAL = _RING / _RING.sum() * np.exp(2j * np.arctan2(_Y, _X))


def _roundness(level: Floats) -> Floats:
    """Up to 1 at a wheel's centre. Upright and diagonal edges must both agree, within a dark tyre."""
    right, down = (cv2.Scharr(level, cv2.CV_32F, dx, 1 - dx, scale=1 / 32) for dx in (1, 0))
    energy = right**2 + down**2 + _FAINT**2
    upright = cv2.filter2D((right**2 - down**2) / energy, -1, _RADIAL.real, borderType=cv2.BORDER_CONSTANT)
    diagonal = cv2.filter2D(2 * right * down / energy, -1, _RADIAL.imag, borderType=cv2.BORDER_CONSTANT)
    darkness = 1 / (1 + np.exp(np.minimum(2 * cv2.filter2D(level, -1, _TYRE / _TYRE.sum()) - 1, 30)))
    return np.asarray(2 * np.sqrt(np.maximum(upright, 0) * np.maximum(diagonal, 0)) * darkness)


def _refined(response: Floats, row: int, column: int) -> Floats:
    """A peak's (x, y), at the top of a parabola along each axis."""
    around = cv2.getRectSubPix(response, (3, 3), (float(column), float(row)))
    before, peak, after = np.array([around[1], around[:, 1]]).T
    return np.asarray((column, row) + (after - before) / np.maximum(2 * (2 * peak - before - after), 1e-6))
