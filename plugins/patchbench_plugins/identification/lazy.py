"""The steps of the on-line algorithm, which match a pair's patches only while it is undecided."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from patchbench import Choice
from patchbench.arrays import Floats, Ints
from patchbench.contracts import (
    Answer,
    BiPatches,
    IdentificationModel,
    PairMatcher,
    Pairs,
    PairTable,
    checked_evidence,
    checked_scores,
)
from patchbench.evaluation import IGNORED, Prediction
from patchbench.exhibits import Exhibit, Table
from patchbench.matching import Picture
from patchbench.stages import Stopwatch
from patchbench_plugins.identification.on_line import OnLine
from patchbench_plugins.identification.pairs import flat
from patchbench_plugins.identification.steps import Described, Weighed, choose_patches, describe_queries

ROUNDS = "Rounds of the on-line decision"
_AHEAD = 9
"""Patches to order at once, since nearly every query has some pair that needs as many."""


@dataclass(frozen=True, eq=False)
class Decided:
    """For each query and gallery image, the log-likelihood ratio and the patches that it took."""

    ratios: Floats
    used: Ints
    seconds: float
    """From the queries' pixels, against a gallery that is encoded already."""


def fit_on_line(
    classifier: Choice,
    model: IdentificationModel,
    blocks: Sequence[Pairs],
    described: Sequence[Described],
    weighed: Weighed,
    labels: Sequence[Ints],
    matcher: PairMatcher,
) -> OnLine:
    """Every round asks the model afresh, since a vote may depend on which other patches have been matched."""
    rule: OnLine = classifier.build()
    counts, counted = rule.rounds(weighed.patches.shape[1]), flat(labels) != IGNORED
    orders = np.split(weighed.patches, np.cumsum([len(block.queries) for block in blocks[:-1]], dtype=int))
    sums = [
        np.column_stack([_sums(model, block, queries.patches, order[:, :count], matcher) for count in counts])
        for block, queries, order in zip(blocks, described, orders, strict=True)
    ]
    return rule.fit_sums(counts, np.concatenate(sums)[counted], flat(labels)[counted])


def decide(
    rule: OnLine, model: IdentificationModel, selector: Choice, pairs: Pairs, matcher: PairMatcher, seed: int
) -> tuple[Floats, Ints]:
    """Each pair's log-likelihood ratio, and the patches that it took."""
    # What has been matched is looked up by index, which images from outside a data set lack.
    gallery = [
        each if each.index >= 0 else replace(each, index=-2 - k) for k, each in enumerate(pairs.gallery)
    ]
    searches = (
        _Search(model, selector, rule.counts[-1], query, gallery, matcher, seed) for query in pairs.queries
    )
    ratios, used = zip(*(rule.decide(len(gallery), each.sums) for each in searches), strict=True)
    return np.array(ratios), np.array(used)


def decide_on_line(
    rule: OnLine, model: IdentificationModel, selector: Choice, pairs: Pairs, matcher: PairMatcher, seed: int
) -> Decided:
    with Stopwatch() as watch:
        queries = [matcher.matcher.encode(each.pixels, each.index, each.camera) for each in pairs.queries]
        ratios, used = decide(rule, model, selector, replace(pairs, queries=queries), matcher, seed)
    return Decided(ratios, used, watch.seconds)


def answer_on_line(rule: OnLine, blocks: Sequence[Decided]) -> Answer:
    whole = _joined(blocks)
    extras = {"patches": whole.used}
    prediction = Prediction(checked_scores(whole.ratios, whole.used.shape), rule.threshold, extras)
    return Answer(prediction, 0, whole.seconds / len(whole.used), round(whole.used.mean()))


def show_rounds(rule: OnLine, blocks: Sequence[Decided]) -> list[Exhibit]:
    whole = _joined(blocks)
    rows = []
    for count, line, bounds in zip(rule.counts, rule.lines, rule.bounds, strict=True):
        ends = [rule.threshold] * 2 if count == rule.counts[-1] else bounds
        stops = (round(float(each), 2) if np.isfinite(each) else "never" for each in ends)
        rows.append((count, *line.round(3).tolist(), *stops, f"{(whole.used == count).mean():.1%}"))
    caption = (
        f"A test pair took {whole.used.mean():.1f} of {rule.counts[-1]} patches on average, and "
        f"{whole.seconds / whole.used.size * 1e6:,.0f} µs. The slope and the constant, learned from the training "
        "pairs, turn a sum of votes into a log-likelihood ratio in nats: a slope below 1 means that the sum was "
        "overconfident. A pair never stops early on a side where the training pairs are too few for the rate set."
    )
    columns = "Patches", "Slope", "Constant", "Rejects below", "Accepts above", "Pairs that stopped"
    return [Table(ROUNDS, caption, columns, tuple(rows))]


class _Search:
    """One query on its way through a gallery."""

    def __init__(
        self,
        model: IdentificationModel,
        selector: Choice,
        budget: int,
        query: Picture,
        gallery: Sequence[Picture],
        matcher: PairMatcher,
        seed: int,
    ) -> None:
        self.model, self.selector, self.query, self.gallery = model, selector, query, gallery
        self.budget, self.matcher = budget, matcher
        (self.described,) = describe_queries(model, [Pairs([query], gallery)], matcher, seed)
        self.order, self.done = np.empty(0, int), 0
        self.indices = tuple(each.index for each in gallery)
        shape = 1, len(gallery), len(matcher.boxes)
        self.found = BiPatches(np.full(shape, np.nan, np.float32), np.empty((*shape, 2), np.int16))

    def sums(self, undecided: Ints, count: int) -> Floats:
        patches, pairs = (
            self._first(count),
            Pairs([self.query], [self.gallery[k] for k in undecided.tolist()]),
        )
        new = self.matcher.bi_patches(pairs, patches[:, self.done :])
        places, self.done = (0, undecided[:, None], patches[:, self.done :]), count
        self.found.scores[places], self.found.offsets[places] = new.scores[0], new.offsets[0]
        table = PairTable((self.query.index,), self.indices, self.found)
        return _sums(
            self.model, pairs, self.described.patches, patches, replace(self.matcher, tables=[table])
        )

    def _first(self, count: int) -> Ints:
        """Even the ordering is lazy, and the last round, which takes all that is left, needs none."""
        if count == len(self.matcher.boxes):
            return np.append(self.order, np.setdiff1d(np.arange(count), self.order))[None]
        if count > len(self.order):
            ahead = max(count, min(_AHEAD, self.budget))
            (self.order,) = choose_patches(self.model, self.selector, ahead, self.described, self.matcher)
        return self.order[None, :count]


def _sums(
    model: IdentificationModel, pairs: Pairs, described: Floats, patches: Ints, matcher: PairMatcher
) -> Floats:
    evidence = model.evidence(pairs, described, patches, matcher)
    return np.asarray(
        checked_evidence(evidence, len(pairs.queries) * len(pairs.gallery)).votes.sum(axis=1, dtype=float)
    )


def _joined(blocks: Sequence[Decided]) -> Decided:
    ratios, used = (
        np.concatenate([each.ratios for each in blocks]),
        np.concatenate([each.used for each in blocks]),
    )
    return Decided(ratios, used, sum(each.seconds for each in blocks))
