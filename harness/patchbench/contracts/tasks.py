"""What a task gives the harness: problems, their right answers, and the stages that answer them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np

from patchbench.data import Dataset, Split
from patchbench.evaluation import Prediction, Truth
from patchbench.registry.plugin import Choice
from patchbench.stages import ImageStages, Stage

Budget: TypeAlias = int | Literal["all"]


@dataclass(frozen=True)
class Setup:
    """One choice on each axis. An axis that the task lacks is None. Equal choices are the same object."""

    similarity: Choice
    model: Choice
    selector: Choice
    classifier: Choice
    budget: Budget


@dataclass(frozen=True, eq=False)
class Answer:
    """The result of a cell's last stage."""

    prediction: Prediction
    train_seconds: float = 0.0
    """Training within that stage. The harness adds the `share` of the stages before it."""
    query_seconds: float | None = None
    features: int | None = None


@dataclass(frozen=True, eq=False)
class Pipeline:
    answer: Stage
    """Returns an `Answer`."""
    exhibits: Mapping[Stage, tuple[str, ...]] = field(default_factory=dict)
    """Stages that return lists of exhibits, each with the axes that it depends on. They run on the first split."""


class Plan(Protocol):
    """One problem on one split."""

    @property
    def truths(self) -> Mapping[str, Truth]:
        """The right answers, for each target. Only metrics see them."""

    @property
    def settings(self) -> Mapping[str, Any]:
        """The task's parameters, with the automatic ones worked out."""

    @property
    def protocol(self) -> str:
        """How the task runs, in a few sentences for the report."""

    @property
    def images(self) -> ImageStages:
        """The images that exhibits refer to."""

    def pipeline(self, setup: Setup) -> Pipeline:
        """The stages of one cell. Equal stages are merged by the harness. Raise `Skip` if it cannot exist."""

    def baseline(self, baseline: Choice) -> Pipeline: ...


class Task(Protocol):
    """A class under ``@patchbench.task``, whose constructor's arguments are its parameters."""

    axes: Mapping[str, Sequence[Any]]
    """The default list for each axis that it has, and for ``baseline``."""
    metrics: Sequence[str]
    """The first decides which cell is best."""

    def problems(self, dataset: Dataset) -> Sequence[str]:
        """The classes to judge, or ``["all"]``. Raise `Skip` if the data does not suit the task."""

    def split(self, dataset: Dataset, problem: str, rng: np.random.Generator) -> Split: ...

    def plan(self, dataset: Dataset, problem: str, split: Split, seed: int) -> Plan: ...
