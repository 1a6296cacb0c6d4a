"""Eq. 9 of Ferencz et al.: appearance and position together.

As printed, the product gains nothing: overlapping patches count their evidence many times, and two similar
objects in one pose agree in position as well as a true pair does. What tells more is the alignment W, which §4.2
estimates and then discards. Two views of one object differ by the warp between the cameras, and a large warp
excuses a poor appearance. So the mean votes and W are weighed by a logistic regression on the training pairs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

import patchbench
from patchbench.arrays import Floats, Ints
from patchbench.contracts import Evidence, PairMatcher, Pairs
from patchbench.evaluation import IGNORED
from patchbench.exhibits import Table
from patchbench_plugins.identification.calibration import calibrate
from patchbench_plugins.identification.distances import distance
from patchbench_plugins.identification.gamma import chosen_rows
from patchbench_plugins.identification.pairs import flat
from patchbench_plugins.identification.position import Position
from patchbench_plugins.selectors.cmi import cmi

_BUDGETS = (1, 3, 10, 30)
"""The weights are fitted for these and for all patches, and interpolated between."""
_NOTICEABLE = 0.04
"""The size of W, in search radii, from which it counts by its logarithm."""


@patchbench.model(tasks="car-identification")
@dataclass
class GammaPosition(Position):
    """Appearance, position and the alignment itself, with weights learned from the training pairs.

    The votes sum to a calibrated log-likelihood ratio. Without `weigh`, they are the plain terms of Eq. 9.
    """

    weigh: bool = True

    def fit(
        self, pairs: Sequence[Pairs], labels: Sequence[Ints], matcher: PairMatcher, rng: np.random.Generator
    ) -> None:
        super().fit(pairs, labels, matcher, rng)
        if not self.weigh:
            return
        count = len(matcher.boxes)
        self.budgets = [*(each for each in _BUDGETS if each < count), count]
        columns = []
        for block in pairs:
            described = np.array([self.describe(query, matcher) for query in block.queries])
            informed = (self.information(each, matcher, rng) for each in described)
            first = np.array([[patch for patch, _ in islice(cmi(each), max(_BUDGETS))] for each in informed])
            choices = [*(first[:, :k] for k in self.budgets[:-1]), np.tile(np.arange(count), (len(first), 1))]
            cues = (self._cues(block, described, patches, matcher) for patches in choices)
            columns.append([np.concatenate(np.dstack([a.mean(2), p.mean(2), w])) for a, p, w in cues])
        truth = flat(labels)
        counted = truth != IGNORED
        self.weights = np.array([calibrate(each[counted], truth[counted]) for each in np.hstack(columns)])
        self.shown.append(self._table())

    def evidence(self, pairs: Pairs, descriptions: Floats, patches: Ints, matcher: PairMatcher) -> Evidence:
        appearance, position, warp = self._cues(pairs, descriptions, patches, matcher)
        if not self.weigh:
            return Evidence.from_votes(appearance + position)
        k = patches.shape[1]
        a, p, *w, constant = (
            float(np.interp(np.log(k), np.log(self.budgets), each)) / k for each in self.weights.T
        )
        return Evidence.from_votes(a * appearance + p * position + (warp @ w + constant)[..., None])

    def _cues(
        self, pairs: Pairs, descriptions: Floats, patches: Ints, matcher: PairMatcher
    ) -> tuple[Floats, Floats, Floats]:
        """The votes of appearance, those of position, and W followed by its size."""
        found, chosen = matcher.bi_patches(pairs, patches), chosen_rows(descriptions, patches)
        d = distance(found.scores)
        position, warp = self._position(d, found.offsets, chosen, patches)
        size = np.log1p(np.linalg.norm(warp, axis=2) / _NOTICEABLE)
        return self._appearance(d, chosen), position, np.dstack([warp, size])

    def _table(self) -> Table:
        parts = ("shift", "slope along y", "slope along x")[: self.phi.shape[1]]
        warp = (f"δ{axis}: {part}" for axis in "yx" for part in parts)
        cues = ("mean vote of appearance", "mean vote of position", *warp, "log size of the warp", "1")
        return Table(
            "Weights of appearance, position and alignment",
            "In nats of the pair's log-likelihood ratio, for each number of patches. The warp is in search radii.",
            ("Cue", *map(str, self.budgets)),
            tuple((cue, *row) for cue, row in zip(cues, self.weights.T.round(2).tolist(), strict=True)),
        )
