"""The steps of the on-line algorithm, which match a pair's patches only while it is undecided."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from patchbench import Choice
from patchbench.arrays import Floats, Ints
from patchbench.contracts import (
    Answer,
    BiPatches,
    IdentificationModel,
    PairMatcher,
    Pairs,
    checked_evidence,
    checked_scores,
)
from patchbench.evaluation import IGNORED, Prediction
from patchbench.exhibits import Exhibit, Table
from patchbench.stages import Stopwatch
from patchbench_plugins.identification.enrolling import enrols
from patchbench_plugins.identification.on_line import OnLine
from patchbench_plugins.identification.pairs import flat
from patchbench_plugins.identification.steps import Described, Weighed, choose_patches, describe_queries

ROUNDS = "Rounds of the on-line decision"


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
    shape = len(pairs.queries), len(pairs.gallery)
    search = _Search(model, selector, rule.counts, pairs, matcher, seed)
    ratios, used = rule.decide(shape[0] * shape[1], search.sums)
    return ratios.reshape(shape), used.reshape(shape)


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


@dataclass(frozen=True, eq=False)
class _Answered(PairMatcher):
    """A matcher that has the answer to one question ready."""

    _: KW_ONLY
    pairs: Pairs
    patches: Ints
    found: BiPatches

    def bi_patches(self, pairs: Pairs, patches: Ints | None = None) -> BiPatches:
        ready = pairs is self.pairs and patches is self.patches
        return self.found if ready else super().bi_patches(pairs, patches)


class _Search:
    """Some queries on their way through a gallery. Pairs are numbered query by query."""

    def __init__(
        self,
        model: IdentificationModel,
        selector: Choice,
        counts: Sequence[int],
        pairs: Pairs,
        matcher: PairMatcher,
        seed: int,
    ) -> None:
        self.model, self.pairs, self.matcher = model, pairs, matcher
        (self.described,) = describe_queries(model, [pairs], matcher, seed)
        # A last round that takes every patch that is left needs them in no order.
        every = np.arange(len(matcher.boxes))
        ordered = max((count for count in counts if count < len(every)), default=1)
        chosen = choose_patches(model, selector, ordered, self.described, matcher)
        self.orders = np.array([np.append(each, np.delete(every, each)) for each in chosen])
        self.matched: dict[int, tuple[Ints, Floats, Ints]] = {}
        """For each query, the gallery images of its last round, with their scores and offsets so far."""

    def sums(self, undecided: Ints, count: int) -> Floats:
        """Until some pair is decided, all queries have the same gallery, and one call of the matcher serves them."""
        size = len(self.pairs.gallery)
        if len(undecided) == len(self.orders) * size:
            return self._round(list(range(len(self.orders))), np.arange(size), count)
        queries, starts = np.unique(undecided // size, return_index=True)
        galleries = zip(queries.tolist(), np.split(undecided % size, starts[1:]), strict=True)
        return np.concatenate([self._round([query], images, count) for query, images in galleries])

    def _round(self, queries: list[int], images: Ints, count: int) -> Floats:
        pairs = Pairs(
            [self.pairs.queries[k] for k in queries], [self.pairs.gallery[k] for k in images.tolist()]
        )
        patches, matcher = self.orders[queries, :count], self.matcher
        if not enrols(self.model):
            found = self._resume(queries, images, pairs, patches)
            matcher = _Answered(**vars(matcher), pairs=pairs, patches=patches, found=found)
        return _sums(self.model, pairs, self.described.patches[queries], patches, matcher)

    def _resume(self, queries: list[int], images: Ints, pairs: Pairs, patches: Ints) -> BiPatches:
        """The bi-patches of a round, of which only the new ones are matched."""
        if queries[0] in self.matched:
            before, scores, offsets = zip(*(self.matched[query] for query in queries), strict=True)
            kept = np.searchsorted(before[0], images)
            new = self.matcher.bi_patches(pairs, patches[:, scores[0].shape[1] :])
            found = BiPatches(
                np.concatenate([np.array(scores)[:, kept], new.scores], axis=2),
                np.concatenate([np.array(offsets)[:, kept], new.offsets], axis=2),
            )
        else:
            found = self.matcher.bi_patches(pairs, patches)
        for row, query in enumerate(queries):
            self.matched[query] = images, found.scores[row], found.offsets[row]
        return found


def _sums(
    model: IdentificationModel, pairs: Pairs, described: Floats, patches: Ints, matcher: PairMatcher
) -> Floats:
    evidence = model.evidence(pairs, described, patches, matcher)
    return np.asarray(
        checked_evidence(evidence, len(pairs.queries) * len(pairs.gallery)).votes.sum(axis=1, dtype=float)
    )


def _joined(blocks: Sequence[Decided]) -> Decided:
    ratios = np.concatenate([each.ratios for each in blocks])
    used = np.concatenate([each.used for each in blocks])
    return Decided(ratios, used, sum(each.seconds for each in blocks))
