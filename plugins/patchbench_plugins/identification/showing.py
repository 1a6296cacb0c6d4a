"""Pictures of bi-patches, in the manner of Fig. 7 of Ferencz et al."""

import numpy as np

from patchbench.contracts import PairMatcher, Pairs
from patchbench.exhibits import Exhibit, Mark, Panel, Panels
from patchbench_plugins.identification.steps import Weighed

_QUERIES, _RANKS, _PATCHES = 3, 3, 10
_FULL_COLOUR = 2.0
"""The vote, in nats, that gets the strongest colour."""


def show_bi_patches(pairs: Pairs, weighed: Weighed, matcher: PairMatcher) -> list[Exhibit]:
    """The first few queries, each joined to the gallery images with the highest sums of votes."""
    votes = weighed.evidence.votes.reshape(len(pairs.queries), len(pairs.gallery), -1)
    rows = []
    for query, patches, own in zip(
        pairs.queries[:_QUERIES], weighed.patches[:, :_PATCHES], votes, strict=False
    ):
        ranked = [
            k for k in np.argsort(-own.sum(axis=1), kind="stable") if pairs.gallery[k].index != query.index
        ]
        best = [pairs.gallery[k] for k in ranked[:_RANKS]]
        boxes, panels = matcher.boxes[patches], []
        for rank, offsets in enumerate(matcher.bi_patches(Pairs([query], best), patches[None]).offsets[0]):
            values = (own[ranked[rank]] / _FULL_COLOUR).clip(-1, 1).tolist()
            here, there = (
                tuple(
                    Mark("box", *box, value=value)
                    for box, value in zip(places.tolist(), values, strict=False)
                )
                for places in (boxes, boxes + np.pad(offsets, ((0, 0), (0, 2))))
            )
            label = f"rank {rank + 1}: {own[ranked[rank]].sum():+.1f}"
            panels += [Panel(query.index, "query", here), Panel(best[rank].index, label, there, joined=True)]
        rows.append(tuple(panels))
    caption = (
        "Each row is one test query, beside the gallery images with the highest sums of votes. "
        f"Its first patches, up to {_PATCHES}, are joined to their best matches and coloured by their votes."
    )
    return [Panels("Matched patches", caption, tuple(rows))]
