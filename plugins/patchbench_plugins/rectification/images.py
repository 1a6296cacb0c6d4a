"""A data set's images in one canonical view, with a count of those that could not be brought into it."""

import logging
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from patchbench import DataError
from patchbench.arrays import Floats, Ints, Pixels
from patchbench.data import Dataset, Sample, read_images, some
from patchbench.matching import grey
from patchbench.stages import ImageStages
from patchbench_plugins.rectification.calibrations import calibrations_of
from patchbench_plugins.rectification.warps import corners, fitted, framed, moved, scaling, side_view, warped

Rectify: TypeAlias = Literal["wheels", "found-wheels", "landmarks"]
Warps: TypeAlias = list[Floats | None]
WHEELS = ("front_wheel", "rear_wheel")
_SEARCHED = 400
"""The longest side at which an image is searched for wheels."""


def rectified(
    dataset: Dataset, how: Rectify, calibrations: Path | None, size: tuple[int, int], train: Ints
) -> tuple[ImageStages, str]:
    """The images, and a sentence on how they were warped."""
    if how == "landmarks":
        warps = _by_landmarks(dataset, calibrations_of(dataset, calibrations), size, train)
        said = _account(dataset, warps, "its landmarks, to their mean places in the training images")
    else:
        content = tuple(np.ravel(calibrations_of(dataset, calibrations)).tolist())
        warps, said = _by_wheels(dataset, how == "wheels", content, size)
    if any(warp is None for warp in warps):
        _warn_once(dataset, said)
    return ImageStages(dataset, size, read_rectified, warps), said


def read_rectified(samples: Sequence[Sample], size: tuple[int, int], details: Warps) -> list[Pixels]:
    return [
        read_images([sample], size)[0] if warp is None else warped(read_images([sample], None)[0], warp, size)
        for sample, warp in zip(samples, details, strict=True)
    ]


def wheels_in(pixels: Pixels, calibration: Floats) -> Floats | None:
    """The (x, y) of the left and the right wheel in an image, which is searched with its perspective undone."""
    from patchbench_plugins.rectification._wheels import find_wheels

    warp, size = framed(calibration, pixels.shape, _SEARCHED)
    found = find_wheels(grey(warped(pixels, warp, size)))
    return None if found is None else moved(np.linalg.inv(warp), found)


@lru_cache(maxsize=4)
def _by_wheels(
    dataset: Dataset, trust_given: bool, calibrations: tuple[float, ...], size: tuple[int, int]
) -> tuple[Warps, str]:
    """Every split asks for the same."""
    warps: Warps = []
    given = [trust_given and set(WHEELS) <= sample.landmarks.keys() for sample in dataset.samples]
    for sample, known, calibration in zip(
        dataset.samples, given, np.reshape(calibrations, (-1, 3, 3)), strict=True
    ):
        wheels = _points(sample, WHEELS) if known else wheels_in(read_images([sample], None)[0], calibration)
        warp = None if wheels is None else side_view(moved(calibration, wheels), size)
        warps.append(None if warp is None else warp @ calibration)
    means = f"its wheels, which were given for {sum(given):,} and sought in {given.count(False):,}"
    return warps, _account(dataset, warps, means)


def _by_landmarks(dataset: Dataset, calibrations: list[Floats], size: tuple[int, int], train: Ints) -> Warps:
    places: dict[str, list[Floats]] = {}
    for index in train.tolist():
        sample, calibration = dataset.samples[index], calibrations[index]
        outline = moved(calibration, corners(sample.shape))
        to_view = scaling(size[::-1] / np.ptp(outline, axis=0))
        points = moved(calibration, _points(sample, list(sample.landmarks))) - outline.min(axis=0) - 0.5
        for name, point in zip(sample.landmarks, moved(to_view, points), strict=True):
            places.setdefault(name, []).append(point)
    if len(places) < 2:
        raise DataError(
            f"rectify=landmarks needs at least two parts, but the training images of {dataset.name} have "
            f"{len(places)}. Give a manifest the columns <part>_x and <part>_y."
        )
    means = {name: np.mean(points, axis=0) for name, points in places.items()}
    warps: Warps = []
    for sample, calibration in zip(dataset.samples, calibrations, strict=True):
        names = sorted(sample.landmarks.keys() & means.keys())
        points, targets = (
            moved(calibration, _points(sample, names)),
            np.array([means[name] for name in names]),
        )
        warp = fitted(points, targets) if len(names) > 1 else None
        warps.append(None if warp is None else warp @ calibration)
    return warps


def _points(sample: Sample, names: Sequence[str]) -> Floats:
    return np.array([sample.landmarks[name][::-1] for name in names], float).reshape(-1, 2)


def _account(dataset: Dataset, warps: Warps, means: str) -> str:
    kept = [sample.name for sample, warp in zip(dataset.samples, warps, strict=True) if warp is None]
    failed = f" That failed for {len(kept):,} of {len(warps):,}, whose crops were kept: {some(kept)}."
    return f"Each image of {dataset.name} was rectified by {means}.{failed if kept else ''}"


@lru_cache(maxsize=16)
def _warn_once(dataset: Dataset, text: str) -> None:
    logging.getLogger(__name__).warning("Warning: %s", text)
