"""The graph of identification's stages, for one split."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from patchbench import Choice, Skip
from patchbench.arrays import Ints
from patchbench.contracts import PairMatcher, Pairs, Pipeline, Setup
from patchbench.data import Pairing, Split, pair_labels, pairing
from patchbench.matching import learns
from patchbench.results import AXES
from patchbench.stages import ImageStages, PictureStages, Stage, generator, inline, later, stage
from patchbench_plugins.identification import lazy, steps
from patchbench_plugins.identification.blocks import Tile, by_queries, count, tiles_of
from patchbench_plugins.identification.enrolling import GalleryStages, enrols
from patchbench_plugins.identification.on_line import OnLine
from patchbench_plugins.identification.open_set import answer_pairs
from patchbench_plugins.identification.pairs import training_blocks, truths_of
from patchbench_plugins.identification.showing import show_bi_patches, show_information, show_matching

# Both count bi-patches.
_SHARED_TABLE = 8_000_000
"""Up to here, every pair of the data set is matched once, for all splits."""
_SPLIT_TABLE = 32_000_000
"""Up to here, a split's test pairs are matched once for all selectors. Beyond, each matches only what it chose."""
_TIMED = 4
_LAZY = 20
"""The patches that a pair is expected to take on-line, by which its blocks are sized."""


@dataclass(frozen=True, eq=False)
class Geometry:
    boxes: Ints
    radius: int


