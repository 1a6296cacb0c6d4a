"""A new task, over pairs of labelled images."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

import patchbench
from patchbench.contracts import Answer, Pipeline, Setup
from patchbench.data import BACKGROUND, Dataset, Split, classes, units
from patchbench.evaluation import IGNORED, Prediction, Truth
from patchbench.matching import Matcher, Picture
from patchbench.stages import ImageStages, PictureStages, Stopwatch, stage


@patchbench.task(automatic=False)
@dataclass(frozen=True)
class Retrieval:
    """Which other images show the query's class? The mean best match of its 4×4 patches decides."""

    side: Annotated[int, Field(ge=16, multiple_of=4)] = 64
    radius: NonNegativeInt = 8
    most: PositiveInt = 300

    axes: ClassVar = {"similarity": ["ncc", "dncc"]}
    metrics: ClassVar = ("map", "rank1")

    def problems(self, dataset: Dataset) -> Sequence[str]:
        if not classes(dataset):
            raise patchbench.Skip("it needs images with at least two different labels")
        return ["all"]

    def split(self, dataset: Dataset, problem: str, rng: np.random.Generator) -> Split:
        """Half of the groups test, up to `most` images. The others are for similarities that learn."""
        unit, labelled = units(dataset), dataset.labels[1] >= 0
        tested = (rng.permutation(unit.max() + 1) % 2 == 0)[unit]
        sides = (rng.permutation(np.flatnonzero(labelled & side))[: self.most] for side in (~tested, tested))
        return Split(*map(np.sort, sides))

    def plan(self, dataset: Dataset, problem: str, split: Split, seed: int) -> "RetrievalPlan":
        return RetrievalPlan(self, dataset, split)


class RetrievalPlan:
    def __init__(self, task: Retrieval, dataset: Dataset, split: Split) -> None:
        self.task, self.split, self.settings = task, split, asdict(task)
        self.protocol = "Each test image but the backgrounds queried all test images outside its own group."
        self.images = ImageStages(dataset, (task.side, task.side))
        labels, unit, gallery = dataset.labels[1], units(dataset), split.test
        self.queries = queries = gallery[[dataset.samples[k].label.casefold() != BACKGROUND for k in gallery]]
        same = np.equal.outer(labels[queries], labels[gallery]).astype(np.int8)
        same[np.equal.outer(unit[queries], unit[gallery])] = IGNORED
        self.truths = {"all": Truth(same, queries, unit[queries], gallery, unit[gallery])}

    def pipeline(self, setup: Setup) -> Pipeline:
        pictures = PictureStages(self.images, setup.similarity, self.split.train)
        answer = stage(
            retrieve,
            blame=setup.similarity,
            queries=pictures.take(self.queries),
            gallery=pictures.take(self.split.test),
            matcher=pictures.matcher,
            radius=self.task.radius,
        )
        return Pipeline(answer)


def retrieve(queries: Sequence[Picture], gallery: Sequence[Picture], matcher: Matcher, radius: int) -> Answer:
    side = queries[0].shape[0] // 4
    boxes = [
        (query, row * side, column * side, side, side)
        for query, row, column in np.ndindex(len(queries), 4, 4)
    ]
    with Stopwatch() as watch:
        scores = matcher.best_matches(queries, np.array(boxes), gallery, radius).scores
    means = scores.reshape(len(queries), -1, len(gallery)).mean(axis=1)
    return Answer(Prediction(means), query_seconds=watch.seconds / len(queries))
