"""What makes one car itself: its body, paint, wheels and trim.

Cars come from a few common models and paints, as on a real road, so that many differ only in details.
"""

from dataclasses import dataclass

import numpy as np

from patchbench.arrays import Floats

# Along the car, as shares of its length from the nose: the foot and the top of the windscreen, the end of
# the roof, and the foot of the rear window. Then heights in pixels: waist, roof, and the wheels' radius.
BODIES = {
    "saloon": (0.27, 0.42, 0.70, 0.85, 48, 75, 17.0),
    "hatchback": (0.24, 0.41, 0.83, 0.97, 50, 80, 17.5),
    "estate": (0.26, 0.40, 0.91, 0.98, 48, 76, 17.0),
    "coupe": (0.31, 0.46, 0.66, 0.90, 46, 69, 17.5),
    "off-roader": (0.26, 0.37, 0.92, 0.98, 58, 89, 20.0),
    "van": (0.14, 0.29, 0.97, 0.99, 56, 94, 17.0),
    "pickup": (0.26, 0.36, 0.62, 0.65, 56, 86, 19.5),
}
BODY_SHARES = (0.30, 0.20, 0.12, 0.08, 0.14, 0.08, 0.08)
PAINTS = {
    (232, 233, 230): 0.17, (176, 181, 187): 0.20, (104, 110, 118): 0.12, (40, 42, 48): 0.11,
    (186, 36, 40): 0.11, (36, 76, 152): 0.10, (104, 152, 192): 0.04, (40, 98, 74): 0.04,
    (196, 178, 142): 0.04, (108, 32, 46): 0.03, (236, 184, 44): 0.02, (220, 108, 38): 0.02,
}  # fmt: skip
MODELS = 24


@dataclass(frozen=True)
class Model:
    body: str
    length: float
    cabin: Floats
    """The four shares of `BODIES`."""
    waist: float
    roof: float
    radius: float
    axles: tuple[float, float]
    nose: float
    """The height of the bonnet's tip, as a share of the waist's."""
    softness: float
    pillars: tuple[float, ...]
    crease: float
    lamp: float


@dataclass(frozen=True)
class Car:
    model: Model
    paint: Floats
    rim: float
    rim_shade: float
    spokes: int
    tint: float
    moulding: bool
    dark_bumpers: bool
    dark_pillars: bool
    chrome: bool
    rails: bool
    stripe: Floats | None
    marks: Floats
    """Stickers and dents ``(N, 7)``: place along and up the side, width, height, and colour."""


def design_models(rng: np.random.Generator) -> list[Model]:
    return [
        _model(rng, str(body))
        for body in (*BODIES, *rng.choice(list(BODIES), MODELS - len(BODIES), p=BODY_SHARES))
    ]


def design_car(rng: np.random.Generator, models: list[Model]) -> Car:
    paint = np.array(list(PAINTS))[rng.choice(len(PAINTS), p=list(PAINTS.values()))]
    moulding, dark_bumpers, dark_pillars, chrome, rails, striped = rng.random(6) < (
        0.4,
        0.3,
        0.5,
        0.3,
        0.25,
        0.12,
    )
    marks = rng.uniform((0.3, 0.5, 4, 3, 20, 20, 20), (0.9, 0.8, 14, 7, 240, 220, 220), (rng.poisson(0.4), 7))
    return Car(
        model=models[rng.integers(len(models))],
        paint=np.clip(paint * rng.uniform(0.93, 1.05) + rng.normal(0, 3, 3), 0, 245),
        rim=rng.uniform(0.56, 0.74),
        rim_shade=(215, 190, 160, 84)[rng.integers(4)],
        spokes=(0, 5, 5, 6, 8)[rng.integers(5)],
        tint=rng.uniform(0.55, 1.25),
        moulding=moulding,
        dark_bumpers=dark_bumpers,
        dark_pillars=dark_pillars,
        chrome=chrome,
        rails=rails,
        stripe=rng.uniform(20, 235, 3) if striped else None,
        marks=marks,
    )


def _model(rng: np.random.Generator, body: str) -> Model:
    *cabin, waist, roof, radius = BODIES[body]
    start, end = cabin[1], cabin[2]
    shares = (0.45,) if end - start < 0.33 else (0.27, 0.66)
    return Model(
        body=body,
        length=rng.uniform(190, 202) if body == "hatchback" else rng.uniform(208, 224),
        cabin=np.minimum(cabin + rng.uniform(-0.015, 0.015, 4), 0.99),
        waist=waist + rng.uniform(-2, 2),
        roof=roof + rng.uniform(-2.5, 2.5),
        radius=radius + rng.uniform(-0.8, 0.8),
        axles=(rng.uniform(0.17, 0.2), rng.uniform(0.77, 0.82)),
        nose=rng.uniform(0.76, 0.92),
        softness=rng.uniform(5, 16),
        pillars=tuple(start + (end - start) * (share + rng.uniform(-0.04, 0.04)) for share in shares),
        crease=rng.uniform(0.68, 0.88),
        lamp=rng.uniform(10, 20),
    )
