"""Each camera's homography, from the data set or from the user's file."""

import tomllib
from pathlib import Path

import numpy as np

from patchbench import DataError
from patchbench.arrays import Floats
from patchbench.data import Dataset
from patchbench.errors import unknown_name
from patchbench_plugins.rectification.warps import corners


def calibrations_of(dataset: Dataset, file: Path | None) -> list[Floats]:
    """One for each sample. A camera without one is taken to face the object squarely."""
    known = {**dataset.calibrations, **(_read(file, dataset.cameras) if file else {})}
    warps = [np.asarray(known.get(sample.viewpoint or "", np.eye(3))) for sample in dataset.samples]
    for sample, warp in zip(dataset.samples, warps, strict=True):
        depths = corners(sample.shape) @ warp[2, :2] + warp[2, 2]
        if depths.min() * depths.max() <= 0:
            raise DataError(
                f"The calibration of {sample.viewpoint}{f' in {file}' if file else ''} puts its horizon inside "
                f"{sample.name}. It must take (column, row, 1) of that image to the plane of the object's side."
            )
    return warps


def _read(file: Path, cameras: tuple[str, ...]) -> dict[str, Floats]:
    try:
        entries = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise DataError(f"Cannot read the calibrations in {file}: {error}.") from None
    warps = {}
    for camera, rows in entries.items():
        if camera not in cameras:
            raise DataError(f"{file}: {unknown_name('camera', camera, cameras)}")
        try:
            warp = np.array(rows, float)
        except (TypeError, ValueError):
            warp = np.empty(0)
        if warp.shape != (3, 3) or not np.isfinite(warp).all() or np.linalg.matrix_rank(warp) < 3:
            raise DataError(
                f"{file}: {camera} is {rows!r:.200}, which is no invertible matrix of 3 rows of 3."
            )
        warps[camera] = warp
    return warps
