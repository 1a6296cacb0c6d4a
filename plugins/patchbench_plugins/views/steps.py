"""The steps of identification across views, as plain functions. The plan makes a stage of each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from patchbench import Choice, PluginError, Skip
from patchbench.arrays import Floats, Ints, Pixels
from patchbench.contracts import Answer, checked_scores, select
from patchbench.evaluation import Prediction
from patchbench.exhibits import Exhibit, Mark, Panel, Panels
from patchbench.matching import Matcher, Picture
from patchbench.stages import Stopwatch, generator
from patchbench_plugins.classification.counts import CountedInformation
from patchbench_plugins.views.activations import Bank, likeness
from patchbench_plugins.views.contract import LOST, ViewBaseline, ViewModel, ViewTraining

_PAIRS = 512
"""The most training pairs, of one identity and of two, that a selector is told of."""
_SHOWN = 8


@dataclass(frozen=True, eq=False)
class Extended:
    """Extended fragments: their members in the gallery's view and in the queries'."""

    gallery: Bank
    queries: Bank
    gallery_activations: Floats
    query_activations: Floats
    """``(training pictures of that view, fragments)``."""


@dataclass(frozen=True, eq=False)
class Patterns:
    """Activations ``(test images, chosen fragments)``, and the time that the queries' took."""

    queries: Floats
    gallery: Floats
    seconds: float


def extend_fragments(model: Choice, training: ViewTraining, matcher: Matcher, seed: int) -> Extended:
    built: ViewModel = model.build()
    counterparts = np.asarray(built.counterparts(training, matcher, generator(seed, "extend")))
    if counterparts.shape != training.candidates.shape:
        raise PluginError(
            f"Its counterparts have the shape {counterparts.shape}, not {training.candidates.shape}."
        )
    kept = counterparts[:, 0] != LOST
    if not kept.any():
        raise Skip("No fragment has a counterpart in this view.")
    gallery, in_gallery = Bank.learn(training.candidates[kept], training.in_gallery, training, matcher)
    queries, in_queries = Bank.learn(counterparts[kept], ~training.in_gallery, training, matcher)
    return Extended(gallery, queries, in_gallery, in_queries)


def select_extended(
    selector: Choice, extended: Extended, training: ViewTraining, budget: int, seed: int
) -> Ints:
    """The class is whether a pair shows one identity, and a feature is whether a fragment's two bits agree."""
    rng = generator(seed, "select")
    same = training.identities[~training.in_gallery, None] == training.identities[training.in_gallery]
    drawn = np.concatenate([rng.permutation(np.flatnonzero(side))[:_PAIRS] for side in (same, ~same)])
    queries, gallery = np.unravel_index(drawn, same.shape)
    agreement = (extended.query_activations[queries] * extended.gallery_activations[gallery]).T
    count = len(agreement)
    information = CountedInformation.of(
        extended.gallery.boxes[:, 1:], agreement, np.zeros(count), same[queries, gallery], np.full(count, -1)
    )
    return select(selector, information, budget, rng).chosen


def activate_fragments(
    extended: Extended,
    chosen: Ints | None,
    training: ViewTraining,
    queries: Sequence[Picture],
    gallery: Sequence[Picture],
    matcher: Matcher,
) -> Patterns:
    """`chosen` is None for every fragment."""
    chosen = np.arange(len(extended.gallery.boxes)) if chosen is None else chosen
    with Stopwatch() as watch:
        asked = extended.queries.take(chosen).activations(queries, training, matcher)
    return Patterns(
        asked, extended.gallery.take(chosen).activations(gallery, training, matcher), watch.seconds
    )


def compare_patterns(patterns: Patterns, binary: bool) -> Answer:
    with Stopwatch() as watch:
        scores = likeness(patterns.queries, patterns.gallery, binary).astype(np.float32)
    seconds = (patterns.seconds + watch.seconds) / len(scores)
    return Answer(Prediction(scores), query_seconds=seconds, features=patterns.queries.shape[1])


def show_extended(extended: Extended, chosen: Ints | None, training: ViewTraining) -> list[Exhibit]:
    which = "The first extended fragments chosen"
    if chosen is None:
        chosen, which = (
            generator(0, "show").permutation(len(extended.gallery.boxes)),
            "Some extended fragments",
        )
    rows = []
    for name, bank in ("gallery", extended.gallery), ("query", extended.queries):
        members = [
            (training.pictures[s].index, tuple(box)) for s, *box in bank.boxes[chosen[:_SHOWN]].tolist()
        ]
        rows.append(tuple(Panel(image, name, (Mark("box", *box),)) for image, box in members))
        rows.append(tuple(Panel(image, str(n), crop=box) for n, (image, box) in enumerate(members, 1)))
    caption = (
        f"{which}, one to a column. Above is the fragment that is sought in the gallery's view, in the training image "
        "that it was cut from. Below is the one that stands for it in the queries' view."
    )
    return [Panels("Extended fragments across views", caption, tuple(rows))]


def identify_by_baseline(
    baseline: Choice,
    training: tuple[Sequence[Pixels], Sequence[Pixels]],
    queries: Sequence[Pixels],
    gallery: Sequence[Pixels],
) -> Answer:
    built: ViewBaseline = baseline.build()
    with Stopwatch() as fitting:
        built.fit(*training)
    with Stopwatch() as scoring:
        scores = checked_scores(built.compare(queries, gallery), (len(queries), len(gallery)))
    return Answer(Prediction(scores), fitting.seconds, scoring.seconds / len(queries))
