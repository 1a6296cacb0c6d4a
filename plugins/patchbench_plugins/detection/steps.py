"""The steps of detection, as plain functions. The task makes a stage of each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from patchbench import Choice
from patchbench.arrays import Floats, Pixels
from patchbench.contracts import Answer, Training
from patchbench.evaluation import Prediction
from patchbench.exhibits import Exhibit, Panels
from patchbench.matching import Matcher
from patchbench.stages import Stopwatch, generator
from patchbench_plugins.classification.parameters import Window
from patchbench_plugins.classification.steps import Refined, show_fragments
from patchbench_plugins.detection.boxes import Detections, centred, suppress
from patchbench_plugins.detection.detectors import BaselineDetector, Detector, FragmentDetector
from patchbench_plugins.detection.examples import Examples, compose_scenes, hard_negatives
from patchbench_plugins.detection.pyramid import Pyramid
from patchbench_plugins.detection.scoring import padded

_MINED_SCENES = 100


@dataclass(frozen=True)
class Regimen:
    """What a detector learns from, besides the training examples as they are."""

    mirror: bool
    negatives: int
    mosaics: int
    pyramid: Pyramid
    """Where hard negatives are sought in the training scenes."""


@dataclass(frozen=True, eq=False)
class Scanned:
    detections: list[Detections]
    seconds: Floats
    """For each scene, from its pixels to its detections."""


def fit_similarity(similarity: Choice, examples: Examples) -> Matcher:
    return Matcher(similarity).fitted(examples.crops)


def encode_examples(
    examples: Examples, matcher: Matcher, window: Window, candidates: int, sources: int, seed: int
) -> Training:
    """A picture's index is its place among the examples, since many are no sample of the data set."""
    members, rng = np.flatnonzero(examples.labels), generator(seed, "candidates")
    return Training(
        [matcher.encode(crop, index) for index, crop in enumerate(examples.crops)],
        examples.labels,
        examples.groups,
        window.candidates(members, candidates, sources, rng),
        window.search_radius,
    )


def train_classifier(
    refined: Refined, matcher: Matcher, classifier: Choice, examples: Examples, regimen: Regimen, seed: int
) -> Detector:
    detector = FragmentDetector(refined.model, matcher, classifier, refined.evidence, examples.labels, seed)  # type: ignore[arg-type]
    return _trained(detector, examples, regimen)


def train_baseline(baseline: Choice, examples: Examples, regimen: Regimen) -> Detector:
    return _trained(BaselineDetector(baseline, examples), examples, regimen)


def _trained(detector: Detector, examples: Examples, regimen: Regimen) -> Detector:
    mirrored = slice(None if regimen.mirror else 0)
    crops = [np.ascontiguousarray(crop[:, ::-1]) for crop in examples.crops[mirrored]]
    detector.learn(crops, examples.labels[mirrored], examples.groups[mirrored])
    if regimen.negatives:
        rng, pyramid = np.random.default_rng(0), regimen.pyramid
        if scenes := [examples.scenes[k] for k in rng.permutation(len(examples.scenes))[:_MINED_SCENES]]:
            pyramid = replace(pyramid, per_octave=min(pyramid.per_octave, 3))
        else:
            scenes = compose_scenes(examples, regimen.mosaics, rng)
            pyramid = replace(pyramid, smallest=2 ** (-1 / 3), largest=2, per_octave=3)
        windows = partial(every_window, detector, pyramid)
        crops, groups = hard_negatives(scenes, windows, pyramid.window, regimen.negatives)
        detector.learn(crops, np.zeros_like(groups), groups)
    return detector


def every_window(detector: Detector, pyramid: Pyramid, scene: Pixels) -> Detections:
    step = -(-pyramid.step // detector.stride) * detector.stride
    return replace(pyramid, step=step).windows(scene, lambda tile: detector.scan(tile, pyramid.window, step))


def scan_scenes(
    detector: Detector,
    scenes: Sequence[Pixels],
    pyramids: Sequence[Pyramid],
    overlap: float,
    softness: float,
    most: int,
) -> Scanned:
    detections, seconds = [], []
    for scene, pyramid in zip(scenes, pyramids, strict=True):
        with Stopwatch() as watch:
            every = every_window(detector, pyramid, scene)
            detections.append(centred(suppress(every, overlap, most), every, softness))
        seconds.append(watch.seconds)
    return Scanned(detections, np.array(seconds))


def gather_detections(blocks: Sequence[Scanned], features: int | None) -> Answer:
    found = [each for block in blocks for each in block.detections]
    seconds = np.concatenate([block.seconds for block in blocks])
    extras = {"boxes": padded([each.boxes for each in found], 4), "seconds": seconds}
    prediction = Prediction(padded([each.scores for each in found]), extras=extras)
    return Answer(prediction, query_seconds=float(seconds.mean()), features=features)


def count_features(refined: Refined) -> int:
    return int(refined.evidence.bits.shape[1])


def show_model(refined: Refined, examples: Examples) -> list[Exhibit]:
    """The model's exhibits, with the examples that they point to put in."""

    def filled(panels: Panels) -> Panels:
        rows = (
            tuple(
                each
                if isinstance(each.image, np.ndarray)
                else replace(each, image=examples.crops[each.image])
                for each in row
            )
            for row in panels.rows
        )
        return replace(panels, rows=tuple(rows))

    return [filled(each) if isinstance(each, Panels) else each for each in show_fragments(refined)]
