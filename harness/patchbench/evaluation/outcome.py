"""What a cell answered on a test split, and what the right answers were."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from patchbench.arrays import Floats, Ints

IGNORED = -1
"""The label of a sample or pair that no metric counts."""


@dataclass(frozen=True, eq=False)
class Truth:
    """The right answers for one target on one split."""

    labels: Ints
    """1, 0 or `IGNORED`: ``(images,)`` in classification, ``(queries, gallery)`` in identification.

    With several classes they run from 0. A task that scores whole rows, such as scenes, gives each a 1.
    """
    rows: Ints
    """The index in the data set of each row's image."""
    row_units: Ints
    """The identity or group of each row, numbered alike in every split. Statistics resample these."""
    columns: Ints | None = None
    column_units: Ints | None = None
    extras: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Whatever else a task's metrics need, such as true boxes."""
    score_shape: tuple[int | None, ...] | None = None
    """The shape of `Prediction.scores` where it is not that of `labels`. None allows any length."""


@dataclass(frozen=True, eq=False)
class Prediction:
    """A cell's raw answers on one split. They serve every target of that split."""

    scores: Floats
    """Shaped like `Truth.labels`. Higher means a member of the class, or a match."""
    threshold: float | None = None
    """Learned in training: a score above it is a yes."""
    extras: Mapping[str, NDArray[Any]] = field(default_factory=dict)
