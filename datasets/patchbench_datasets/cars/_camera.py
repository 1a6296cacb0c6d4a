"""Photographing drawn cars: pose, perspective, light, blur and noise.

A car's side is a plane. Its pose is a similarity within that plane, and each camera is one fixed homography
of it, so the camera's inverse and the two wheels undo the whole warp exactly.
"""

import cv2
import numpy as np

from patchbench.arrays import Floats, Pixels
from patchbench_datasets.cars._canvas import HEIGHT, WIDTH, clouds
from patchbench_datasets.cars._car import draw_car
from patchbench_datasets.cars._design import Car, design_car, design_models
from patchbench_datasets.cars._street import draw_obstacle, draw_street

SIZE = HEIGHT // 2, WIDTH // 2
HALVE = np.array([[0.5, 0, -0.25], [0, 0.5, -0.25], [0, 0, 1]])
"""From the canvas to the finished image, with pixel centres at whole numbers in both."""
CASTS = np.array([(1.04, 1.0, 0.94), (0.93, 0.97, 1.02)])
# Where each camera moves the canvas's corners at full perspective, clockwise from the top left.
CORNER_SHIFTS = np.array(
    [[(6, -10), (-34, 14), (-22, -36), (22, 10)], [(44, 30), (-2, -16), (-18, 10), (22, -18)]], np.float32
)


def photograph_all(
    shots: list[tuple[int, int]], perspective: float, seed: int
) -> tuple[Pixels, Floats, Floats]:
    """For each ``(car, camera)``, an image and both wheels as ``(row, column)``; then the calibrations."""
    corners = np.array([(0, 0), (WIDTH, 0), (WIDTH, HEIGHT), (0, HEIGHT)], np.float32)
    views = [
        cv2.getPerspectiveTransform(corners, corners + np.float32(perspective) * each)
        for each in CORNER_SHIFTS
    ]
    models = design_models(np.random.default_rng([seed, 0]))
    images, wheels = np.empty((len(shots), *SIZE, 3), np.uint8), np.empty((len(shots), 2, 2))
    for index, (number, camera) in enumerate(shots):
        car = design_car(np.random.default_rng([seed, 1, number]), models)
        rng = np.random.default_rng([seed, 2 + camera, number])
        images[index], wheels[index] = _photograph(car, views[camera], CASTS[camera], rng)
    return images, wheels, np.array([HALVE @ np.linalg.inv(HALVE @ view) for view in views])


def _photograph(car: Car, view: Floats, cast: Floats, rng: np.random.Generator) -> tuple[Pixels, Floats]:
    layer, wheels = draw_car(car, rng)
    pose = np.eye(3)
    pose[:2] = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT * 0.7), rng.normal(0, 0.9), rng.uniform(0.94, 1.04))
    pose[:2, 2] += rng.uniform((-9, -5), (9, 4))
    layer = cv2.warpPerspective(layer, view @ pose, (WIDTH, HEIGHT))
    street = cv2.warpPerspective(draw_street(rng), view, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT)
    behind = cv2.multiply(street, cv2.merge([255 - layer[..., 3]] * 3), scale=1 / 255)
    scene = cv2.add(behind, cv2.cvtColor(layer, cv2.COLOR_RGBA2RGB))
    draw_obstacle(scene, rng)
    scene = cv2.GaussianBlur(scene, (5, 5), rng.uniform(0.3, 1.0))
    image = cv2.resize(scene, SIZE[::-1], interpolation=cv2.INTER_AREA).astype(np.float32)
    light = rng.uniform(0.82, 1.1) * (1 + 0.07 * clouds(rng, 2, 4, SIZE))
    image *= light[..., None] * (cast * rng.uniform(0.97, 1.03, 3)).astype(np.float32)
    image += rng.uniform(0, 10) + 2 * rng.standard_normal((*SIZE, 1), np.float32)
    seen = cv2.perspectiveTransform(wheels[None], HALVE @ view @ pose)[0]
    return image.clip(0, 255).astype(np.uint8), seen[:, ::-1]
