"""The street behind a car, and what sometimes stands in front of it. No two images share one."""

import cv2
import numpy as np

from patchbench.arrays import Pixels
from patchbench_datasets.cars._canvas import HEIGHT, WIDTH, Canvas

WALLS = np.array(
    [(186, 128, 104), (214, 200, 176), (160, 164, 170), (200, 176, 136), (150, 104, 90), (222, 220, 212)]
)


def draw_street(rng: np.random.Generator) -> Pixels:
    kerb = rng.uniform(66, 84)
    sky = np.linspace((150, 186, 222), (226, 232, 236), HEIGHT)[:, None].astype(np.uint8)
    street = Canvas(cv2.repeat(sky, 1, WIDTH))
    x = rng.uniform(-40, 0)
    while x < WIDTH:
        width = rng.uniform(50, 110)
        (_building if rng.random() < 0.6 else _trees)(street, rng, x, width, kerb)
        x += width + rng.uniform(0, 14)
    asphalt = rng.uniform(96, 132) + np.array([0, 1, 5])
    street.box(0, kerb - 9, WIDTH, 9, asphalt + np.array([62, 57, 44]))
    street.box(0, kerb, WIDTH, HEIGHT, asphalt)
    street.line([(0, kerb), (WIDTH, kerb)], asphalt * 0.7)
    lane = rng.uniform(116, 132)
    for dash in np.arange(rng.uniform(-90, 0), WIDTH, 90):
        street.line([(dash, lane), (dash + 44, lane)], (222, 220, 208), 2)
    return cv2.blur(street.image, (3, 3))


def draw_obstacle(image: Pixels, rng: np.random.Generator) -> None:
    """A lamp post, a bollard, a bush or, most often, nothing."""
    front, kind, x = Canvas(image), rng.random(), rng.uniform(10, WIDTH - 10)
    if kind < 0.14:
        shade = np.full(3, rng.uniform(60, 130))
        front.line([(x, 0), (x, HEIGHT)], shade, 6)
        front.line([(x - 1, 0), (x - 1, HEIGHT)], shade + 40)
    elif kind < 0.22:
        front.line([(x, 92), (x, HEIGHT)], (52, 56, 62), 8)
        front.box(x - 4, 97, 8, 3, (232, 228, 214))
    elif kind < 0.3:
        _foliage(front, rng, x, 120, 20)


def _building(street: Canvas, rng: np.random.Generator, x: float, width: float, kerb: float) -> None:
    wall, top = WALLS[rng.integers(len(WALLS))] * rng.uniform(0.85, 1.05), rng.uniform(-30, 22)
    street.box(x, top, width, kerb - top, wall)
    street.box(x - 1, top, width + 2, 2, wall * 0.7)
    pitch = rng.uniform(17, 26)
    for y in np.arange(top + 8, kerb - 20, pitch + 3):
        for left in np.arange(x + 7, x + width - pitch / 2 - 3, pitch):
            street.box(
                left, y, pitch / 2, pitch * 0.6, wall * 0.3 + np.array([34, 48, 62]) * rng.uniform(0.8, 1.7)
            )


def _trees(street: Canvas, rng: np.random.Generator, x: float, width: float, kerb: float) -> None:
    street.box(x - 14, kerb - 22, width + 28, 22, np.array([92, 128, 76]) * rng.uniform(0.8, 1.15))
    for trunk in x + width * rng.uniform((0.1, 0.6), (0.4, 0.9)):
        street.line([(trunk, kerb - 10), (trunk, 30)], (92, 72, 56), 4)
        _foliage(street, rng, trunk, rng.uniform(14, 36), rng.uniform(18, 27))


def _foliage(canvas: Canvas, rng: np.random.Generator, x: float, y: float, radius: float) -> None:
    green = np.array([72, 116, 62]) + rng.uniform(-12, 18, 3)
    canvas.disc(x, y, radius * 0.8, green * 0.75)
    for across, down, size in rng.uniform((-0.65, -0.65, 0.25), (0.65, 0.55, 0.45), (8, 3)):
        canvas.disc(
            x + across * radius, y + down * radius, size * radius, green * (1 - 0.45 * down - 0.15 * across)
        )
