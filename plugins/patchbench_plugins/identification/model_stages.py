"""The stages of identification from a model's fit to a cell's answer."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from patchbench import Choice
from patchbench.contracts import Pairs, Pipeline
from patchbench.data import Pairing
from patchbench.results import AXES
from patchbench.stages import Stage, inline, later, stage
from patchbench_plugins.identification import lazy, showing, steps
from patchbench_plugins.identification.blocks import Tile, by_queries, tiles_of
from patchbench_plugins.identification.enrolling import GalleryStages, enrols
from patchbench_plugins.identification.pair_stages import PairStages

_TIMED = 4
"""Queries, for the time of one."""
_LAZY = 20
"""The patches that a pair is expected to take on-line, by which its blocks are sized."""


@dataclass(frozen=True, eq=False)
class Side:
    """Blocks of pairs, for training or for testing, as arguments of stages."""

    blocks: Any
    described: Stage
    matcher: Any
    """It has the tables that cover them."""
    share: float


class ModelStages:
    """One model under one similarity, on one split."""

    def __init__(self, pairs: PairStages, model: Choice) -> None:
        self.pairs, self.model, self.lesson, self.test = pairs, model, pairs.lesson, pairs.test
        self.matcher = pairs.matcher()
        blocks = pairs.blocks(self.lesson.blocks)
        tabled = pairs.matcher(() if enrols(model) else self.lesson.blocks)
        self.fitted = stage(
            steps.fit_model,
            blame=model,
            share=1,
            model=model,
            blocks=blocks,
            labels=self.lesson.labels,
            matcher=tabled,
            seed=self.lesson.seed,
        )
        self.training = Side(blocks, self._described(blocks, 1), tabled, 1)
        # Cells share a stage by asking for it with the same choices.
        self._test_side = cache(self._make_test_side)
        self._weighed = cache(self._weigh)
        self._tested = cache(self._test)

    def in_full(self, selector: Choice, budget: int, classifier: Choice) -> Pipeline:
        """Every pair matches the whole budget."""
        tests, timing, shown = self._tested(selector, budget)
        answer = stage(
            steps.answer_pairs,
            blame=classifier,
            classifier=classifier,
            training=self._weighed(selector, budget, self.training),
            labels=self.lesson.labels,
            tests=tests,
            shape=(len(self.test.queries), len(self.test.gallery)),
            evidence_seconds=timing,
            seed=self.lesson.seed,
        )
        return Pipeline(answer, {shown: ("similarity", "model", "selector", "budget")} | self._exhibits)

    def on_line(self, selector: Choice, budget: int, classifier: Choice) -> Pipeline:
        """A test pair matches only until it is decided, so none is looked up in a table."""
        rule = stage(
            lazy.fit_on_line,
            blame=classifier,
            share=1,
            classifier=classifier,
            model=self.fitted,
            blocks=self.training.blocks,
            described=self.training.described,
            weighed=self._weighed(selector, budget, self.training),
            labels=self.lesson.labels,
            matcher=self.training.matcher,
        )
        shared = {"rule": rule, "selector": selector, "matcher": self.matcher, "seed": self.lesson.seed}
        blocks = [
            self._stage(lazy.decide_on_line, pairs=self._test_pairs(block), **shared)
            for block in by_queries(self.test, _LAZY)
        ]
        answer, rounds = (
            stage(step, blame=classifier, rule=rule, blocks=blocks)
            for step in (lazy.answer_on_line, lazy.show_rounds)
        )
        return Pipeline(answer, self._exhibits | {rounds: AXES})

    def _stage(self, step: Callable[..., Any], **arguments: Any) -> Stage:
        return stage(step, blame=self.model, model=self.fitted, **arguments)

    def _described(self, blocks: Any, share: float) -> Stage:
        return self._stage(
            steps.describe_queries, share=share, blocks=blocks, matcher=self.matcher, seed=self.lesson.seed
        )

    def _test_pairs(self, block: Pairing) -> Any:
        if not enrols(self.model):
            return self.pairs.pairs(block)
        return inline(
            Pairs, queries=self.pairs.pictures.take(block.queries), gallery=self._gallery.take(block.gallery)
        )

    def _make_test_side(self, tile: Tile, tabled: bool) -> Side:
        block = tile.of(self.test)
        blocks = [self._test_pairs(block)]
        return Side(blocks, self._described(blocks, 0), self.pairs.matcher([block] if tabled else []), 0)

    def _weigh(self, selector: Choice, budget: int, side: Side) -> Stage:
        pairs = {"blocks": side.blocks, "described": side.described, "matcher": side.matcher}
        return self._stage(
            steps.weigh_pairs,
            share=side.share,
            selector=selector,
            budget=budget,
            seed=self.lesson.seed,
            **pairs,
        )

    def _test(self, selector: Choice, budget: int) -> tuple[list[Any], Stage, Stage]:
        """The evidence of each tile of test pairs, the time of a query, and pictures of the first tile."""
        tabled = not enrols(self.model) and self.pairs.looks_up(budget)
        tiles = tiles_of(self.test, len(self.pairs.geometry.boxes) if tabled else budget)
        sides = {tile: self._test_side(tile, tabled) for tile in tiles}
        weighed = {tile: self._weighed(selector, budget, side) for tile, side in sides.items()}
        tests = [
            (tile.slices, later(inline(steps.evidence_of, weighed=each))) for tile, each in weighed.items()
        ]
        timed = self._test_pairs(Pairing(self.test.queries[:_TIMED], self.test.gallery))
        timing = self._stage(
            steps.time_queries,
            selector=selector,
            budget=budget,
            pairs=timed,
            matcher=self.matcher,
            seed=self.lesson.seed,
        )
        tile, side = next(iter(sides.items()))
        shown = self._stage(
            showing.show_bi_patches, pairs=side.blocks[0], weighed=weighed[tile], matcher=side.matcher
        )
        return tests, timing, shown

    @cached_property
    def _gallery(self) -> GalleryStages:
        return GalleryStages(self.model, self.fitted, self.pairs.pictures, self.test.gallery, self.matcher)

    @cached_property
    def _exhibits(self) -> dict[Stage, tuple[str, ...]]:
        first = {"pairs": self.pairs.pairs(self.lesson.blocks[0]), "matcher": self.matcher}
        matching = stage(
            showing.show_matching, blame=self.pairs.similarity, labels=self.lesson.labels[0], **first
        )
        informed = self._stage(
            showing.show_information, described=self.training.described, seed=self.lesson.seed, **first
        )
        both = "similarity", "model"
        return {matching: ("similarity",), informed: both, self._stage(showing.show_model): both}
