"""The contents of a run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from patchbench.arrays import Pixels
from patchbench.data import Split
from patchbench.errors import UsageError
from patchbench.evaluation import Measurement, MetricInfo, Prediction, Truth
from patchbench.exhibits import Exhibit

if TYPE_CHECKING:
    import pandas as pd

    from patchbench.results.leaderboard import Leaderboard

Status: TypeAlias = Literal["ok", "skipped", "failed", "timeout"]
AXES = ("similarity", "model", "selector", "classifier", "budget")
COSTS = ("train_seconds", "query_seconds", "features")
FAULTS: Mapping[Status, str] = {"failed": "failed", "timeout": "timed out", "skipped": "skipped"}
"""How each status but ``ok`` reads in a sentence, the gravest first."""


@dataclass(frozen=True, order=True)
class Combination:
    """A label on each axis. A baseline has only its `model`."""

    similarity: str = ""
    model: str = ""
    selector: str = ""
    classifier: str = ""
    budget: str = ""

    @property
    def labels(self) -> tuple[str, ...]:
        """In the order of `AXES`."""
        return self.similarity, self.model, self.selector, self.classifier, self.budget

    def __str__(self) -> str:
        return " · ".join(filter(None, self.labels))


@dataclass(frozen=True, eq=False)
class Cell:
    """One combination on one split."""

    combination: Combination
    status: Status
    baseline: bool = False
    reason: str = ""
    """Why it is not ``ok``, naming the plugin at fault."""
    traceback: str = ""
    measurements: Mapping[str, Measurement] = field(default_factory=dict)
    """For each target."""
    prediction: Callable[[], Prediction] | None = None
    """Reads the raw scores, which are too many to hold for every cell at once."""
    train_seconds: float | None = None
    query_seconds: float | None = None
    features: int | None = None
    """How many fragments or patches the budget came to."""


@dataclass(frozen=True, eq=False)
class Shown:
    """An exhibit and whom it is about. An axis that makes no difference to it is empty."""

    about: Combination
    exhibit: Exhibit


@dataclass(frozen=True, eq=False)
class Problem:
    """One task on one split of one data set, for one class where there are several."""

    task: str
    dataset: str
    name: str
    """The class, or ``all``."""
    number: int
    """Which of the repeated splits, from 0."""
    split: Split
    truths: Mapping[str, Truth]
    """For each target."""
    metrics: tuple[MetricInfo, ...]
    """The first decides, unless the reader picks another."""
    settings: Mapping[str, Any]
    """The task's effective parameters."""
    protocol: str
    """How the task ran, in a few sentences."""
    cells: tuple[Cell, ...]
    exhibits: tuple[Shown, ...] = ()
    images: Sequence[Pixels] = ()
    """Each sample of the data set as the task saw it. Problems of one task and data set share the object."""

    def target_name(self, target: str) -> str:
        """What results call one of `truths`: the class, the subset, or both."""
        return " / ".join(dict.fromkeys(each for each in (self.name, target) if each != "all")) or "all"


@dataclass(frozen=True, eq=False)
class DatasetRecord:
    name: str
    samples: Mapping[str, Sequence[str | None]]
    """The columns ``name``, ``digest``, ``label``, ``identity``, ``camera`` and ``group``."""
    generated: bool
    credit: str
    notes: tuple[str, ...]
    warnings: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Run:
    configuration: Mapping[str, Any]
    """The effective experiment, with every default filled in."""
    command: str
    """The command line that reproduces it."""
    environment: Mapping[str, Any]
    """``versions`` of packages, and ``hardware``."""
    plugins: Mapping[str, str]
    """A digest of each plugin's code, under a name such as ``similarity ncc``."""
    datasets: tuple[DatasetRecord, ...]
    problems: tuple[Problem, ...]

    def frame(self) -> "pd.DataFrame":
        """The rows of ``results.csv``."""
        from patchbench.results.rows import results_frame

        return results_frame(self)

    @cached_property
    def leaderboards(self) -> "list[Leaderboard]":
        """The statistics of each task, data set and target."""
        from patchbench.results.leaderboard import leaderboards

        return leaderboards(self)

    def leaderboard(
        self, task: str | None = None, dataset: str | None = None, target: str | None = None
    ) -> "Leaderboard":
        """The one leaderboard that fits. Among several targets, the default is ``all``."""
        found = [
            each
            for each in self.leaderboards
            if task in (None, each.task) and dataset in (None, each.dataset) and target in (None, each.target)
        ]
        if len({(each.task, each.dataset) for each in found}) == 1:
            found = [each for each in found if each.target == "all"] or found
        if len(found) != 1:
            known = "; ".join(str((each.task, each.dataset, each.target)) for each in self.leaderboards)
            raise UsageError(
                f"{len(found)} leaderboards fit {(task, dataset, target)}, not one. The run has: {known}."
            )
        return found[0]
