"""The task ``part-detection``: its parameters, and the graph of its stages."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat

import patchbench
from patchbench import Choice, Skip, UsageError
from patchbench.arrays import Floats, Ints
from patchbench.contracts import Pipeline, Setup
from patchbench.data import Dataset, Split, given_training, units, working_size
from patchbench.evaluation import IGNORED, Truth
from patchbench.stages import ImageStages, PictureStages, generator, inline, later, stage
from patchbench_plugins.grid import Side, blocks
from patchbench_plugins.parts import steps
from patchbench_plugins.parts.contract import PartTraining

_AREA = 96 * 128
_TEST_BLOCK = 1024
_EYES = "left_eye", "right_eye"


@patchbench.task(automatic=False)
@dataclass(frozen=True)
class PartDetection:
    """Where is each part? One example of it is given, among images without landmarks (Ullman and Epshtein)."""

    size: tuple[Side, Side] | None = None
    side: Annotated[int, Field(ge=4)] | None = None
    radius: NonNegativeInt | Literal["everywhere"] | None = None
    roots: Annotated[int, Field(ge=1, le=100)] = 8
    eye_share: PositiveFloat = 0.2
    image_share: PositiveFloat = 0.04
    share: Annotated[float, Field(gt=0, lt=1)] = 0.5
    most: Annotated[int, Field(ge=2)] = 150

    axes: ClassVar[Mapping[str, Sequence[Any]]] = {
        "similarity": ["dncc", "sift"],
        "model": ["visual", "semantic"],
        "baseline": ["root-position"],
    }
    metrics: ClassVar[Sequence[str]] = ("accuracy", "parts_found")

    def problems(self, dataset: Dataset) -> Sequence[str]:
        labels = {each.label for each in dataset.samples if each.landmarks}
        if not labels:
            raise Skip("it needs landmarks, which a manifest gives in columns such as nose_x and nose_y")
        return ["all"] if len(labels) == 1 else sorted(label for label in labels if label is not None)

    def split(self, dataset: Dataset, problem: str, rng: np.random.Generator) -> Split:
        """Only images with landmarks take part. A split that the data gives is used whole."""
        marked = np.array(
            [bool(each.landmarks) and problem in ("all", each.label) for each in dataset.samples]
        )
        pool = np.flatnonzero(marked)
        if (given := given_training(dataset, marked)) is not None:
            drawn = trains = given[pool]
        else:
            unit = units(dataset)
            turn = rng.permutation(unit.max() + 1)[unit[pool]]
            order = turn.argsort(kind="stable")[: min(self.most, max(int(self.share * len(pool)), 1))]
            # The rest of a group that the count cuts through can be used on neither side.
            trains, drawn = np.isin(np.arange(len(pool)), order), turn <= turn[order[-1]]
        if min(sizes := (int(trains.sum()), int((~drawn).sum()))) < 2:
            raise Skip(
                f"too few images with landmarks: {sizes[0]} would train and {sizes[1]} test, and each needs 2"
            )
        return Split(pool[trains], pool[~drawn])

    def plan(self, dataset: Dataset, problem: str, split: Split, seed: int) -> "PartPlan":
        return PartPlan(self, dataset, split, seed)


class PartPlan:
    """One class on one split. Points are in the pixels of the working size."""

    def __init__(self, task: PartDetection, dataset: Dataset, split: Split, seed: int) -> None:
        self.task, self.dataset, self.split, self.seed = task, dataset, split, seed
        self.size = size = task.size or working_size(dataset, _AREA)
        side = task.side or min(max(16, min(size) // 48 * 8), min(size) // 2)
        if side > min(size):
            raise UsageError(f"Roots of {side} px do not fit in a working size of {size[0]}×{size[1]}.")
        self.parts = sorted({part for index in split.train for part in dataset.samples[index].landmarks})
        if "all" in self.parts:
            raise Skip("a part is called 'all', which is the name of the target that covers every part")
        self.images = ImageStages(dataset, size)
        self.roots, self.anchors = self._cut_roots(side)
        by_eyes = set(_EYES) <= set(self.parts)
        self.truths = self._truths(by_eyes)
        self.settings = asdict(task) | {"size": size, "side": side}
        bound = (
            f"{task.eye_share:g} of the distance between the eyes"
            if by_eyes
            else f"{task.image_share:g} of the image's diagonal"
        )
        reach: dict[object, str] = {
            None: "as far as the object was seen to move in training",
            "everywhere": "anywhere",
        }
        self.protocol = (
            f"Images were resized to {size[0]}×{size[1]} px. A root of {side} px was cut at each landmark "
            f"in one training image, and no other landmark was used for learning. Figures are means over {task.roots} "
            f"such roots in each split. Fragments were sought {reach.get(task.radius, f'within {task.radius} px')}. "
            f"A part is right within {bound}, and the target 'all' needs every part of an image to be right."
        )
        self._learning = cache(self._learn)

    def pipeline(self, setup: Setup) -> Pipeline:
        pictures, training = self._learning(setup.similarity)
        shared: dict[str, Any] = {"blame": setup.model, "matcher": pictures.matcher}
        model = stage(
            steps.learn_parts, share=1, model=setup.model, training=training, seed=self.seed, **shared
        )
        test = self.split.test
        tests = [later(pictures.take(test[part])) for part in blocks(len(test), _TEST_BLOCK)]
        answer = stage(steps.locate_parts, model=model, blocks=tests, anchors=self.anchors, **shared)
        return Pipeline(
            answer, {stage(steps.show_parts, blame=setup.model, model=model): ("similarity", "model")}
        )

    def baseline(self, baseline: Choice) -> Pipeline:
        return Pipeline(
            stage(
                steps.locate_by_baseline,
                blame=baseline,
                baseline=baseline,
                training=self.images.take(self.split.train),
                roots=self.roots,
                images=self.images.take(self.split.test),
                anchors=self.anchors,
            )
        )

    def _learn(self, similarity: Choice) -> tuple[PictureStages, Any]:
        pictures = PictureStages(self.images, similarity, self.split.train)
        known = pictures.take(self.split.train)
        radius: Any = None if self.task.radius == "everywhere" else self.task.radius
        if self.task.radius is None:
            radius = stage(
                steps.learn_radius, blame=similarity, share=1, pictures=known, matcher=pictures.matcher
            )
        names = self.parts * self.task.roots
        return pictures, inline(PartTraining, pictures=known, roots=self.roots, names=names, radius=radius)

    def _points(self, indices: Ints) -> tuple[Floats, Floats]:
        """Landmarks ``(images, parts, 2)``, NaN where there is none, and how much each image was enlarged."""
        samples = [self.dataset.samples[index] for index in indices]
        points = np.array(
            [[each.landmarks.get(part, (np.nan,) * 2) for part in self.parts] for each in samples]
        )
        scales = np.array(self.size) / [each.shape for each in samples]
        return (points + 0.5) * scales[:, None] - 0.5, scales

    def _cut_roots(self, side: int) -> tuple[Ints, Floats]:
        """A trial takes all its roots from one image, as far as that image has the landmarks."""
        points = self._points(self.split.train)[0]
        order = generator(self.seed, "roots").permutation(len(points))
        order = order[np.isnan(points[order, :, 0]).sum(axis=1).argsort(kind="stable")]
        able = (order[~np.isnan(column)] for column in points[order, :, 0].T)
        sources = np.column_stack([np.resize(each, self.task.roots) for each in able])
        marks = points[sources, np.arange(len(self.parts))]
        corners = np.clip((marks - (side - 1) / 2).round().astype(int), 0, np.array(self.size) - side)
        roots = np.column_stack([sources.ravel(), corners.reshape(-1, 2), np.full((sources.size, 2), side)])
        return roots, marks - corners

    def _truths(self, by_eyes: bool) -> dict[str, Truth]:
        test = self.split.test
        points, scales = self._points(test)
        if by_eyes:
            left, right = (points[:, self.parts.index(eye)] for eye in _EYES)
            bounds = self.task.eye_share * np.linalg.norm((left - right) / scales, axis=1)
        else:
            bounds = self.task.image_share * np.linalg.norm(self.size / scales, axis=1)
        unit, truths = units(self.dataset)[test], {}
        for target in ("all", *self.parts):
            asked = np.array([target in ("all", part) for part in self.parts])
            known = ~np.isnan(points[:, asked]).any(axis=(1, 2)) & (bounds > 0)
            extras = {
                "points": np.where(asked[:, None], points, np.nan),
                "reach": np.where(known, bounds, 1)[:, None] * scales,
                "size": np.array(self.size),
            }
            labels = np.where(known, 1, IGNORED).astype(np.int8)
            truths[target] = Truth(
                labels, test, unit, extras=extras, score_shape=(len(test), *self.anchors.shape)
            )
        return truths
