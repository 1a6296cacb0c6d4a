"""Drawing a car squarely from the side, facing left, with the reflections of one moment."""

import cv2
import numpy as np

from patchbench.arrays import Floats, Pixels
from patchbench_datasets.cars._canvas import HEIGHT, WIDTH, Canvas, clouds, rounded
from patchbench_datasets.cars._design import Car, Model

GROUND = 112
SILL = 11
PLASTIC = (38, 39, 42)


def draw_car(car: Car, rng: np.random.Generator) -> tuple[Pixels, Floats]:
    """An RGBA image with its shadow, and the ``(x, y)`` of the front and the rear wheel."""
    model = car.model
    side = Canvas(_paintwork(car, rng))
    _trim(side, car)
    _windows(side, car, rng)
    opacity = Canvas(np.zeros((HEIGHT, WIDTH), np.uint8))
    shadow = _place(
        model, [(-0.01, 0), (0.03, SILL + 2), (0.97, SILL + 2), (1.02, 0), (0.95, -6), (0.04, -6)]
    )
    opacity.polygon(shadow, [rng.uniform(150, 215)])
    body = Canvas(np.zeros_like(opacity.image))
    body.polygon(_outline(model), [255])
    colours = cv2.multiply(side.image, cv2.merge([body.image] * 3), scale=1 / 255)
    whole = Canvas(cv2.merge([colours, cv2.max(cv2.blur(opacity.image, (9, 5)), body.image)]))
    _fittings(whole, car)
    wheels = _place(model, [(axle, model.radius) for axle in model.axles])
    for x, y in wheels:
        _wheel(whole, car, x, y, rng.uniform(0, 2 * np.pi))
    return whole.image, wheels


def _place(model: Model, points: list[tuple[float, float]]) -> Floats:
    """From shares of the length and heights above the road to the canvas."""
    placed: Floats = np.array(points) * (model.length, -1) + ((WIDTH - model.length) / 2, GROUND)
    return placed


def _outline(model: Model) -> Floats:
    screen, front, back, deck = model.cabin
    waist, roof = model.waist, model.roof
    upper = [
        (0.012, waist * model.nose),
        (screen, waist + 2),
        (front, roof - 1),
        ((front + back) / 2, roof + 1.5),
    ]
    upper += [(back, roof - 1), (deck, waist + 3)] + [(0.99, waist + 1)] * int(deck < 0.94)
    lower = [
        (1.003, waist * 0.5),
        (0.985, SILL + 3),
        (0.8, SILL),
        (0.2, SILL),
        (0.01, SILL + 1),
        (-0.005, waist * 0.5),
    ]
    return rounded(_place(model, upper + lower), model.softness)


def _paintwork(car: Car, rng: np.random.Generator) -> Pixels:
    """Darker towards the sill, with the sky along the shoulder and the street mirrored in the doors."""
    model = car.model
    heights = GROUND - np.arange(HEIGHT, dtype=np.float32)
    crease = model.crease * model.waist
    levels = [SILL, SILL + 9, crease - 2, crease + 1, model.waist, model.roof - 5, model.roof]
    shade = np.interp(heights, levels, [0.55, 0.8, 0.88, 1.04, 0.98, 0.95, 1.06])
    sheen = np.interp(heights, levels, [0, 0, 3, 24, 12, 8, 36])
    column = (shade[:, None, None] * car.paint + sheen[:, None, None]).astype(np.float32)
    street = rng.uniform(4, 13) * clouds(rng, 9, 7) + rng.uniform(1, 5) * clouds(rng, 14, 26)
    return cv2.add(cv2.repeat(column, 1, WIDTH), cv2.merge([street] * 3), dtype=cv2.CV_8U)


