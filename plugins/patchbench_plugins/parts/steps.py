"""The steps of part detection, as plain functions. The plan makes a stage of each."""

from collections.abc import Callable, Sequence

import numpy as np

from patchbench import Choice
from patchbench.arrays import Floats, Ints, Pixels
from patchbench.contracts import Answer, checked_scores
from patchbench.evaluation import Prediction
from patchbench.exhibits import Exhibit, exhibits_of
from patchbench.matching import Matcher, Picture
from patchbench.stages import Stopwatch, generator
from patchbench_plugins.parts.contract import PartBaseline, PartModel, PartTraining

_PROBES = 12


def learn_radius(pictures: Sequence[Picture], matcher: Matcher) -> int:
    """How far to seek a fragment, from how much the object moves between training images.

    The middle half of some images is sought in all. An image's shift is the median of what those say.
    """
    shape = np.array(pictures[0].shape)
    sources = np.arange(min(_PROBES, len(pictures)))
    boxes = np.column_stack([sources, np.tile([*shape // 4, *shape // 2], (len(sources), 1))])
    positions = matcher.best_matches(pictures, boxes, pictures).positions
    shifts = np.median(positions - np.median(positions, axis=1, keepdims=True), axis=0)
    # Half of the images lie within the median shift, and both the source and the target are shifted.
    return int(max(6 * np.median(np.abs(shifts), axis=0).max(), shape.min() / 8))


def learn_parts(model: Choice, training: PartTraining, matcher: Matcher, seed: int) -> PartModel:
    built: PartModel = model.build()
    built.fit(training, matcher, generator(seed, "fit"))
    return built


def locate_parts(
    model: PartModel, blocks: Sequence[Callable[[], Sequence[Picture]]], matcher: Matcher, anchors: Floats
) -> Answer:
    """`anchors` is ``(trials, parts, 2)``: where each landmark lies within its root."""
    points, seconds = [], 0.0
    for load in blocks:
        pictures = load()
        with Stopwatch() as watch:
            points.append(_points(model.locate(pictures, matcher), len(pictures), anchors))
        seconds += watch.seconds
    scores = np.concatenate(points)
    return Answer(Prediction(scores), query_seconds=seconds / len(scores) / len(anchors))


def locate_by_baseline(
    baseline: Choice, training: Sequence[Pixels], roots: Ints, images: Sequence[Pixels], anchors: Floats
) -> Answer:
    built: PartBaseline = baseline.build()
    with Stopwatch() as watch:
        points = _points(built.locate(training, np.array(roots), images), len(images), anchors)
    return Answer(Prediction(points), query_seconds=watch.seconds / len(images) / len(anchors))


def show_parts(model: PartModel) -> list[Exhibit]:
    return exhibits_of(model)


def _points(corners: Floats, count: int, anchors: Floats) -> Floats:
    checked = checked_scores(corners, (count, anchors.size // 2, 2))
    return np.asarray(checked.reshape(count, *anchors.shape) + anchors, np.float32)
