"""The models ``semantic`` and ``visual`` of fragment classification (Fig. 9 of the chapter).

The selector chooses the roots, so a budget counts parts.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

import patchbench
from patchbench.arrays import Floats, Ints
from patchbench.contracts import Evidence, Training
from patchbench.exhibits import Exhibit, Panel, Panels
from patchbench.matching import Matcher, Matches, Picture
from patchbench_plugins.classification.counts import CountedInformation, best_thresholds
from patchbench_plugins.classification.holistic import Holistic
from patchbench_plugins.semantic.context import Sightings
from patchbench_plugins.semantic.equivalence import Equivalence, Members, Retrieval
from patchbench_plugins.semantic.representing import Part
from patchbench_plugins.semantic.showing import show_equivalences

_SHOWN = 10


@dataclass
class InContext(Retrieval):
    """For models that find the equivalents of their roots. The candidates for roots serve as context too."""

    def fit(self, training: Training, matcher: Matcher, rng: np.random.Generator) -> CountedInformation:
        boxes, own = training.candidates, training.labels == 1
        found = matcher.best_matches(training.pictures, boxes, training.pictures, training.radius)
        self.seen = Sightings.of(
            among_members(boxes, training), Matches(found.scores[:, own], found.positions[:, own])
        )
        return CountedInformation.at_best_thresholds(boxes, found.scores, training.labels)

    def equivalences(self, chosen: Ints, members: Members) -> list[Equivalence]:
        """It can be asked once: the matches of all the candidates are too large to keep."""
        found = [self.learn(root, self.seen, members) for root in self.seen.boxes[chosen]]
        self.shown = show_equivalences({str(n): each for n, each in enumerate(found[:_SHOWN], 1)}, members)
        del self.seen
        return found


@dataclass
class Represented(Holistic):
    """Each root gives way to up to `members` fragments, chosen from the best `upper` share of a ranked set.

    A part's vote is its fragments' sum in Eq. 23, and it is found if that passes its most informative threshold.
    Its score is their mean similarity.
    """

    members: Annotated[int, Field(ge=1, le=200)] = 20
    upper: Annotated[float, Field(gt=0, le=1)] = 0.3

    def ranked_sets(self, chosen: Ints, training: Training, members: Members) -> list[Ints]:
        """For each root, a box ``(member, top, left, height, width)`` in every image of the class, best first."""
        raise NotImplementedError

    def refine(
        self, chosen: Ints, training: Training, matcher: Matcher, rng: np.random.Generator
    ) -> Evidence:
        super().refine(chosen, training, matcher, rng)
        own, learned = np.flatnonzero(training.labels), []
        sets = self.ranked_sets(chosen, training, members_of(training, matcher))
        for ranked, region in zip(sets, self.regions, strict=True):
            pool = ranked[: max(round(self.upper * len(ranked)), self.members)]
            pool[:, 0] = own[pool[:, 0]]
            # The root's region was learned for one look, and has to hold the others too.
            least, most = np.quantile(pool[:, 1:3], [0.05, 0.95], axis=0).round().astype(int)
            wide = np.r_[np.minimum(region[:2], least), np.maximum(region[2:], most)]
            learned.append(Part.learn(pool, wide, self.members, training, matcher))
        self.parts = [part for part, _ in learned]
        votes = np.array([part.vote(scores) for part, scores in learned])
        self.thresholds, self.bits = best_thresholds(votes, training.labels)
        return self._of_parts([scores for _, scores in learned])

    def evidence(self, pictures: Sequence[Picture], matcher: Matcher) -> Evidence:
        return self._of_parts([part.scores(pictures, matcher) for part in self.parts])

    def _of_parts(self, scores: Sequence[Floats]) -> Evidence:
        votes = np.column_stack([part.vote(each) for part, each in zip(self.parts, scores, strict=True)])
        means = np.column_stack([each.mean(axis=0) for each in scores])
        return Evidence(means, votes > self.thresholds, votes.astype(np.float32))

    def exhibits(self) -> list[Exhibit]:
        rows = tuple(
            tuple(
                Panel(each.source, "" if k else "root", crop=each.box)
                for k, each in enumerate([root, *part.fragments[:9]])
            )
            for root, part in zip(self.fragments[:_SHOWN], self.parts, strict=False)
        )
        caption = "One part to a row: its root, then the first of the fragments that represent it, as they were chosen."
        return [Panels("Parts and their representatives", caption, rows)]


@patchbench.model(tasks="fragment-classification")
@dataclass
class Semantic(InContext, Represented):
    """Each part is represented by semantically equivalent fragments, which its context picks out."""

    def ranked_sets(self, chosen: Ints, training: Training, members: Members) -> list[Ints]:
        found = self.equivalences(chosen, members)
        return [members.boxes_at(each.places, each.root[3:])[each.ranked()] for each in found]

    def exhibits(self) -> list[Exhibit]:
        return [self.shown, *super().exhibits()]


@patchbench.model(tasks="fragment-classification")
@dataclass
class Visual(Represented):
    """The control for ``semantic``: each part is represented by the best matches of its root."""

    def ranked_sets(self, chosen: Ints, training: Training, members: Members) -> list[Ints]:
        roots = among_members(training.candidates[chosen], training)
        found = members.matcher.best_matches(members.pictures, roots, members.pictures, members.radius)
        return [
            members.boxes_at(positions, root[3:])[np.argsort(-scores, kind="stable")]
            for root, scores, positions in zip(roots, found.scores, found.positions, strict=True)
        ]


def members_of(training: Training, matcher: Matcher) -> Members:
    return Members(
        [training.pictures[row] for row in np.flatnonzero(training.labels).tolist()], matcher, training.radius
    )


def among_members(boxes: Ints, training: Training) -> Ints:
    """The same boxes, with their sources numbered among the images of the class."""
    return np.column_stack([(np.cumsum(training.labels) - 1)[boxes[:, 0]], boxes[:, 1:]])