def _trim(side: Canvas, car: Car) -> None:
    model, seam = car.model, car.paint * 0.5
    waist = model.waist
    if car.stripe is not None:
        side.line(_place(model, [(0.1, waist * 0.72), (1, waist * 0.8)]), car.stripe, 3)
    if car.moulding:
        side.line(_place(model, [(0.28, waist * 0.5), (0.7, waist * 0.51)]), PLASTIC, 2)
    if car.dark_bumpers:
        side.polygon(
            _place(
                model,
                [(-0.1, 0), (-0.1, 26), (0.2, 26), (0.2, 15), (0.8, 15), (0.8, 28), (1.1, 28), (1.1, 0)],
            ),
            (58, 59, 62),
        )
    doors = [max(model.cabin[0] + 0.03, 0.29), *model.pillars]
    for door in doors:
        side.line(_place(model, [(door, waist), (door - 0.008, waist * 0.6), (door, SILL + 5)]), seam)
    for door in doors[1:]:
        handle = _place(model, [(door - 0.06, waist - 7), (door - 0.025, waist - 7)])
        side.line(handle, (225, 228, 232) if car.chrome else seam * 0.7, 2)
    for along, up, width, height, *colour in car.marks:
        x, y = _place(model, [(along, up * waist)])[0]
        side.box(x, y, width, height, colour)
    tip, lamp = waist * model.nose, model.lamp / model.length
    side.polygon(
        _place(model, [(-0.02, tip - 3), (lamp + 0.01, tip - 1), (lamp * 0.7, tip - 8), (-0.02, tip - 10)]),
        (246, 242, 220),
    )
    side.polygon(
        _place(
            model,
            [(1.02, waist - 3), (1 - lamp, waist - 4), (1 - lamp * 0.6, waist - 11), (1.02, waist - 13)],
        ),
        (200, 28, 30),
    )
    side.line(_place(model, [(0.01, 22), (0.045, 22)]), (240, 160, 40), 2)
    for x, y in _place(model, [(axle, model.radius) for axle in model.axles]):
        side.disc(x, y, model.radius + 5, PLASTIC if car.dark_bumpers else car.paint * 0.97 + 10)
        side.disc(x, y, model.radius + 3, (12, 12, 14))


def _windows(side: Canvas, car: Car, rng: np.random.Generator) -> None:
    model = car.model
    screen, front, back, deck = model.cabin
    low, high = model.waist + 1, model.roof - 5
    rear = [(back - 0.025, high), (max(deck - 0.06, back - 0.02), low + 2)]
    if model.body == "van" and not car.chrome:  # A panel van.
        rear = [(model.pillars[0], high), (model.pillars[0], low)]
    opening = rounded(_place(model, [(screen + 0.035, low), (front + 0.015, high), *rear]), 5)
    sky = (
        np.interp(GROUND - np.arange(HEIGHT), [low, high], [0.6, 1.25])[:, None, None]
        * (62, 82, 98)
        * car.tint
    )
    glare = rng.uniform(5, 20) * clouds(rng, 4, 14)
    glass = Canvas(
        cv2.add(cv2.repeat(sky.astype(np.float32), 1, WIDTH), cv2.merge([glare] * 3), dtype=cv2.CV_8U)
    )
    x, y = _place(model, [(model.pillars[0] - 0.05 + rng.uniform(-0.01, 0.01), low + 10)])[0]
    glass.disc(x, y, 5, (30, 30, 34))
    glass.disc(x + 2, y + 12, 8, (26, 28, 34))
    for pillar in model.pillars:
        bar = _place(model, [(pillar, low - 2), (pillar + 0.008, high + 2)])
        glass.line(bar, (20, 21, 24) if car.dark_pillars else car.paint * 0.95, 4)
    mask = Canvas(np.zeros((HEIGHT, WIDTH), np.uint8))
    mask.polygon(opening, [255])
    cv2.copyTo(glass.image, (mask.image > 127).view(np.uint8), side.image)
    side.line(np.r_[opening, opening[:1]], (214, 218, 222) if car.chrome else (24, 25, 28))


def _fittings(whole: Canvas, car: Car) -> None:
    """What stands out from the body: the mirror and the roof rails."""
    model = car.model
    screen, front, back, _ = model.cabin
    x, y = _place(model, [(screen + 0.075, model.waist + 3)])[0]
    whole.line([(x - 2, y), (x + 2, y - 1)], PLASTIC if car.dark_bumpers else car.paint * 0.8, 5)
    if car.rails:
        feet = [
            (front + 0.05, model.roof),
            (front + 0.07, model.roof + 4),
            (back - 0.06, model.roof + 4),
            (back - 0.04, model.roof),
        ]
        whole.line(_place(model, feet), PLASTIC, 2)


def _wheel(whole: Canvas, car: Car, x: float, y: float, turn: float) -> None:
    radius, metal = car.model.radius, np.full(3, car.rim_shade)
    rim = radius * car.rim
    whole.disc(x, y, radius, (30, 30, 33))
    whole.disc(x, y, rim, metal)
    whole.disc(x, y, rim - 1.8, (34, 35, 38) if car.spokes else metal * 0.85)
    for angle in turn + np.arange(car.spokes) * 2 * np.pi / max(car.spokes, 1):
        whole.line(
            [(x, y), (x + (rim - 2) * np.cos(angle), y + (rim - 2) * np.sin(angle))],
            metal,
            2 if car.spokes < 8 else 1,
        )
    whole.disc(x, y, 2.6, metal * 1.08)
