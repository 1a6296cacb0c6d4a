"""The steps of identification, as plain functions. The task makes a stage of each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from patchbench import Choice, PluginError
from patchbench.arrays import Floats, Ints, Pixels
from patchbench.contracts import (
    Answer,
    Evidence,
    IdentificationBaseline,
    IdentificationModel,
    PairMatcher,
    Pairs,
    PairTable,
    checked_evidence,
    checked_scores,
    select,
)
from patchbench.data import Pairing
from patchbench.evaluation import Prediction
from patchbench.exhibits import Exhibit, exhibits_of
from patchbench.matching import Picture
from patchbench.stages import Stopwatch, generator
from patchbench_plugins.identification.open_set import OpenSet

_BASELINE_BLOCK = 1024


def match_pairs(pairs: Pairs, matcher: PairMatcher) -> PairTable:
    queries, gallery = (tuple(picture.index for picture in side) for side in (pairs.queries, pairs.gallery))
    return PairTable(queries, gallery, matcher.bi_patches(pairs))


def fit_model(
    model: Choice, pairs: Sequence[Pairs], labels: Sequence[Ints], matcher: PairMatcher, seed: int
) -> IdentificationModel:
    built: IdentificationModel = model.build()
    built.fit(pairs, labels, matcher, generator(seed, "fit"))
    return built


def describe_queries(
    model: IdentificationModel, blocks: Sequence[Pairs], matcher: PairMatcher
) -> list[Floats]:
    described = [np.array([model.describe(query, matcher) for query in block.queries]) for block in blocks]
    for each in described:
        if each.ndim != 3 or each.shape[1] != len(matcher.boxes):
            raise PluginError(
                f"Its description has the shape {each.shape[1:]}, not ({len(matcher.boxes)}, any)."
            )
    return described


@dataclass(frozen=True, eq=False)
class Weighed:
    """The patches that each query of some blocks chose, ``(queries, budget)``, and the evidence of their pairs."""

    patches: Ints
    evidence: Evidence


def choose_patches(
    model: IdentificationModel,
    selector: Choice,
    budget: int,
    query: Picture,
    description: Floats,
    matcher: PairMatcher,
    seed: int,
) -> Ints:
    # Seeded by the query's own pixels, so that its order does not depend on its place among the queries.
    rng = generator(seed, "select", query.pixels.tobytes())
    return select(selector, model.information(description, matcher, rng), budget, rng).chosen


def weigh_pairs(
    model: IdentificationModel,
    selector: Choice,
    budget: int,
    blocks: Sequence[Pairs],
    descriptions: Sequence[Floats],
    matcher: PairMatcher,
    seed: int,
) -> Weighed:
    """Order each query's patches before any matching, then match the first `budget` of them."""
    chosen, found = [], []
    for pairs, described in zip(blocks, descriptions, strict=True):
        queries = zip(pairs.queries, described, strict=True)
        chosen.append(
            np.array([choose_patches(model, selector, budget, *each, matcher, seed) for each in queries])
        )
        evidence = model.evidence(pairs, described, chosen[-1], matcher)
        found.append(checked_evidence(evidence, len(pairs.queries) * len(pairs.gallery)))
    return Weighed(np.concatenate(chosen), Evidence.join(found))


def evidence_of(weighed: Weighed) -> Evidence:
    return weighed.evidence


def time_queries(
    model: IdentificationModel, selector: Choice, budget: int, pairs: Pairs, matcher: PairMatcher, seed: int
) -> float:
    """Seconds from a query's pixels to its evidence against the whole gallery, which is encoded already."""
    with Stopwatch() as watch:
        queries = [matcher.matcher.encode(query.pixels, camera=query.camera) for query in pairs.queries]
        blocks = [replace(pairs, queries=queries)]
        weigh_pairs(model, selector, budget, blocks, describe_queries(model, blocks, matcher), matcher, seed)
    return watch.seconds / len(queries)


def show_model(model: IdentificationModel) -> list[Exhibit]:
    return exhibits_of(model)


def fit_baseline(
    baseline: Choice, training: Sequence[Pixels], identities: Ints, cameras: Sequence[str | None]
) -> IdentificationBaseline:
    built: IdentificationBaseline = baseline.build()
    if hasattr(built, "fit"):
        built.fit(training, np.array(identities), list(cameras))
    return built


def baseline_open_set(
    built: IdentificationBaseline,
    training: Sequence[Pixels],
    blocks: Sequence[Pairing],
    labels: Sequence[Ints],
) -> OpenSet:
    """`blocks` hold places in `training`."""
    scores = []
    for block, truth in zip(blocks, labels, strict=True):
        queries, gallery = (
            built.describe([training[k] for k in side]) for side in (block.queries, block.gallery)
        )
        scores.append(checked_scores(built.compare(queries, gallery), truth.shape).ravel())
    return OpenSet.of(np.concatenate(scores), labels)


def identify_by_baseline(
    baseline: Choice,
    training: Sequence[Pixels],
    identities: Ints,
    cameras: Sequence[str | None],
    blocks: Sequence[Pairing],
    labels: Sequence[Ints],
    queries: Sequence[Pixels],
    gallery: Sequence[Pixels],
    seed: int,
) -> Answer:
    with Stopwatch() as fitting:
        built = fit_baseline(baseline, training, identities, cameras)
    scores = np.empty((len(queries), len(gallery)), np.float32)
    with Stopwatch() as describing:
        asked = built.describe(queries)
    seconds = describing.seconds
    for first in range(0, len(gallery), _BASELINE_BLOCK):
        enrolled = built.describe(gallery[first : first + _BASELINE_BLOCK])
        with Stopwatch() as comparing:
            block = scores[:, first : first + _BASELINE_BLOCK]
            block[:] = checked_scores(built.compare(asked, enrolled), block.shape)
        seconds += comparing.seconds
    extras = baseline_open_set(built, training, blocks, labels).extras(len(gallery))
    return Answer(Prediction(scores, None, extras), fitting.seconds, seconds / len(queries))
