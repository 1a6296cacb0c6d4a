"""The steps of identification by a baseline, which compares whole images."""

from collections.abc import Sequence

import numpy as np

from patchbench import Choice
from patchbench.arrays import Pixels
from patchbench.contracts import Answer, IdentificationBaseline, checked_scores
from patchbench.evaluation import Prediction
from patchbench.stages import Stopwatch
from patchbench_plugins.identification.open_set import OpenSet
from patchbench_plugins.identification.pairs import Lesson

_BLOCK = 1024
"""Gallery images whose descriptions are held at once."""


def fit_baseline(baseline: Choice, training: Sequence[Pixels], lesson: Lesson) -> IdentificationBaseline:
    """`training` has the pixels of ``lesson.images``."""
    built: IdentificationBaseline = baseline.build()
    if hasattr(built, "fit"):
        built.fit(training, np.array(lesson.identities), list(lesson.cameras))
    return built


def learn_open_set(built: IdentificationBaseline, training: Sequence[Pixels], lesson: Lesson) -> OpenSet:
    scores = []
    for block, truth in zip(lesson.blocks, lesson.labels, strict=True):
        queries, gallery = (
            built.describe([training[k] for k in np.searchsorted(lesson.images, side)])
            for side in (block.queries, block.gallery)
        )
        scores.append(checked_scores(built.compare(queries, gallery), truth.shape).ravel())
    return OpenSet.of(np.concatenate(scores), lesson.labels)


def identify_by_baseline(
    baseline: Choice,
    training: Sequence[Pixels],
    lesson: Lesson,
    queries: Sequence[Pixels],
    gallery: Sequence[Pixels],
    seed: int,
) -> Answer:
    with Stopwatch() as fitting:
        built = fit_baseline(baseline, training, lesson)
    scores = np.empty((len(queries), len(gallery)), np.float32)
    with Stopwatch() as describing:
        asked = built.describe(queries)
    seconds = describing.seconds
    for first in range(0, len(gallery), _BLOCK):
        enrolled = built.describe(gallery[first : first + _BLOCK])
        with Stopwatch() as comparing:
            block = scores[:, first : first + _BLOCK]
            block[:] = checked_scores(built.compare(asked, enrolled), block.shape)
        seconds += comparing.seconds
    extras = learn_open_set(built, training, lesson).extras(len(gallery))
    return Answer(Prediction(scores, None, extras), fitting.seconds, seconds / len(queries))
