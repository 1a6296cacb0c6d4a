"""§3.1 and §3.2 of Ferencz et al.: histograms of d, over the whole image or for each of its regions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

import patchbench
from patchbench.arrays import Floats, Ints
from patchbench.contracts import Evidence, Information, PairMatcher, Pairs
from patchbench.matching import Picture
from patchbench_plugins.identification.boxes import places
from patchbench_plugins.identification.copula import Copula, mutual_information, separation_of
from patchbench_plugins.identification.distances import distance, observe

_COPULA_PAIRS = 100


@dataclass(frozen=True, eq=False)
class Histograms:
    """One for mismatches and one for matches, on bins that hold equal shares of the two together."""

    edges: Floats
    shares: Floats

    @classmethod
    def of(cls, by_class: Sequence[Floats], bins: int) -> "Histograms":
        balanced = np.concatenate([np.quantile(d, np.linspace(0, 1, 1000)) for d in by_class])
        edges = np.append(np.unique(np.quantile(balanced, np.arange(bins) / bins)), balanced.max() + 1e-6)
        counts = np.array([np.histogram(d, edges)[0] + 0.5 for d in by_class])
        return cls(edges, counts / counts.sum(axis=1, keepdims=True))

    def votes(self, d: Floats) -> Floats:
        centres = (self.edges[1:] + self.edges[:-1]) / 2
        return np.asarray(np.interp(d, centres, np.log(self.shares[1] / self.shares[0])))

    def cumulative(self, d: Floats, label: int) -> Floats:
        return np.asarray(np.interp(d, self.edges, np.append(0, self.shares[label].cumsum())))

    def quantile(self, share: Floats, label: int) -> Floats:
        return np.asarray(np.interp(share, np.append(0, self.shares[label].cumsum()), self.edges))


@patchbench.model(tasks="car-identification")
@dataclass
class Histogram:
    """Normalised histograms of d, with no hyper-features (Eq. 4).

    Votes are interpolated between the centres of the `bins`.
    """

    bins: Annotated[int, Field(ge=1, le=1000)] = 32

    def regions(self, boxes: Ints) -> Ints:
        """A number for each patch. Patches with the same number share their histograms."""
        return np.zeros(len(boxes), int)

    def fit(
        self, pairs: Sequence[Pairs], labels: Sequence[Ints], matcher: PairMatcher, rng: np.random.Generator
    ) -> None:
        _, observed = observe(pairs, labels, matcher)
        self.region = np.unique(self.regions(matcher.boxes), return_inverse=True)[1]
        self.histograms = [
            Histograms.of([each.d[:, self.region == number] for each in observed], self.bins)
            for number in range(self.region.max() + 1)
        ]
        shares = [
            self._by_region(Histograms.cumulative, each.thinned(_COPULA_PAIRS).d, self.region, label)
            for label, each in enumerate(observed)
        ]
        self.copula = Copula.fit(matcher.boxes, np.concatenate(shares))
        self.separations = separation_of(
            np.array([mutual_information(*each.shares) for each in self.histograms])
        )

    def describe(self, query: Picture, matcher: PairMatcher) -> Floats:
        return self.separations[self.region, None]

    def information(self, description: Floats, matcher: PairMatcher, rng: np.random.Generator) -> Information:
        def scores(label: int, shares: Floats) -> Floats:
            return 1 - self._by_region(Histograms.quantile, shares, self.region, label)

        # A region's patches all tell as much. Left tied, every selector would start in its top left corner.
        separations = description[:, 0] + 1e-6 * rng.random(len(description))
        return self.copula.information(separations, scores, rng)

    def evidence(self, pairs: Pairs, descriptions: Floats, patches: Ints, matcher: PairMatcher) -> Evidence:
        d = distance(matcher.bi_patches(pairs, patches).scores)
        return Evidence.from_votes(self._by_region(Histograms.votes, d, self.region[patches]))

    def _by_region(self, method: Callable[..., Floats], values: Floats, regions: Ints, *label: int) -> Floats:
        """`values` is ``(..., samples, patches)``, and `regions` is ``(..., patches)``."""
        found = np.empty(values.shape)
        for number, histograms in enumerate(self.histograms):
            inside = regions == number
            found.swapaxes(-2, -1)[inside] = method(histograms, values.swapaxes(-2, -1)[inside], *label)
        return found


@patchbench.model(tasks="car-identification")
@dataclass
class Discrete(Histogram):
    """Histograms of d for the top and the bottom half of the image (Eq. 6), or any `rows` × `columns` regions."""

    rows: PositiveInt = 2
    columns: PositiveInt = 1

    def regions(self, boxes: Ints) -> Ints:
        cells = np.floor(places(boxes) * (self.rows, self.columns))
        return np.asarray(np.unique(cells, axis=0, return_inverse=True)[1])
