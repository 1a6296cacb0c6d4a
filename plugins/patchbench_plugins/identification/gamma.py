"""§3.3 and §3.4 of Ferencz et al.: the distributions of d depend on each patch's hyper-features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import PositiveFloat, PositiveInt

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
from patchbench_plugins.identification.distances import LEAST, MOST, distance, observe
from patchbench_plugins.identification.gamma_regression import GammaRegression, Gammas
from patchbench_plugins.identification.hyper_features import ENERGIES, Expansion, hyper_features

_NODES = np.linspace(LEAST**0.5, MOST**0.5, 128)[:, None] ** 2
"""For quadrature over d. They crowd where good matches lie, and the width of each grows as √d."""
_COPULA_PAIRS = 100


@patchbench.model(tasks="car-identification")
@dataclass
class Gamma:
    """Gamma distributions of d, regressed on hyper-features that LARS chooses.

    LARS takes `terms` for matches and as many for mismatches. No vote exceeds `bound` nats either way.
    """

    terms: PositiveInt = 10
    bound: PositiveFloat = 4.0

    def fit(
        self, pairs: Sequence[Pairs], labels: Sequence[Ints], matcher: PairMatcher, rng: np.random.Generator
    ) -> None:
        queries, observed = observe(pairs, labels, matcher)
        by_query = np.stack([hyper_features(query.pixels, matcher.boxes) for query in queries])
        features = by_query.reshape(-1, by_query.shape[2])
        means = [each.means(each.d, len(queries)).ravel() for each in observed]
        self.expansion = Expansion.chosen(features, [np.log(mean) for mean in means], self.terms)
        terms = self.expansion(features)
        self.regressions = []
        for each, mean in zip(observed, means, strict=True):
            count = np.bincount(each.query, minlength=len(queries)).repeat(len(matcher.boxes))
            mean_log, seen = each.means(np.log(each.d), len(queries)).ravel(), count > 0
            self.regressions.append(GammaRegression.fit(terms[seen], count[seen], mean[seen], mean_log[seen]))
        samples = []
        for regression, each in zip(self.regressions, observed, strict=True):
            few = each.thinned(_COPULA_PAIRS)
            for own, d in zip(by_query[few.query], few.d, strict=True):
                samples.append((regression(self.expansion(own)).cumulative(d), self._looks(own)))
        self.copula = Copula.fit(matcher.boxes, samples)

    def describe(self, query: Picture, matcher: PairMatcher) -> Floats:
        """Columns: the shape and scale for a mismatch, those for a match, the separation, then the looks."""
        features = hyper_features(query.pixels, matcher.boxes)
        terms = self.expansion(features)
        mismatch, match = (regression(terms) for regression in self.regressions)
        bits = mutual_information(
            *((np.exp(each.log_density(_NODES)) * np.sqrt(_NODES)).T for each in (mismatch, match))
        )
        parameters = [mismatch.shape, mismatch.scale, match.shape, match.scale]
        return np.column_stack([*parameters, separation_of(bits), self._looks(features)])

    def information(
        self, description: Floats, matcher: PairMatcher, rng: np.random.Generator
    ) -> CopulaInformation:
        def scores(label: int, shares: Floats) -> Floats:
            return 1 - _gammas(description, label).quantile(shares)

        return CopulaInformation(
            matcher.boxes, description[:, 4], self.copula.correlation(description[:, 5:]), scores, rng
        )

    def evidence(self, pairs: Pairs, descriptions: Floats, patches: Ints, matcher: PairMatcher) -> Evidence:
        chosen = np.take_along_axis(descriptions, patches[..., None], axis=1)[:, None]
        d = distance(matcher.bi_patches(pairs, patches).scores)
        return Evidence.from_votes(
            votes(d, _gammas(chosen, 0), _gammas(chosen, 1)).clip(-self.bound, self.bound)
        )

    def _looks(self, features: Floats) -> Floats:
        return self.expansion.features(features)[:, -len(ENERGIES) :]


def votes(d: Floats, mismatch: Gammas, match: Gammas) -> Floats:
    """The log-likelihood ratio, a·log d − b·d + c, held level wherever it would reward a worse match."""
    a, b = match.shape - mismatch.shape, 1 / match.scale - 1 / mismatch.scale
    c = mismatch.log_normaliser - match.log_normaliser
    turn = np.divide(a, b, out=np.full_like(a, MOST), where=b != 0).clip(LEAST, MOST)
    least, most = np.where((a > 0) & (b > 0), turn, LEAST), np.where((a < 0) & (b < 0), turn, MOST)
    a, b, c, least, most = (each.astype(d.dtype) for each in (a, b, c, least, most))
    held = d.clip(least, most)
    return np.asarray(a * np.log(held) - b * held + c)


def _gammas(description: Floats, label: int) -> Gammas:
    return Gammas(description[..., 2 * label], description[..., 2 * label + 1])
