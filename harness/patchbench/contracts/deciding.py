"""Fitting a classifier plugin to evidence, and reading one score from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.contracts.evidence import READINGS, Evidence
from patchbench.contracts.tasks import Answer
from patchbench.errors import PluginError
from patchbench.evaluation import IGNORED, Prediction
from patchbench.registry.plugin import Choice
from patchbench.stages import Stopwatch

Blocks: TypeAlias = Sequence[tuple[slice | tuple[slice, ...], Callable[[], Evidence]]]
"""Evidence to load a block at a time, each with the part of the scores that it fills."""


@dataclass(frozen=True, eq=False)
class Decider:
    """A fitted classifier, with the reading that it takes and the threshold that it learned."""

    estimator: Any
    reads: str
    threshold: float = 0.0

    @classmethod
    def fit(cls, classifier: Choice, evidence: Evidence, labels: Ints, seed: int) -> "Decider":
        reads = classifier.trait("reads")
        if reads not in READINGS:
            raise PluginError(f"It reads {reads!r}, but evidence comes as {', '.join(READINGS)}.")
        estimator = classifier.build()
        if not hasattr(estimator, "fit"):
            estimator = estimator()
        if hasattr(estimator, "get_params"):
            parameters = estimator.get_params().items()
            unset = [name for name, value in parameters if name.endswith("random_state") and value is None]
            estimator.set_params(**dict.fromkeys(unset, seed))
        counted = labels != IGNORED
        evidence, labels = evidence.take(counted), labels[counted].astype(np.int64)
        estimator.fit(_columns(evidence, reads), labels.copy())
        scores = cls(estimator, reads).scores(evidence)
        return cls(estimator, reads, best_threshold(scores, labels))

    def scores(self, evidence: Evidence) -> Floats:
        columns = _columns(evidence, self.reads)
        if hasattr(self.estimator, "decision_function"):
            scores = self.estimator.decision_function(columns)
        elif hasattr(self.estimator, "predict_proba"):
            # Log odds, because probabilities near 1 would tie in float32.
            logs = np.log(np.maximum(self.estimator.predict_proba(columns), np.finfo(float).tiny))
            scores = logs[:, -1] - logs[:, 0] if np.ndim(logs) == 2 else logs
        else:
            raise PluginError("It has neither decision_function nor predict_proba, so it cannot rank.")
        return checked_scores(scores, (len(columns),))

    def scores_in_blocks(self, blocks: Blocks, shape: tuple[int, ...]) -> Floats:
        scores = np.full(shape, np.nan, np.float32)
        for part, load in blocks:
            scores[part] = self.scores(load()).reshape(scores[part].shape)
        return scores


def answer_cell(
    classifier: Choice,
    training: Evidence,
    labels: Ints,
    tests: Blocks,
    shape: tuple[int, ...],
    evidence_seconds: float,
    seed: int,
) -> Answer:
    """The last stage of a cell: fit the classifier, and score the test evidence a block at a time.

    `shape` is that of the scores, with a row to a query. `evidence_seconds` is one query's time up to here.
    """
    with Stopwatch() as fitting:
        decider = Decider.fit(classifier, training, labels, seed)
    with Stopwatch() as scoring:
        scores = decider.scores_in_blocks(tests, shape)
    query_seconds = evidence_seconds + scoring.seconds / len(scores)
    return Answer(
        Prediction(scores, decider.threshold), fitting.seconds, query_seconds, training.bits.shape[1]
    )


def checked_scores(scores: Any, shape: tuple[int, ...]) -> Floats:
    if np.shape(scores) != shape:
        raise PluginError(f"Its scores have the shape {np.shape(scores)}, not {shape}.")
    single = np.asarray(scores, dtype=np.float32)
    if not np.isfinite(single).all():
        raise PluginError("Its scores hold NaN or infinity.")
    return single


def best_threshold(scores: Floats, labels: Ints) -> float:
    """The cut, midway between neighbouring scores, with the best balanced accuracy."""
    values, place = np.unique(scores, return_inverse=True)
    if len(values) == 1:
        return float(values[0])
    positive = labels == 1
    weights = np.where(positive, -1 / max(positive.sum(), 1), 1 / max((~positive).sum(), 1))
    cut = np.cumsum(np.bincount(place, weights))[:-1].argmax()
    return (float(values[cut]) + float(values[cut + 1])) / 2


def _columns(evidence: Evidence, reads: str) -> Floats:
    """A copy, so that an estimator may work in place."""
    return np.array(getattr(evidence, reads), dtype=np.float64)