@dataclass(frozen=True, eq=False)
class PairBlocks:
    """Blocks of pairs, for training or for testing, as arguments of stages."""

    blocks: list[Any]
    matcher: Any
    """It has the tables that cover them."""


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
        self.images, self.split, self.seed, self.geometry = images, split, seed, geometry
        self.settings, self.protocol = settings, protocol
        self.dataset = dataset = images.dataset
        self.test = pairing(dataset, split.test)
        self.truths = truths_of(dataset, self.test)
        self.training = training_blocks(dataset, split.train, generator(seed, "pairs"))
        self.labels = [pair_labels(dataset, block.queries, block.gallery) for block in self.training]
        self._flat_labels = np.concatenate([block.ravel() for block in self.labels])
        # Cells share a stage by asking for it with the same choices.
        self.pictures, self.fitted, self.weighed = (
            cache(self._pictures),
            cache(self._fitted),
            cache(self._weighed),
        )
        self._exhibits = cache(self._show)
        self._tables, self._described = cache(self._match_all), cache(self._describe)
        self._trained, self._tested = cache(self._training_side), cache(self._test_side)
        self._enrolled = cache(self._enrol)

    def pipeline(self, setup: Setup) -> Pipeline:
        patches = len(self.geometry.boxes)
        budget = patches if setup.budget == "all" else setup.budget
        if budget > patches:
            raise Skip(f"A budget of {budget} exceeds the {patches} patches of a query.")
        training, tests, timing, shown = self.weighed(setup.similarity, setup.model, setup.selector, budget)
        exhibits = self._exhibits(setup.similarity, setup.model)
        rule = setup.classifier.plugin.target
        if isinstance(rule, type) and issubclass(rule, OnLine):
            answer, rounds = self._on_line(setup, training)
            return Pipeline(answer, exhibits | {rounds: AXES})
        answer = stage(
            answer_pairs,
            blame=setup.classifier,
            classifier=setup.classifier,
            training=inline(steps.evidence_of, weighed=training),
            labels=self.labels,
            tests=tests,
            shape=(len(self.test.queries), len(self.test.gallery)),
            evidence_seconds=timing,
            seed=self.seed,
        )
        return Pipeline(answer, {shown: ("similarity", "model", "selector", "budget")} | exhibits)

    def baseline(self, baseline: Choice) -> Pipeline:
        trained = [self.dataset.samples[index] for index in self.split.train]
        return Pipeline(
            stage(
                steps.identify_by_baseline,
                blame=baseline,
                baseline=baseline,
                training=self.images.take(self.split.train),
                identities=np.unique([each.identity or "" for each in trained], return_inverse=True)[1],
                cameras=[each.camera for each in trained],
                blocks=[
                    Pairing(
                        *(np.searchsorted(self.split.train, side) for side in (each.queries, each.gallery))
                    )
                    for each in self.training
                ],
                labels=self.labels,
                queries=self.images.take(self.test.queries),
                gallery=self.images.take(self.test.gallery),
                seed=self.seed,
            )
        )

    def _pictures(self, similarity: Choice) -> PictureStages:
        return PictureStages(self.images, similarity, self.split.train)

    def _pairs(self, similarity: Choice, pairs: Pairing) -> Any:
        pictures = self.pictures(similarity)
        return inline(Pairs, queries=pictures.take(pairs.queries), gallery=pictures.take(pairs.gallery))

    def _matcher(self, similarity: Choice, tables: Sequence[Stage] = ()) -> Any:
        matcher, boxes, radius = self.pictures(similarity).matcher, self.geometry.boxes, self.geometry.radius
        return inline(PairMatcher, matcher=matcher, boxes=boxes, radius=radius, tables=list(tables))

    def _match_all(self, similarity: Choice) -> list[tuple[Pairing, Stage]]:
        """Stages that match every patch of some pairs. Which pairs depends on the data alone, never on the grid."""
        patches = len(self.geometry.boxes)
        everyone = pairing(self.dataset, range(len(self.dataset.samples)))
        if count(everyone) * patches <= _SHARED_TABLE and not learns(similarity):
            blocks = by_queries(everyone, patches)
        else:
            tested = count(self.test) * patches <= _SPLIT_TABLE
            blocks = [
                *self.training,
                *(by_queries(self.test, patches) if tested else ()),
            ]
        tables = []
        for block in blocks:
            # Alone, a cell would match just its training pairs, and it is charged for those in full.
            trained = sum(
                np.isin(each.queries, block.queries).sum() * len(each.gallery) for each in self.training
            )
            pairs, matcher = self._pairs(similarity, block), self._matcher(similarity)
            share = trained / count(block)
            tables.append(
                (block, stage(steps.match_pairs, blame=similarity, share=share, pairs=pairs, matcher=matcher))
            )
        return tables

    def _enrol(self, similarity: Choice, model: Choice) -> GalleryStages:
        fitted, matcher = self.fitted(similarity, model), self._matcher(similarity)
        return GalleryStages(model, fitted, self.pictures(similarity), self.test.gallery, matcher)

    def _test_pairs(self, similarity: Choice, model: Choice, pairs: Pairing) -> Any:
        pictures = self.pictures(similarity)
        gallery = self._enrolled(similarity, model) if enrols(model) else pictures
        return inline(Pairs, queries=pictures.take(pairs.queries), gallery=gallery.take(pairs.gallery))

    def _training_side(self, similarity: Choice, model: Choice) -> PairBlocks:
        blocks = [self._pairs(similarity, block) for block in self.training]
        return PairBlocks(blocks, self._tabled(similarity, model, self.training))

    def _test_side(self, similarity: Choice, model: Choice, tile: Tile) -> PairBlocks:
        block = tile.of(self.test)
        return PairBlocks(
            [self._test_pairs(similarity, model, block)], self._tabled(similarity, model, [block])
        )

    def _tabled(self, similarity: Choice, model: Choice, blocks: Sequence[Pairing]) -> Any:
        if enrols(model):
            return self._matcher(similarity)
        queries = np.concatenate([block.queries for block in blocks])
        tables = [table for block, table in self._tables(similarity) if np.isin(block.queries, queries).any()]
        return self._matcher(similarity, tables)

    def _fitted(self, similarity: Choice, model: Choice) -> Stage:
        side = self._trained(similarity, model)
        return stage(
            steps.fit_model,
            blame=model,
            share=1,
            model=model,
            pairs=side.blocks,
            labels=self.labels,
            matcher=side.matcher,
            seed=self.seed,
        )

    def _describe(self, similarity: Choice, model: Choice, side: PairBlocks, share: float) -> Stage:
        fitted, matcher = self.fitted(similarity, model), self._matcher(similarity)
        return stage(
            steps.describe_queries,
            blame=model,
            share=share,
            model=fitted,
            blocks=side.blocks,
            matcher=matcher,
        )

    def _weighed(
        self, similarity: Choice, model: Choice, selector: Choice, budget: int
    ) -> tuple[Stage, list[Any], Stage, Stage]:
        """The evidence of the training pairs, that of each block of test pairs, a query's time, and pictures."""
        shared: dict[str, Any] = {
            "model": self.fitted(similarity, model),
            "selector": selector,
            "budget": budget,
        }
        shared |= {"blame": model, "seed": self.seed}

        def weigh(side: PairBlocks, share: float) -> Stage:
            descriptions = self._described(similarity, model, side, share)
            return stage(
                steps.weigh_pairs,
                share=share,
                blocks=side.blocks,
                descriptions=descriptions,
                matcher=side.matcher,
                **shared,
            )

        tiles = tiles_of(self.test, budget)
        sides = [self._tested(similarity, model, tile) for tile in tiles]
        tests = [weigh(side, 0) for side in sides]
        evidence = [
            (tile.slices, later(inline(steps.evidence_of, weighed=test)))
            for tile, test in zip(tiles, tests, strict=True)
        ]
        timed = self._test_pairs(similarity, model, Pairing(self.test.queries[:_TIMED], self.test.gallery))
        timing = stage(steps.time_queries, pairs=timed, matcher=self._matcher(similarity), **shared)
        shown = stage(
            show_bi_patches,
            blame=model,
            model=shared["model"],
            pairs=sides[0].blocks[0],
            weighed=tests[0],
            matcher=sides[0].matcher,
        )
        return weigh(self._trained(similarity, model), 1), evidence, timing, shown

    def _on_line(self, setup: Setup, training: Stage) -> tuple[Stage, Stage]:
        """The answer, and the table of its rounds. No table of matches is given for the test pairs."""
        similarity, side = setup.similarity, self._trained(setup.similarity, setup.model)
        model = self.fitted(similarity, setup.model)
        rule = stage(
            lazy.fit_on_line,
            blame=setup.classifier,
            share=1,
            classifier=setup.classifier,
            model=model,
            blocks=side.blocks,
            descriptions=self._described(similarity, setup.model, side, 1),
            weighed=training,
            labels=self._flat_labels,
            matcher=side.matcher,
        )
        blocks = [
            stage(
                lazy.decide_on_line,
                blame=setup.model,
                rule=rule,
                model=model,
                selector=setup.selector,
                pairs=self._test_pairs(similarity, setup.model, block),
                matcher=self._matcher(similarity),
                seed=self.seed,
            )
            for block in by_queries(self.test, _LAZY)
        ]
        answer = stage(lazy.answer_on_line, blame=setup.classifier, rule=rule, blocks=blocks)
        return answer, stage(lazy.show_rounds, blame=setup.classifier, rule=rule, blocks=blocks)

    def _show(self, similarity: Choice, model: Choice) -> dict[Stage, tuple[str, ...]]:
        side, fitted = self._trained(similarity, model), self.fitted(similarity, model)
        first: dict[str, Any] = {"pairs": side.blocks[0], "matcher": self._matcher(similarity)}
        described = self._described(similarity, model, side, 1)
        informed = stage(
            show_information, blame=model, model=fitted, descriptions=described, seed=self.seed, **first
        )
        return {
            stage(show_matching, blame=similarity, labels=self.labels[0], **first): ("similarity",),
            informed: ("similarity", "model"),
            stage(steps.show_model, blame=model, model=fitted): ("similarity", "model"),
        }
