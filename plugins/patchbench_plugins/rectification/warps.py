"""Homographies to a canonical view. Points are (x, y), with pixel centres at whole numbers."""

import numpy as np

from patchbench.arrays import Floats, Pixels

_WHEELS = np.array([(0.21, 0.8), (0.79, 0.8)])
"""As shares of the view's width and height. In a view of 1 : 2, a car then fills it."""
_FINEST = 8


def moved(warp: Floats, points: Floats) -> Floats:
    projected = np.column_stack([points, np.ones(len(points))]) @ warp.T
    return np.asarray(projected[:, :2] / projected[:, 2:])


def corners(shape: tuple[int, ...]) -> Floats:
    right, bottom = shape[1] - 0.5, shape[0] - 0.5
    return np.array([(-0.5, -0.5), (right, -0.5), (right, bottom), (-0.5, bottom)])


def scaling(factors: Floats) -> Floats:
    """The warp that resizing an image by these factors of x and y amounts to."""
    x, y = factors
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def fitted(points: Floats, targets: Floats) -> Floats | None:
    """The affine warp of least squares, or the similarity if either set lies near a line. None if one is a point."""
    own, other = points - points.mean(axis=0), targets - targets.mean(axis=0)
    long, short = np.linalg.svd([own, other], compute_uv=False).T
    if long.min() < 1e-6:
        return None
    if (short > 0.15 * long).all():
        linear = np.linalg.lstsq(own, other)[0].T
    else:
        turn = np.vdot(own @ (1, 1j), other @ (1, 1j)) / (own**2).sum()
        linear = np.array([[turn.real, -turn.imag], [turn.imag, turn.real]])
    return np.vstack(
        [np.column_stack([linear, targets.mean(axis=0) - linear @ points.mean(axis=0)]), (0, 0, 1)]
    )


def side_view(wheels: Floats, size: tuple[int, int]) -> Floats | None:
    """The warp that puts the first wheel on the left and the second on the right, mirroring if it must."""
    mirror = np.diag([1.0 if wheels[0, 0] <= wheels[1, 0] else -1.0, 1, 1])
    warp = fitted(moved(mirror, wheels), _WHEELS * size[::-1] - 0.5)
    return None if warp is None else warp @ mirror


def framed(warp: Floats, shape: tuple[int, ...], longest: int) -> tuple[Floats, tuple[int, int]]:
    """`warp`, moved and scaled to show a whole image of `shape` at a side of at most `longest`; and that size."""
    outline = moved(warp, corners(shape))
    extent = np.ptp(outline, axis=0)
    scale = min(longest, max(shape[:2])) / extent.max()
    left, top = outline.min(axis=0) * scale + 0.5
    width, height = np.maximum(extent * scale, 1).round().astype(int).tolist()
    return np.array([[scale, 0, -left], [0, scale, -top], [0, 0, 1]]) @ warp, (height, width)


def warped(pixels: Pixels, warp: Floats, size: tuple[int, int]) -> Pixels:
    """Where the warp shrinks the image, pixels are averaged. Beyond its edges, the edges go on."""
    import cv2

    seen = moved(np.linalg.inv(warp), corners(size))
    shrinks = np.linalg.norm(seen - np.roll(seen, 1, axis=0), axis=1).sum() / (2 * sum(size))
    fine = int(np.clip(np.round(shrinks), 1, _FINEST))
    finer, canvas = scaling(np.full(2, fine)) @ warp, (fine * size[1], fine * size[0])
    large = cv2.warpPerspective(pixels, finer, canvas, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    return cv2.resize(large, size[::-1], interpolation=cv2.INTER_AREA)
