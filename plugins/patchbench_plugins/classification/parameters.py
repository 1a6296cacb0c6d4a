"""The parameters of every task that learns fragments from windows of one size."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from patchbench import UsageError
from patchbench.arrays import Ints
from patchbench.data import Dataset, working_size
from patchbench_plugins.classification.candidates import draw_candidates
from patchbench_plugins.grid import Side

_AREA = 96 * 128


@dataclass(frozen=True)
class Window:
    size: tuple[int, int]
    sides: tuple[int, ...]
    step: int
    radius: int | Literal["everywhere"]

    @property
    def search_radius(self) -> int | None:
        """`radius` as a matcher takes it: None is everywhere."""
        return None if self.radius == "everywhere" else self.radius

    def candidates(self, members: Ints, count: int, sources: int, rng: np.random.Generator) -> Ints:
        return draw_candidates(members, self.size, self.sides, self.step, count, sources, rng)


@dataclass(frozen=True)
class FragmentParameters:
    size: tuple[Side, Side] | None = None
    sides: tuple[PositiveInt, ...] | None = None
    step: PositiveInt | None = None
    radius: NonNegativeInt | Literal["everywhere"] | None = None
    candidates: Annotated[int, Field(ge=1, le=1_000_000)] = 12_000
    sources: PositiveInt = 50
    cap: PositiveInt = 100
    epsilon: NonNegativeFloat = 0.02
    share: float = 0.5
    most: PositiveInt = 150

    def window(self, dataset: Dataset) -> Window:
        """The geometry, with whatever was left unset scaled to the working size."""
        size = self.size or working_size(dataset, _AREA)
        step = self.step or (8 if min(size) >= 64 else 4 if min(size) >= 32 else 2)
        least, most = max(min(size) // 6, 2 * step), max(min(size) // 2, 2 * step)
        lengths = self.sides or tuple(range(least // step * step, most + 1, step))
        if min(lengths) > min(size):
            raise UsageError(
                f"Fragments of {min(lengths)} px do not fit in a working size of {size[0]}×{size[1]}."
            )
        return Window(size, lengths, step, min(size) // 6 if self.radius is None else self.radius)
