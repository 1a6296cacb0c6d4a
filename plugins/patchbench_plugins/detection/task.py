"""The task ``detection``: its parameters, and the graph of its stages."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

import patchbench
from patchbench import Choice, Skip, UsageError
from patchbench.contracts import Pipeline, Setup
from patchbench.data import Dataset, Split, units, working_size
from patchbench.evaluation import IGNORED, Truth
from patchbench.stages import ImageStages, Stage, inline, stage
from patchbench_plugins.classification.parameters import FragmentParameters
from patchbench_plugins.classification.pool import SHOWN_BY, Pool
from patchbench_plugins.detection import steps
from patchbench_plugins.detection.data import object_classes, object_sizes, objects_in, split_scenes
from patchbench_plugins.detection.examples import gather_examples
from patchbench_plugins.detection.pyramid import Pyramid
from patchbench_plugins.detection.scoring import padded
from patchbench_plugins.grid import blocks

SINGLE_SCALE = "single-scale"
"""The subset whose objects are as large as the training objects, and are sought at that size alone."""
_AREA = 4096
_BLOCK = 32


@patchbench.task(automatic=False)
@dataclass(frozen=True)
class Detection(FragmentParameters):
    """Where are the objects in a scene? A fragment classifier scans it over positions and scales."""

    share: Annotated[float, Field(gt=0, lt=1)] = 0.5
    most: PositiveInt = 1000
    spacing: PositiveInt = 4
    overhang: Annotated[float, Field(ge=0, le=0.4)] = 0.15
    smallest: Annotated[float, Field(ge=0.05)] | None = None
    largest: PositiveFloat | None = None
    per_octave: Annotated[int, Field(ge=1, le=24)] = 4
    overlap: Annotated[float, Field(ge=0, le=1)] = 0.3
    softness: NonNegativeFloat = 0.25
    detections: Annotated[int, Field(ge=1, le=1000)] = 30
    mirror: bool = True
    negatives: NonNegativeInt = 1000
    mosaics: PositiveInt = 30

    axes: ClassVar[Mapping[str, Sequence[Any]]] = {
        "similarity": ["sift"],
        "model": ["holistic"],
        "selector": ["max-min"],
        "classifier": ["logistic"],
        "budget": [200],
        "baseline": ["hog-svm"],
    }
    metrics: ClassVar[Sequence[str]] = ("equal_recall", "detection_ap")

    def problems(self, dataset: Dataset) -> Sequence[str]:
        labels = object_classes(dataset)
        return labels if len(labels) > 1 else ["all"]

    def split(self, dataset: Dataset, problem: str, rng: np.random.Generator) -> Split:
        return split_scenes(dataset, _label(dataset, problem), rng, self.share, self.most)

    def plan(self, dataset: Dataset, problem: str, split: Split, seed: int) -> "DetectionPlan":
        return DetectionPlan(self, dataset, _label(dataset, problem), split, seed)


class DetectionPlan:
    """One class on one split. The window and the scales follow from the training objects alone."""

    def __init__(self, task: Detection, dataset: Dataset, label: str, split: Split, seed: int) -> None:
        self.task, self.split, self.seed = task, split, seed
        self.pool = Pool(task, seed, self._encoded)
        self.images, samples, unit = ImageStages(dataset, None), dataset.samples, units(dataset)
        sizes = object_sizes(dataset, label, split.train)
        shapes = tuple(replace(samples[0], shape=tuple(each), objects=None) for each in sizes.tolist())
        size = task.size or np.maximum(working_size(Dataset(label, shapes), _AREA, multiple=4), 8).tolist()
        self.window = window = replace(task, size=(size[0], size[1])).window(dataset)
        scales = np.sqrt(sizes.prod(axis=1) / np.prod(size))
        usual = float(np.median(scales))
        smallest = task.smallest or min(2 ** (-1 / 3), max(float(np.quantile(scales, 0.05)) / usual, 0.25))
        if task.largest and task.largest < smallest:
            raise UsageError(f"The task detection got largest={task.largest}, below smallest={smallest:.3g}.")
        single = Pyramid(window.size, task.spacing, task.overhang, usual, usual, task.per_octave)
        several = replace(single, smallest=smallest * usual, largest=task.largest and task.largest * usual)
        self.pyramids = [single if samples[k].subset == SINGLE_SCALE else several for k in split.test]
        self.regimen = steps.Regimen(task.mirror, task.negatives, task.mosaics, several)
        self.settings = asdict(task) | asdict(window) | {"smallest": smallest}
        self.truths = _truths(dataset, label, split)
        self.examples = stage(
            gather_examples,
            share=1,
            images=self.images.take(split.train),
            objects=[objects_in(samples[k], label) for k in split.train],
            labels=np.array([samples[k].label == label for k in split.train], np.int8),
            groups=unit[split.train],
            window=window.size,
        )
        self.protocol = (
            f"A window of {size[0]}×{size[1]} px was moved in steps of {task.spacing} px, at {task.per_octave} scales "
            f"to an octave from {smallest:.2f} times the training objects' size; in the subset {SINGLE_SCALE}, at "
            f"that size alone. Up to {task.negatives:,} hard negatives came from the training images. Of two windows "
            f"that shared over {task.overlap:g} of the smaller, the worse was dropped, and {task.detections} were kept "
            "for each scene, each moved to the weighted mean of the windows around it. "
            "A detection is right if its centre and width lie in the ellipsoid about an object's "
            "whose axes are a quarter of the object's size. A second detection of one object is false."
        )

    def pipeline(self, setup: Setup) -> Pipeline:
        _check_scans(setup.model)
        refined = self.pool.refined(setup)
        detector = stage(
            steps.train_classifier,
            blame=setup.classifier,
            share=1,
            refined=refined,
            matcher=self.pool.inputs(setup.similarity)["matcher"],
            classifier=setup.classifier,
            examples=self.examples,
            regimen=self.regimen,
            seed=self.seed,
        )
        shown = stage(steps.show_model, blame=setup.model, refined=refined, examples=self.examples)
        answer = self._answer(detector, setup.model, inline(steps.count_features, refined=refined))
        return Pipeline(answer, {shown: SHOWN_BY})

    def baseline(self, baseline: Choice) -> Pipeline:
        _check_scans(baseline)
        detector = stage(
            steps.train_baseline,
            blame=baseline,
            share=1,
            baseline=baseline,
            examples=self.examples,
            regimen=self.regimen,
        )
        return Pipeline(self._answer(detector, baseline, None))

    def _answer(self, detector: Stage, blame: Choice, features: object) -> Stage:
        scanned = [
            stage(
                steps.scan_scenes,
                blame=blame,
                detector=detector,
                scenes=self.images.take(self.split.test[part]),
                pyramids=self.pyramids[part],
                overlap=self.task.overlap,
                softness=self.task.softness,
                most=self.task.detections,
            )
            for part in blocks(len(self.split.test), _BLOCK)
        ]
        return stage(steps.gather_detections, blocks=scanned, features=features)

    def _encoded(self, similarity: Choice) -> dict[str, Any]:
        shared: dict[str, Any] = {"blame": similarity, "share": 1, "examples": self.examples}
        matcher = stage(steps.fit_similarity, similarity=similarity, **shared)
        training = stage(
            steps.encode_examples,
            matcher=matcher,
            window=self.window,
            candidates=self.task.candidates,
            sources=self.task.sources,
            seed=self.seed,
            **shared,
        )
        return {"training": training, "matcher": matcher}


def _label(dataset: Dataset, problem: str) -> str:
    labels = object_classes(dataset)
    return problem if len(labels) > 1 else labels[0]


def _truths(dataset: Dataset, label: str, split: Split) -> dict[str, Truth]:
    """One for each subset of the test scenes, and one for them all unless the subsets cover them."""
    scenes = [dataset.samples[k] for k in split.test]
    subsets = np.array([each.subset or "all" for each in scenes])
    extras = {"objects": padded([np.asarray(objects_in(each, label)) for each in scenes], 4)}
    return {
        name: Truth(
            np.where((subsets == name) | (name == "all"), 1, IGNORED).astype(np.int8),
            split.test,
            units(dataset)[split.test],
            extras=extras,
            score_shape=(len(scenes), None),
        )
        for name in sorted(
            set(subsets.tolist()), key=lambda name: (name != "all", name != SINGLE_SCALE, name)
        )
    }


def _check_scans(plugin: Choice) -> None:
    if not hasattr(plugin.plugin.target, "scan"):
        raise Skip(f"The {plugin} has no method scan, so it cannot search a scene.")
