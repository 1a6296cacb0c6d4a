"""§3.1 of Ferencz et al.: one distribution of d for matches and one for mismatches, whatever the patch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import PositiveInt

import patchbench
from patchbench.arrays import Floats, Ints
from patchbench.contracts import Evidence, PairMatcher, Pairs
from patchbench.matching import Picture
from patchbench_plugins.identification.copula import (
    Copula,
    CopulaInformation,
    mutual_information,
    separation_of,
)
from patchbench_plugins.identification.distances import distance, observe

_COPULA_PAIRS = 100


@patchbench.model(tasks="car-identification")
@dataclass
class Histogram:
    """Normalised histograms of d, with no hyper-features (Eq. 4).

    The `bins` hold equal shares of the two classes together, and votes are interpolated between their centres.
    """

    bins: PositiveInt = 32

    def fit(
        self, pairs: Sequence[Pairs], labels: Sequence[Ints], matcher: PairMatcher, rng: np.random.Generator
    ) -> None:
        _, observed = observe(pairs, labels, matcher)
        balanced = np.concatenate([np.quantile(each.d, np.linspace(0, 1, 1000)) for each in observed])
        lower_edges = np.unique(np.quantile(balanced, np.arange(self.bins) / self.bins))
        self.edges = np.append(lower_edges, balanced.max() + 1e-6)
        counts = np.array([np.histogram(each.d, self.edges)[0] + 0.5 for each in observed])
        self.shares = counts / counts.sum(axis=1, keepdims=True)
        alike = np.zeros((len(matcher.boxes), 1))
        samples = [
            (np.interp(d, self.edges, self._cumulative(label)), alike)
            for label, each in enumerate(observed)
            for d in each.thinned(_COPULA_PAIRS).d
        ]
        self.correlation = Copula.fit(matcher.boxes, samples).correlation(alike)

    def describe(self, query: Picture, matcher: PairMatcher) -> Floats:
        return np.full((len(matcher.boxes), 1), separation_of(mutual_information(*self.shares)))

    def information(
        self, description: Floats, matcher: PairMatcher, rng: np.random.Generator
    ) -> CopulaInformation:
        def scores(label: int, shares: Floats) -> Floats:
            return np.asarray(1 - np.interp(shares, self._cumulative(label), self.edges))

        # All patches tell as much. Left tied, every selector would start in the top left corner.
        separations = description[:, 0] + 1e-6 * rng.random(len(description))
        return CopulaInformation(matcher.boxes, separations, self.correlation, scores, rng)

    def evidence(self, pairs: Pairs, descriptions: Floats, patches: Ints, matcher: PairMatcher) -> Evidence:
        d, centres = (
            distance(matcher.bi_patches(pairs, patches).scores),
            (self.edges[1:] + self.edges[:-1]) / 2,
        )
        return Evidence.from_votes(np.interp(d, centres, np.log(self.shares[1] / self.shares[0])))

    def _cumulative(self, label: int) -> Floats:
        return np.append(0, self.shares[label].cumsum())
