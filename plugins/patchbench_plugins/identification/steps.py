"""The steps of identification by patches, as plain functions. The task makes a stage of each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from patchbench import Choice, PluginError
from patchbench.arrays import Floats, Ints
from patchbench.contracts import (
    Answer,
    Decider,
    Evidence,
    IdentificationModel,
    PairMatcher,
    Pairs,
    PairTable,
    checked_evidence,
    select,
)
from patchbench.evaluation import Prediction
from patchbench.matching import Picture
from patchbench.stages import Stopwatch, generator
from patchbench_plugins.identification.open_set import OpenSet
from patchbench_plugins.identification.pairs import flat


@dataclass(frozen=True, eq=False)
class Described:
    """What is known of a block's queries before any matching."""

    patches: Floats
    """``(queries, patches, any)``: the model's descriptions."""
    seeds: list[int]


@dataclass(frozen=True, eq=False)
class Weighed:
    """The patches that each query of some blocks chose, ``(queries, budget)``, and the evidence of their pairs."""

    patches: Ints
    evidence: Evidence


def match_pairs(pairs: Pairs, matcher: PairMatcher) -> PairTable:
    queries, gallery = (tuple(picture.index for picture in side) for side in (pairs.queries, pairs.gallery))
    return PairTable(queries, gallery, matcher.bi_patches(pairs))


def fit_model(
    model: Choice, blocks: Sequence[Pairs], labels: Sequence[Ints], matcher: PairMatcher, seed: int
) -> IdentificationModel:
    built: IdentificationModel = model.build()
    built.fit(blocks, labels, matcher, generator(seed, "fit"))
    return built


def describe_queries(
    model: IdentificationModel, blocks: Sequence[Pairs], matcher: PairMatcher, seed: int
) -> list[Described]:
    described = []
    for block in blocks:
        patches = np.array([model.describe(query, matcher) for query in block.queries])
        if patches.ndim != 3 or patches.shape[1] != len(matcher.boxes):
            raise PluginError(
                f"Its description has the shape {patches.shape[1:]}, not ({len(matcher.boxes)}, any)."
            )
        described.append(Described(patches, [_seed_of(query, seed) for query in block.queries]))
    return described


def _seed_of(query: Picture, seed: int) -> int:
    """From the query's own pixels, so that its order does not depend on its place among the queries."""
    rng = generator(seed, "select", query.pixels.tobytes())
    return int(rng.bit_generator.seed_seq.entropy)  # type: ignore[attr-defined]


def choose_patches(
    model: IdentificationModel, selector: Choice, budget: int, described: Described, matcher: PairMatcher
) -> Ints:
    """``(queries, budget)``."""
    chosen = []
    for description, rng in zip(described.patches, map(np.random.default_rng, described.seeds), strict=True):
        chosen.append(select(selector, model.information(description, matcher, rng), budget, rng).chosen)
    return np.array(chosen)


def weigh_pairs(
    model: IdentificationModel,
    selector: Choice,
    budget: int,
    blocks: Sequence[Pairs],
    described: Sequence[Described],
    matcher: PairMatcher,
    seed: int,
) -> Weighed:
    """Order each query's patches before any matching, then match the first `budget` of them.

    A stage's `seed` also sets the global generators, from which a plugin may draw.
    """
    chosen, found = [], []
    for pairs, queries in zip(blocks, described, strict=True):
        chosen.append(choose_patches(model, selector, budget, queries, matcher))
        evidence = model.evidence(pairs, queries.patches, chosen[-1], matcher)
        found.append(checked_evidence(evidence, len(pairs.queries) * len(pairs.gallery)))
    return Weighed(np.concatenate(chosen), Evidence.join(found))


def evidence_of(weighed: Weighed) -> Evidence:
    return weighed.evidence


def weigh_afresh(
    model: IdentificationModel, selector: Choice, budget: int, pairs: Pairs, matcher: PairMatcher, seed: int
) -> Weighed:
    """For queries that have not been described."""
    described = describe_queries(model, [pairs], matcher, seed)
    return weigh_pairs(model, selector, budget, [pairs], described, matcher, seed)


def time_queries(
    model: IdentificationModel, selector: Choice, budget: int, pairs: Pairs, matcher: PairMatcher, seed: int
) -> float:
    """Seconds from a query's pixels to its evidence against the whole gallery, which is encoded already."""
    with Stopwatch() as watch:
        queries = [matcher.matcher.encode(query.pixels, camera=query.camera) for query in pairs.queries]
        weigh_afresh(model, selector, budget, replace(pairs, queries=queries), matcher, seed)
    return watch.seconds / len(queries)


def fit_decider(
    classifier: Choice, training: Weighed, labels: Sequence[Ints], seed: int
) -> tuple[Decider, OpenSet]:
    decider = Decider.fit(classifier, training.evidence, flat(labels), seed)
    return decider, OpenSet.of(decider.scores(training.evidence), labels)


def answer_pairs(
    classifier: Choice,
    training: Weighed,
    labels: Sequence[Ints],
    tests: Sequence[tuple[tuple[slice, slice], Callable[[], Evidence]]],
    shape: tuple[int, int],
    evidence_seconds: float,
    seed: int,
) -> Answer:
    """`patchbench.contracts.answer_cell` for blocks of pairs, which also learns when to answer "unknown"."""
    with Stopwatch() as fitting:
        decider, unknown = fit_decider(classifier, training, labels, seed)
    with Stopwatch() as scoring:
        scores = decider.scores_in_blocks(tests, shape)
    prediction = Prediction(scores, decider.threshold, unknown.extras(shape[1]))
    query_seconds = evidence_seconds + scoring.seconds / shape[0]
    return Answer(prediction, fitting.seconds, query_seconds, training.evidence.bits.shape[1])
