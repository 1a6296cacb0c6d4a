"""One split of identification, and which stages answer each of its cells."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from patchbench import Choice, Skip
from patchbench.contracts import Pipeline, Setup
from patchbench.data import Split, pairing
from patchbench.stages import ImageStages, stage
from patchbench_plugins.identification.baseline_steps import identify_by_baseline
from patchbench_plugins.identification.model_stages import ModelStages
from patchbench_plugins.identification.on_line import is_on_line
from patchbench_plugins.identification.pair_stages import Geometry, PairStages
from patchbench_plugins.identification.pairs import Lesson, truths_of


class IdentificationPlan:
    def __init__(
        self,
        images: ImageStages,
        split: Split,
        seed: int,
        geometry: Geometry,
        settings: Mapping[str, Any],
        protocol: str,
    ) -> None:
        self.images, self.geometry, self.settings, self.protocol = images, geometry, settings, protocol
        self.test = pairing(images.dataset, split.test)
        self.truths = truths_of(images.dataset, self.test)
        self.lesson = Lesson.of(images.dataset, split.train, seed)
        # Cells share stages by asking for them with the same choices.
        pairs = cache(lambda similarity: PairStages(images, similarity, geometry, self.lesson, self.test))
        self._stages = cache(lambda similarity, model: ModelStages(pairs(similarity), model))

    def pipeline(self, setup: Setup) -> Pipeline:
        patches = len(self.geometry.boxes)
        budget = patches if setup.budget == "all" else setup.budget
        if budget > patches:
            raise Skip(f"A budget of {budget} exceeds the {patches} patches of a query.")
        stages = self._stages(setup.similarity, setup.model)
        decide = stages.on_line if is_on_line(setup.classifier) else stages.in_full
        return decide(setup.selector, budget, setup.classifier)

    def baseline(self, baseline: Choice) -> Pipeline:
        answer = stage(
            identify_by_baseline,
            blame=baseline,
            baseline=baseline,
            training=self.images.take(self.lesson.images),
            lesson=self.lesson,
            queries=self.images.take(self.test.queries),
            gallery=self.images.take(self.test.gallery),
            seed=self.lesson.seed,
        )
        return Pipeline(answer)
