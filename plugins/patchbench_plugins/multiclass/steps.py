"""Deciding among several classes, by one classifier or baseline for each against the rest."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import compress

import numpy as np

from patchbench import Choice
from patchbench.arrays import Bools, Floats, Ints, Pixels
from patchbench.contracts import Answer, Evidence, answer_cell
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

    def answer(members: Ints, pools: Bools) -> Answer:
        found = np.hstack([each.bits for each in compress(training, pools)])
        weights = log_likelihood_ratios(found.T, members, np.full(found.shape[1], -1))
        known, asked = (partial(_side_by_side, each, pools, weights) for each in (training, tests))
        return answer_cell(
            classifier, known(), members, [(slice(None), asked)], (len(tests[0].bits),), 0, seed
        )

    features = sum(each.bits.shape[1] for each in training)
    return _together(map(answer, _against_the_rest(labels), reads), 0, sum(seconds), features)


def decide_by_baseline(
    baseline: Choice,
    training: Sequence[Pixels],
    labels: Ints,
    groups: Ints,
    tests: Sequence[Pixels],
    seed: int,
) -> Answer:
    prepare = getattr(baseline.build(), "prepare", list)
    with Stopwatch() as learning:
        training = prepare(training)
    with Stopwatch() as asking:
        tests = prepare(tests)
    answers = (
        classify_by_baseline(baseline, training, members, groups, tests, seed)
        for members in _against_the_rest(labels)
    )
    return _together(answers, learning.seconds, asking.seconds / len(tests))


def _against_the_rest(labels: Ints) -> Iterator[Ints]:
    return ((labels == number).astype(np.int8) for number in range(labels.max() + 1))


def _side_by_side(evidence: Sequence[Evidence], pools: Bools, weights: Floats) -> Evidence:
    """The chosen pools as one, with the votes that their fragments cast for one class."""
    read = list(compress(evidence, pools))
    found = np.hstack([each.bits for each in read])
    return Evidence(np.hstack([each.scores for each in read]), found, found * weights)


def _together(
    answers: Iterable[Answer], train_seconds: float, query_seconds: float, features: int | None = None
) -> Answer:
    """A column for each class: its scores less its threshold. The seconds are those that the classes share."""
    columns = []
    for each in answers:
        columns.append(each.prediction.scores - (each.prediction.threshold or 0))
        train_seconds += each.train_seconds
        query_seconds += each.query_seconds or 0
    return Answer(Prediction(np.column_stack(columns)), train_seconds, query_seconds, features)
