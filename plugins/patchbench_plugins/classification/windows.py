"""What the plans share whose samples are whole images, each resized to one window and of one class."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import cache
from typing import Any

from patchbench import Choice
from patchbench.arrays import Ints
from patchbench.contracts import Answer, Pipeline, Training
from patchbench.data import Dataset, Split, units
from patchbench.evaluation import Truth
from patchbench.stages import ImageStages, PictureStages, Stage, inline, stage
from patchbench_plugins.classification import steps
from patchbench_plugins.classification.parameters import FragmentParameters
from patchbench_plugins.classification.pool import Pool

_TIMED = 16


class WindowPlan:
    """One split of a data set whose samples have the classes `numbers`."""

    def __init__(
        self, task: FragmentParameters, dataset: Dataset, numbers: Ints, split: Split, seed: int
    ) -> None:
        self.task, self.split, self.seed = task, split, seed
        self.window, unit = task.window(dataset), units(dataset)
        self.settings: Mapping[str, Any] = asdict(task) | asdict(self.window)
        self.images = ImageStages(dataset, self.window.size)
        self.labels, self.groups = numbers[split.train], unit[split.train]
        self.truths = {"all": Truth(numbers[split.test], split.test, unit[split.test])}
        self.pictures = cache(lambda similarity: PictureStages(self.images, similarity, split.train))

    def pool_of(self, candidates: Ints, labels: Ints) -> Pool:
        """Fragments chosen from `candidates` for what they tell of `labels`, one for each training image."""

        def inputs(similarity: Choice) -> dict[str, Any]:
            pictures = self.pictures(similarity)
            training = inline(
                Training,
                pictures=pictures.take(self.split.train),
                labels=labels,
                groups=self.groups,
                candidates=candidates,
                radius=self.window.search_radius,
            )
            return {"training": training, "matcher": pictures.matcher}

        return Pool(self.task, self.seed, inputs)

    def evidence(self, similarity: Choice, refined: Stage, part: slice = slice(None)) -> Stage:
        """The evidence of these test images."""
        pictures = self.pictures(similarity).take(self.split.test[part])
        return self._using(steps.match_fragments, similarity, refined, pictures=pictures)

    def seconds(self, similarity: Choice, refined: Stage) -> Stage:
        """The time from a test image's pixels to its evidence."""
        images = self.images.take(self.split.test[:_TIMED])
        return self._using(steps.time_images, similarity, refined, images=images)

    def by_baseline(self, step: Callable[..., Answer], baseline: Choice) -> Pipeline:
        return Pipeline(
            stage(
                step,
                blame=baseline,
                baseline=baseline,
                training=self.images.take(self.split.train),
                labels=self.labels,
                groups=self.groups,
                tests=self.images.take(self.split.test),
                seed=self.seed,
            )
        )

    def _using(self, step: Callable[..., Any], similarity: Choice, refined: Stage, **arguments: Any) -> Stage:
        matcher = self.pictures(similarity).matcher
        return stage(step, blame=refined.blame, refined=refined, matcher=matcher, **arguments)
