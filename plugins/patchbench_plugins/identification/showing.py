"""Pictures of bi-patches, in the manner of Figs. 3 and 7 of Ferencz et al."""

from collections.abc import Sequence

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.contracts import IdentificationModel, PairMatcher, Pairs
from patchbench.exhibits import Exhibit, Heatmap, Mark, Panel, Panels, exhibits_of
from patchbench.stages import generator
from patchbench_plugins.identification.boxes import centres, shifted
from patchbench_plugins.identification.enrolling import found_by
from patchbench_plugins.identification.steps import Described, Weighed

MATCHING, MATCHED = "Patch matching", "Matched patches"
INFORMATION, INFORMATION_BY_QUERY = "Information by place", "Information of each patch"
_QUERIES, _RANKS, _PATCHES, _CHANNELS = 3, 3, 10, 8
_FULL_COLOUR = 2.0
"""The vote, in nats, that gets the strongest colour."""


def show_model(model: IdentificationModel) -> list[Exhibit]:
    return exhibits_of(model)


def show_bi_patches(
    model: IdentificationModel, pairs: Pairs, weighed: Weighed, matcher: PairMatcher
) -> list[Exhibit]:
    """The first few queries, each joined to the gallery images with the highest sums of votes."""
    votes = weighed.evidence.votes.reshape(len(pairs.queries), len(pairs.gallery), -1)
    rows = []
    for query, patches, own in zip(pairs.queries[:_QUERIES], weighed.patches, votes, strict=False):
        ranked = [
            k for k in np.argsort(-own.sum(axis=1), kind="stable") if pairs.gallery[k].index != query.index
        ]
        best = [pairs.gallery[k] for k in ranked[:_RANKS]]
        boxes, panels = matcher.boxes[patches[:_PATCHES]], []
        found = found_by(model, Pairs([query], best), patches[None], matcher)
        for rank, offsets in enumerate(found.offsets[0, :, :_PATCHES]):
            values = (own[ranked[rank]] / _FULL_COLOUR).clip(-1, 1).tolist()
            here, there = (
                tuple(
                    Mark("box", top, left, height, width, value)
                    for (top, left, height, width), value in zip(places.tolist(), values, strict=False)
                )
                for places in (boxes, shifted(boxes, offsets))
            )
            label = f"rank {rank + 1}: {own[ranked[rank]].sum():+.1f}"
            panels += [Panel(query.index, "query", here), Panel(best[rank].index, label, there, joined=True)]
        rows.append(tuple(panels))
    caption = (
        "Each row is one test query, beside the gallery images with the highest sums of votes. "
        f"Its first patches, up to {_PATCHES}, are joined to their best matches and coloured by their votes."
    )
    return [Panels(MATCHED, caption, tuple(rows))]


def show_information(
    model: IdentificationModel, pairs: Pairs, described: Sequence[Described], matcher: PairMatcher, seed: int
) -> list[Exhibit]:
    """Each patch's information: its mean over the training queries, and its value in the first few."""
    rng, boxes = generator(seed, "information"), matcher.boxes
    bits = np.array([model.information(each, matcher, rng).alone() for each in described[0].patches])
    y, x = map(np.unique, centres(boxes).T)
    mean = Heatmap(
        INFORMATION,
        "I(C; d) in bits, from the query alone, averaged over training queries.",
        "x, px from the left",
        "y, px from the top",
        tuple(x.tolist()),
        tuple(y[::-1].tolist()),
        bits.mean(axis=0).reshape(len(y), len(x))[::-1],
    )
    panels = tuple(
        Panel(query.index, f"up to {own.max():.2f} bits", _dots(boxes, own / max(bits.max(), 1e-9)))
        for query, own in zip(pairs.queries[: 2 * _QUERIES], bits, strict=False)
    )
    caption = (
        "A dot at the centre of each patch of a training query, stronger where it is expected to tell more."
    )
    return [mean, Panels(INFORMATION_BY_QUERY, caption, (panels,))]


def show_matching(pairs: Pairs, labels: Ints, matcher: PairMatcher) -> list[Exhibit]:
    """Fig. 3, for a training query: one patch's channels, and where every patch matches in two other images."""
    row = int(((labels == 1).any(axis=1) & (labels == 0).any(axis=1)).argmax())
    query, others = pairs.queries[row], [pairs.gallery[int((labels[row] == c).argmax())] for c in (1, 0)]
    found, boxes = matcher.bi_patches(Pairs([query], others)), matcher.boxes
    box = boxes[int(found.scores[0, 0].argmax())].tolist()
    matches = (
        Panel(other.index, label, _dots(shifted(boxes, offsets), scores))
        for other, label, scores, offsets in zip(
            others, ("the same object", "another"), found.scores[0], found.offsets[0], strict=True
        )
    )
    template = matcher.matcher.cut(query, box).template[..., :_CHANNELS]
    shades = (255 * (template - template.min()) / max(float(np.ptp(template)), 1e-9)).astype(np.uint8)
    rows = (
        (Panel(query.index, "query", (*_dots(boxes, np.zeros(len(boxes))), Mark("box", *box))), *matches),
        tuple(Panel(shades[..., k].copy(), f"channel {k + 1}") for k in range(shades.shape[2])),
    )
    caption = (
        "A training query is covered with patches, and each finds its best match in another image: the stronger "
        "the dot, the more alike. Below is the encoding of the boxed patch."
    )
    return [Panels(MATCHING, caption, rows)]


def _dots(boxes: Ints, values: Floats) -> tuple[Mark, ...]:
    return tuple(
        Mark("point", y, x, value=value)
        for (y, x), value in zip(centres(boxes).tolist(), values.clip(-1, 1).tolist(), strict=True)
    )
