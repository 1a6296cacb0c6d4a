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
from patchbench_plugins.identification.steps import Weighed, choose_patches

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
    descriptions: Sequence[Floats],
    weighed: Weighed,
    labels: Ints,
    matcher: PairMatcher,
) -> OnLine:
    """Every round asks the model afresh, since a vote may depend on which other patches have been matched."""
    rule: OnLine = classifier.build()
    counts, counted = rule.rounds(weighed.patches.shape[1]), labels != IGNORED
    orders = np.split(weighed.patches, np.cumsum([len(block.queries) for block in blocks[:-1]], dtype=int))
    sums = [
        np.column_stack([_sums(model, block, described, order[:, :count], matcher) for count in counts])
        for block, described, order in zip(blocks, descriptions, orders, strict=True)
    ]
    return rule.fit_sums(counts, np.concatenate(sums)[counted], labels[counted])


def decide_on_line(
    rule: OnLine, model: IdentificationModel, selector: Choice, pairs: Pairs, matcher: PairMatcher, seed: int
) -> Decided:
    with Stopwatch() as watch:
        queries = (matcher.matcher.encode(each.pixels, each.index, each.camera) for each in pairs.queries)
        searches = (_Search(model, selector, query, pairs.gallery, matcher, seed) for query in queries)
        ratios, used = zip(*(rule.decide(len(pairs.gallery), each.sums) for each in searches), strict=True)
    return Decided(np.array(ratios), np.array(used), watch.seconds)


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
        query: Picture,
        gallery: Sequence[Picture],
        matcher: PairMatcher,
        seed: int,
    ) -> None:
        self.model, self.selector, self.query, self.gallery = model, selector, query, gallery
        self.matcher, self.seed = matcher, seed
        self.description = model.describe(query, matcher)
        self.order = np.empty(0, int)
        shape = 1, len(gallery), len(matcher.boxes)
        self.found = BiPatches(np.empty(shape, np.float32), np.empty((*shape, 2), np.int16))

    def sums(self, undecided: Ints, count: int) -> Floats:
        done = len(self.order)
        self.order = choose_patches(
            self.model, self.selector, count, self.query, self.description, self.matcher, self.seed
        )
        pairs = Pairs([self.query], [self.gallery[k] for k in undecided])
        new, places = (
            self.matcher.bi_patches(pairs, self.order[None, done:]),
            np.ix_(undecided, self.order[done:]),
        )
        self.found.scores[0][places], self.found.offsets[0][places] = new.scores[0], new.offsets[0]
        so_far = BiPatches(self.found.scores[:, undecided], self.found.offsets[:, undecided])
        table = PairTable((self.query.index,), tuple(each.index for each in pairs.gallery), so_far)
        return _sums(
            self.model, pairs, self.description[None], self.order[None], replace(self.matcher, tables=[table])
        )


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
