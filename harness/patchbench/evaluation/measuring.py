"""Calling metric plugins on one cell's scores.

A metric's trait ``reads`` says what it is handed:

- ``samples``, the default: ``(labels, scores)`` of the samples that count. It returns a number.
- ``outcome``: ``(truth, prediction)``. It returns a number, disregarding whatever is `IGNORED`; or a value
  for each label or each row, which are averaged.
- ``roc`` or ``ranks``: a `Roc` or `Ranks`. It returns every replicate at once.

One that returns a number is called again without each fold, which gives its interval. A metric that cannot
be measured raises `patchbench.Skip` with the reason. The trait ``chance`` is a number, a function of the
truth and the metric's parameters, or ``"tied"`` for the metric's own value when all scores are equal.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from patchbench.arrays import Floats
from patchbench.errors import PatchbenchError, PluginError, Skip, unknown_name
from patchbench.evaluation.curves import GRIDS, gridded_precision, gridded_roc
from patchbench.evaluation.jackknife import FOLDS, occupied_folds, replicate_means, without_fold
from patchbench.evaluation.outcome import IGNORED, Prediction, Truth
from patchbench.evaluation.ranks import Ranks
from patchbench.evaluation.roc import Roc
from patchbench.registry.plugin import Choice

_READS = ("samples", "outcome", "roc", "ranks")


@dataclass(frozen=True)
class MetricInfo:
    """What a report needs to know of a metric, without its plugin."""

    name: str
    title: str
    higher_is_better: bool = True
    summary: str = ""


@dataclass(frozen=True, eq=False)
class Measurement:
    """The metrics of one cell for one target, and all that statistics need of its scores."""

    values: Mapping[str, float]
    unmeasurable: Mapping[str, str] = field(default_factory=dict)
    """The reason for each metric that has no value."""
    deviations: Mapping[str, Floats] = field(default_factory=dict)
    """``(FOLDS,)``: how far each value moves when each fold of units is left out."""
    chance: Mapping[str, float] = field(default_factory=dict)
    curves: Mapping[str, Floats] = field(default_factory=dict)
    """Heights on `GRIDS`."""


def metric_info(choice: Choice) -> MetricInfo:
    """A ``title`` may name parameters, as in ``Recall at {far}``."""
    if choice.trait("reads") not in _READS:
        raise unknown_name(f"value of reads= in the {choice}", str(choice.trait("reads")), _READS)
    title = choice.trait("title") or choice.label
    for name, value in (choice.plugin.parameters | dict(choice.parameters)).items():
        title = title.replace(f"{{{name}}}", str(value))
    return MetricInfo(choice.label, title, bool(choice.trait("higher_is_better")), choice.plugin.summary)


def check_prediction(truth: Truth, prediction: Prediction) -> None:
    """Raise `PluginError` unless the scores are finite numbers of the right shape."""
    scores = np.asarray(prediction.scores)
    shape = truth.labels.shape if truth.score_shape is None else truth.score_shape
    if scores.ndim != len(shape) or any(
        want not in (None, got) for want, got in zip(shape, scores.shape, strict=True)
    ):
        raise PluginError(f"The scores have the shape {scores.shape}, but should have {shape}.")
    if scores.dtype.kind not in "biuf":
        raise PluginError(f"The scores must be real numbers, but are of type {scores.dtype}.")
    if bad := scores.size - np.count_nonzero(np.isfinite(scores)):
        raise PluginError(f"{bad:,} of the {scores.size:,} scores are NaN or infinite.")
    if prediction.threshold is not None and np.isnan(prediction.threshold):
        raise PluginError("The threshold is NaN.")


def measure(truth: Truth, prediction: Prediction, metrics: Sequence[Choice]) -> Measurement:
    check_prediction(truth, prediction)
    outcome = _Outcome(truth, prediction)
    values, unmeasurable, deviations = {}, {}, {}
    for metric in metrics:
        try:
            replicates = outcome.replicates(metric)
        except Skip as reason:
            unmeasurable[metric.label] = f"not measurable: {reason}"
        else:
            values[metric.label] = float(replicates[0])
            deviations[metric.label] = (replicates[1:] - replicates[0]).astype(np.float32)
    chance = _chance(truth, [metric for metric in metrics if metric.label in values])
    return Measurement(values, unmeasurable, deviations, chance, outcome.curves())


class _Outcome:
    """A prediction beside its truth, and the tallies that their metrics share."""

    def __init__(self, truth: Truth, prediction: Prediction) -> None:
        scores = np.asarray(prediction.scores)
        scores = scores.view() if scores.dtype.kind == "f" else scores.astype(float)
        scores.flags.writeable = False
        self.truth, self.prediction = truth, Prediction(scores, prediction.threshold, prediction.extras)

    @cached_property
    def roc(self) -> Roc:
        return Roc.of(self.truth, self.prediction.scores)

    @cached_property
    def ranks(self) -> Ranks:
        return Ranks.of(self.truth, self.prediction.scores)

    def curves(self) -> dict[str, Floats]:
        curves: dict[str, Floats] = {}
        with suppress(Skip):
            curves |= {"roc": gridded_roc(self.roc), "precision-recall": gridded_precision(self.roc)}
            if self.truth.columns is not None:
                curves["cmc"] = self.ranks.cumulative(GRIDS["cmc"])
        return {name: heights.astype(np.float32) for name, heights in curves.items()}

    def replicates(self, metric: Choice) -> Floats:
        if not (self.truth.labels != IGNORED).any():
            raise Skip("no test sample counts")
        found = self.call(metric, self.truth)
        tallied = metric.trait("reads") in ("roc", "ranks")
        if tallied and found.shape == (FOLDS + 1,):
            replicates = found
        elif not tallied and found.shape == ():
            replicates = np.full(FOLDS + 1, float(found))
            for fold in np.flatnonzero(occupied_folds(self.truth)).tolist():
                replicates[fold + 1] = np.nan  # A small sample can lose a whole class with one fold.
                with suppress(PatchbenchError):
                    replicates[fold + 1] = self.call(metric, without_fold(self.truth, fold))
        elif metric.trait("reads") == "outcome" and found.shape in (
            self.truth.labels.shape,
            self.truth.rows.shape,
        ):
            replicates = replicate_means(found, self.truth)
        else:
            raise PluginError(f"The {metric} returned an array of shape {found.shape}, which fits nothing.")
        if not np.isfinite(replicates[0]):
            raise PluginError(
                f"The {metric} returned {replicates[0]}. If it cannot be measured, raise patchbench.Skip."
            )
        return np.where(np.isfinite(replicates), replicates, np.nan)

    def call(self, metric: Choice, truth: Truth) -> Floats:
        arguments: tuple[Any, ...]
        match metric.trait("reads"):
            case "samples":
                if self.prediction.scores.shape[: truth.labels.ndim] != truth.labels.shape:
                    raise Skip("it needs a score for each sample")
                counted = truth.labels != IGNORED
                arguments = truth.labels[counted], self.prediction.scores[counted]
            case "outcome":
                arguments = truth, self.prediction
            case tally:
                arguments = (getattr(self, tally),)
        try:
            found = np.asarray(metric.build()(*arguments))
        except PatchbenchError:
            raise
        except Exception as error:
            raise PluginError(f"The {metric} raised {type(error).__name__}: {error}") from error
        if found.dtype.kind not in "biuf":
            raise PluginError(f"The {metric} must return a number, but returned {found.tolist()!r:.80}.")
        return found


_CHANCE: WeakKeyDictionary[Truth, dict[tuple[object, str], float]] = WeakKeyDictionary()


def _chance(truth: Truth, metrics: Sequence[Choice]) -> dict[str, float]:
    """Every cell of a split has the same chance levels, so they are kept for as long as its truth lives."""
    known, levels = _CHANCE.setdefault(truth, {}), {}
    tied = _Outcome(truth, Prediction(np.broadcast_to(np.float32(0), truth.labels.shape)))
    for metric in metrics:
        chance, key = metric.trait("chance"), (metric.plugin.target, metric.label)
        if chance is None:
            continue
        if key not in known:
            if callable(chance):
                chance = chance(truth, **(metric.plugin.parameters | dict(metric.parameters)))
            known[key] = float(tied.replicates(metric)[0] if chance == "tied" else chance)
        levels[metric.label] = known[key]
    return levels
