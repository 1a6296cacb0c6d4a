"""Generated cars: side views from two cameras, for the demo and for tests that need the truth."""

from collections.abc import Sequence
from pathlib import Path

import patchbench
from patchbench.arrays import Floats
from patchbench.data import Dataset, Sample, keep_arrays, kept_arrays
from patchbench.errors import UsageError

CAMERAS = ("cam_a", "cam_b")
MOST_IMAGES = 100_000


@patchbench.dataset(name="generated-cars")
def generated_cars(
    identities: int = 175,
    distractors: int = 0,
    train: int | None = None,
    perspective: float = 0.15,
    seed: int = 0,
) -> Dataset:
    """Drawn cars, each seen from the side by two cameras, with their true wheels and calibrations.

    `distractors` are further cars that only the gallery's camera sees. `train` identities train, by default
    half. `perspective` runs from 0, for cameras that face the road squarely, to 1.
    """
    if identities < 1 or distractors < 0 or seed < 0 or 2 * identities + distractors > MOST_IMAGES:
        raise UsageError(
            f"generated-cars makes 2 to {MOST_IMAGES:,} images from a seed of 0 or more; "
            f"got identities={identities}, distractors={distractors} and seed={seed}."
        )
    if not 0 <= perspective <= 1:
        raise UsageError(f"The perspective of generated-cars runs from 0 to 1, got {perspective}.")
    shots = [(car, camera) for car in range(identities) for camera in (0, 1)]
    shots += [(identities + car, 1) for car in range(distractors)]
    images, wheels, calibrations = _photographs(shots, perspective, seed)
    samples = (
        Sample(
            f"{CAMERAS[camera]}/{car:04d}",
            image,
            identity=f"{car:04d}",
            camera=CAMERAS[camera],
            distractor=car >= identities,
            landmarks={"front_wheel": tuple(front), "rear_wheel": tuple(rear)},
        )
        for (car, camera), image, (front, rear) in zip(shots, images, wheels.tolist(), strict=True)
    )
    return Dataset(
        "generated-cars",
        tuple(samples),
        generated=True,
        credit="Drawn by patchbench",
        settings={"car-identification": {"train": 0.5 if train is None else train}},
        notes=("These images are generated, not photographs.",),
        calibrations=dict(zip(CAMERAS, calibrations, strict=True)),
    )


def _photographs(shots: list[tuple[int, int]], perspective: float, seed: int) -> Sequence[Floats]:
    """The images, wheels and calibrations, drawn once for each version of this package's code."""
    code = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    key = repr((code, shots, perspective, seed))
    if kept := kept_arrays(key):
        return kept
    from patchbench_datasets.cars._camera import photograph_all

    return keep_arrays(key, photograph_all(shots, perspective, seed))
