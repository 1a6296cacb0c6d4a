"""The task ``car-identification``: its parameters and its protocol."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

import patchbench
from patchbench import Skip, UsageError
from patchbench.data import Dataset, Split, split_identities, working_size
from patchbench.stages import ImageStages
from patchbench_plugins.grid import DEFAULT_AXES, Side, grid_boxes
from patchbench_plugins.identification.pair_stages import Geometry
from patchbench_plugins.identification.plan import IdentificationPlan
from patchbench_plugins.rectification.images import Rectify, rectified

_AREA = 96 * 96
_SIDE_VIEW = 64, 128
MOST_PATCHES = 2000


@patchbench.task
@dataclass(frozen=True)
class CarIdentification:
    """Which gallery image shows the query's object? Its own patches decide (Ferencz et al.)."""

    size: tuple[Side, Side] | None = None
    patch: Annotated[int, Field(ge=2)] | None = None
    step: PositiveInt | None = None
    radius: NonNegativeInt | None = None
    train: int | float = 0.5
    rectify: Rectify | None = None
    calibrations: str | None = None

    axes: ClassVar[Mapping[str, Sequence[Any]]] = DEFAULT_AXES | {
        "model": ["gamma"],
        "baseline": ["direct", "colour-histogram"],
    }
    metrics: ClassVar[Sequence[str]] = ("rank1", "rank5", "map", "pair_ap", "auc", "eer", "open_set")

    def problems(self, dataset: Dataset) -> Sequence[str]:
        if all(sample.identity is None for sample in dataset.samples):
            raise Skip("it needs images with identities")
        return ["all"]

    def split(self, dataset: Dataset, problem: str, rng: np.random.Generator) -> Split:
        return split_identities(dataset, rng, self.train)

    def layout(self, dataset: Dataset) -> tuple[dict[str, Any], Geometry]:
        """`size`, `patch`, `step` and `radius`, with those left unset suited to the data; and the patches they give."""
        by_wheels = self.rectify in ("wheels", "found-wheels")
        size = self.size or (_SIDE_VIEW if by_wheels else working_size(dataset, _AREA))
        step = self.step or (8 if min(size) >= 48 else 4 if min(size) >= 24 else 2)
        patch, radius = self.patch or 2 * step, min(size) // 4 if self.radius is None else self.radius
        if patch > min(size):
            raise UsageError(f"Patches of {patch} px do not fit in a working size of {size[0]}×{size[1]}.")
        boxes = grid_boxes(size, patch, patch, step)
        if len(boxes) > MOST_PATCHES:
            raise UsageError(
                f"A query would have {len(boxes):,} patches, of at most {MOST_PATCHES:,}. Raise step."
            )
        return {"size": size, "patch": patch, "step": step, "radius": radius}, Geometry(boxes, radius)

    def plan(self, dataset: Dataset, problem: str, split: Split, seed: int) -> IdentificationPlan:
        if self.calibrations and not self.rectify:
            raise UsageError(
                f"calibrations={self.calibrations} has no effect without rectify. Set rectify=wheels."
            )
        layout, geometry = self.layout(dataset)
        (size, patch, step, radius), boxes = layout.values(), geometry.boxes
        settings = {name: value for name, value in asdict(self).items() if value is not None} | layout
        protocol = (
            f"Images were resized to {size[0]}×{size[1]} px. Each query was covered with {len(boxes)} patches of "
            f"{patch} px, {step} px apart, which were ordered before any matching and sought within {radius} px of "
            "their own places. No identity was in both training and test."
        )
        images = ImageStages(dataset, size)
        if self.rectify:
            file = Path(self.calibrations) if self.calibrations else None
            images, said = rectified(dataset, self.rectify, file, size, split.train)
            protocol = f"{said} {protocol}"
        return IdentificationPlan(images, split, seed, geometry, settings, protocol)
