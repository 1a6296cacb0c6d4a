"""Part 1 of Ullman and Epshtein: each fragment is matched whole."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import patchbench
from patchbench.arrays import Floats, Ints
from patchbench.contracts import Evidence, Training
from patchbench.exhibits import Exhibit, Mark, Panel, Panels
from patchbench.matching import Matcher, Picture
from patchbench_plugins.classification.counts import (
    CountedInformation,
    log_likelihood_ratios,
    thresholded,
    without_own_source,
)
from patchbench_plugins.classification.regions import learn_region
from patchbench_plugins.classification.scanning import window_counts, window_maxima

_SHOWN = 10


@patchbench.model(tasks=("fragment-classification", "fragment-information", "detection"))
@dataclass
class Holistic:
    """Whole fragments, each with its most informative threshold and region of interest.

    A region is at most `region` of the window on each axis, unless the task's radius is wider.
    """

    region: float = 0.5

    def fit(self, training: Training, matcher: Matcher, rng: np.random.Generator) -> CountedInformation:
        pictures, candidates = training.pictures, training.candidates
        scores = matcher.best_matches(pictures, candidates, pictures, training.radius).scores
        return CountedInformation.at_best_thresholds(candidates, scores, training.labels)

    def refine(
        self, chosen: Ints, training: Training, matcher: Matcher, rng: np.random.Generator
    ) -> Evidence:
        sources, boxes = training.candidates[chosen, 0], training.candidates[chosen, 1:]
        self.fragments = [
            matcher.cut(training.pictures[s], box) for s, box in zip(sources, boxes, strict=True)
        ]
        widest = None
        if training.radius is not None:
            reach = np.maximum(
                np.array(training.pictures[0].shape) * self.region // 2, training.radius
            ).astype(int)
            widest = np.hstack([boxes[:, :2] - reach, boxes[:, :2] + reach])
        every_maps = matcher.score_maps(self.fragments, training.pictures, widest)
        regions = [
            learn_region(maps, tuple(box[:2]), training.labels, source)
            for maps, box, source in zip(every_maps, boxes, sources, strict=True)
        ]
        self.regions = np.array([each.bounds for each in regions])
        self.thresholds = np.array([each.threshold for each in regions])
        self.bits = np.array([each.bits for each in regions])
        scores = np.array([each.scores for each in regions])
        self.weights = log_likelihood_ratios(scores > self.thresholds[:, None], training.labels, sources)
        return self._evidence(without_own_source(scores, training.labels, sources).T)

    def evidence(self, pictures: Sequence[Picture], matcher: Matcher) -> Evidence:
        return self._evidence(matcher.find(self.fragments, pictures, self.regions).scores.T)

    def scan(self, scene: Picture, window: tuple[int, int], step: int, matcher: Matcher) -> Evidence:
        slack = [0, 0, scene.shape[0] - window[0], scene.shape[1] - window[1]]
        every_maps = matcher.score_maps(self.fragments, [scene], self.regions + slack)
        sizes = (self.regions[:, 2:] - self.regions[:, :2]) // matcher.stride + 1
        (rows, columns), cells = window_counts(scene.shape, window, step), step // matcher.stride
        best = [
            window_maxima(maps.scores, *size)[0, ::cells, ::cells][:rows, :columns].ravel()
            for maps, size in zip(every_maps, sizes.tolist(), strict=True)
        ]
        return self._evidence(np.array(best).T)

    def _evidence(self, scores: Floats) -> Evidence:
        return thresholded(scores, self.thresholds, self.weights)

    def exhibits(self) -> list[Exhibit]:
        crops, places = [], []
        for k, fragment in enumerate(self.fragments[:_SHOWN]):
            top, left, bottom, right = self.regions[k].tolist()
            searched = Mark(
                "region", top, left, bottom - top + fragment.box[2], right - left + fragment.box[3]
            )
            crops.append(Panel(fragment.source, f"{k + 1}: {self.bits[k]:.2f} bits", crop=fragment.box))
            places.append(Panel(fragment.source, str(k + 1), (searched, Mark("box", *fragment.box))))
        caption = (
            "The first fragments chosen, with what each alone tells of the class on the training images. Below, each "
            "is shown in the image that it was cut from, inside the region of interest that was learned for it."
        )
        return [Panels("Chosen fragments", caption, (tuple(crops), tuple(places)))]
