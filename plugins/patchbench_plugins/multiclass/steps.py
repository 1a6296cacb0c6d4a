"""Deciding among several classes, by one classifier for each against the rest."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from patchbench import Choice
from patchbench.arrays import Bools, Floats, Ints, Pixels
from patchbench.contracts import Answer, Decider, Evidence
from patchbench.evaluation import Prediction
from patchbench.stages import Stopwatch
from patchbench_plugins.classification.counts import log_likelihood_ratios
from patchbench_plugins.classification.steps import classify_by_baseline


def decide(
    classifier: Choice,
    training: Sequence[Evidence],
    tests: Sequence[Evidence],
    reads: Bools,
    labels: Ints,
    seconds: Sequence[float],
    seed: int,
) -> Answer:
    """`training`, `tests` and `seconds` have an entry for each pool. `reads` is ``(classes, pools)``."""
    columns, fitting, scoring = [], 0.0, 0.0
    for number, pools in enumerate(reads):
        members = (labels == number).astype(np.int8)
        with Stopwatch() as watch:
            found = np.hstack([each.bits for each in compress(training, pools)])
            weights = log_likelihood_ratios(found.T, members, np.full(found.shape[1], -1))
            decider = Decider.fit(classifier, _side_by_side(training, pools, weights), members, seed)
        fitting += watch.seconds
        with Stopwatch() as watch:
            columns.append(decider.scores(_side_by_side(tests, pools, weights)) - decider.threshold)
        scoring += watch.seconds
    scores, features = np.column_stack(columns), sum(each.bits.shape[1] for each in training)
    return Answer(Prediction(scores), fitting, sum(seconds) + scoring / len(scores), features)


def _side_by_side(evidence: Sequence[Evidence], pools: Bools, weights: Floats) -> Evidence:
    """The chosen pools as one, with the votes that their fragments cast for one class."""
    read = list(compress(evidence, pools))
    found = np.hstack([each.bits for each in read])
    return Evidence(np.hstack([each.scores for each in read]), found, found * weights)


def decide_by_baseline(
    baseline: Choice,
    training: Sequence[Pixels],
    labels: Ints,
    groups: Ints,
    tests: Sequence[Pixels],
    seed: int,
) -> Answer:
    answers = [
        classify_by_baseline(baseline, training, (labels == number).astype(np.int8), groups, tests, seed)
        for number in range(labels.max() + 1)
    ]
    return Answer(
        Prediction(np.column_stack([each.prediction.scores for each in answers])),
        sum(each.train_seconds for each in answers),
        sum(each.query_seconds or 0 for each in answers),
    )
