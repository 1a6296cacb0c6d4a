"""Parts found by their context (§3.2 of the chapter, "Object Parts Detection")."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

import patchbench
from patchbench.arrays import Floats
from patchbench.exhibits import Exhibit
from patchbench.matching import Matcher, Picture
from patchbench_plugins.classification.candidates import with_sources
from patchbench_plugins.parts.contract import PartTraining
from patchbench_plugins.semantic.equivalence import Members, Retrieval
from patchbench_plugins.semantic.showing import show_equivalences


@patchbench.model(tasks="part-detection")
@dataclass
class Semantic(Retrieval):
    """A part is where its context says that it is. Context is cut from about `sources` training images."""

    sources: Annotated[int, Field(ge=1, le=200)] = 16

    def fit(self, training: PartTraining, matcher: Matcher, rng: np.random.Generator) -> None:
        members, own = Members(training.pictures, matcher, training.radius), np.unique(training.roots[:, 0])
        others = np.setdiff1d(np.arange(len(training.pictures)), own)
        sources = np.r_[own, rng.permutation(others)[: max(self.sources - len(own), 0)]]
        seen = members.sight(members.grid(sources, training.roots[0, 3:]))
        found = [self.learn(root, seen, members) for root in training.roots]
        self.contexts, self.radius = [each.context for each in found], training.radius
        boxes = [each.boxes for each in self.contexts]
        distinct, rows = np.unique(np.concatenate(boxes), axis=0, return_inverse=True)
        self.pictures, self.boxes = with_sources(distinct, training.pictures)
        self.rows = np.split(rows, np.cumsum([len(each) for each in boxes])[:-1])
        first = {name: found[training.names.index(name)] for name in training.names}
        self.shown = show_equivalences(first, members)

    def locate(self, pictures: Sequence[Picture], matcher: Matcher) -> Floats:
        matches = matcher.best_matches(self.pictures, self.boxes, pictures, self.radius)
        places = [
            context.place(matches.scores[own], matches.positions[own])[0]
            for context, own in zip(self.contexts, self.rows, strict=True)
        ]
        return np.stack(places, axis=1)

    def exhibits(self) -> list[Exhibit]:
        return [self.shown]
