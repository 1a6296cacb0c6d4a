"""§3.3 and §3.4 of Ferencz et al.: the distributions of d depend on each patch's hyper-features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import PositiveFloat, PositiveInt

import patchbench
from patchbench.arrays import Floats, Ints, Pixels
from patchbench.contracts import Evidence, Information, PairMatcher, Pairs
from patchbench.exhibits import Exhibit
from patchbench.matching import Picture
from patchbench_plugins.identification import fits
from patchbench_plugins.identification.copula import Copula, mutual_information, separation_of
from patchbench_plugins.identification.distances import CLASSES, LEAST, MOST, Observed, distance, observe
from patchbench_plugins.identification.gamma_regression import GammaRegression, Gammas
from patchbench_plugins.identification.hyper_features import (
    FAMILIES,
    NAMES,
    Expansion,
    Families,
    checked_features,
    columns_of,
    hyper_features,
)

_NODES = np.linspace(LEAST**0.5, MOST**0.5, 64)[:, None] ** 2
"""For quadrature over d. They crowd where good matches lie, and the width of each grows as √d."""
_COPULA_PAIRS = 100
_ENERGIES = columns_of(["energy"])
_SEPARATION, _LOOKS = 4, slice(5, 5 + len(_ENERGIES))


@patchbench.model(tasks="car-identification")
@dataclass
class Gamma:
    """Gamma distributions of d, regressed on hyper-features that LARS chooses.

    Of the `features`, LARS takes `terms` for matches and as many for mismatches. No vote exceeds `bound` nats
    either way.
    """

    features: Families = FAMILIES
    terms: PositiveInt = 24
    bound: PositiveFloat = 5.0

    def more_features(self, pixels: Pixels, boxes: Ints) -> Mapping[str, Floats]:
        """For a subclass to add hyper-features: by name, a value for each box of the 8-bit query image."""
        return {}

    def fit(
        self, pairs: Sequence[Pairs], labels: Sequence[Ints], matcher: PairMatcher, rng: np.random.Generator
    ) -> None:
        queries, observed = observe(pairs, labels, matcher)
        self.names = (*NAMES, *self.more_features(queries[0].pixels, matcher.boxes))
        self.columns = [*columns_of(self.features), *range(len(NAMES), len(self.names))]
        self._learn(np.stack([self._features(query, matcher) for query in queries]), observed, matcher)

    def describe(self, query: Picture, matcher: PairMatcher) -> Floats:
        return self._describe(self._features(query, matcher))

    def information(self, description: Floats, matcher: PairMatcher, rng: np.random.Generator) -> Information:
        def scores(label: int, shares: Floats) -> Floats:
            return 1 - _gammas(description, label).quantile(shares)

        return self.copula.information(description[:, _SEPARATION], scores, rng, description[:, _LOOKS])

    def evidence(self, pairs: Pairs, descriptions: Floats, patches: Ints, matcher: PairMatcher) -> Evidence:
        d = distance(matcher.bi_patches(pairs, patches).scores)
        return Evidence.from_votes(self._appearance(d, chosen_rows(descriptions, patches)))

    def exhibits(self) -> list[Exhibit]:
        return self.shown

    def _features(self, query: Picture, matcher: PairMatcher) -> Floats:
        more = checked_features(self.more_features(query.pixels, matcher.boxes), len(matcher.boxes))
        return np.column_stack([hyper_features(query.pixels, matcher.boxes), *more])

    def _learn(self, by_query: Floats, observed: Sequence[Observed], matcher: PairMatcher) -> None:
        """`by_query` is ``(training queries, patches, hyper-features)``."""
        queries, patches = by_query.shape[:2]
        features = by_query.reshape(queries * patches, -1)
        means = [each.means(each.d, queries).ravel() for each in observed]
        self.expansion = Expansion.chosen(features, self.columns, list(np.log(means)), self.terms)
        terms = np.concatenate([self.expansion(each) for each in by_query])
        self.regressions: list[GammaRegression] = []
        self.shown: list[Exhibit] = []
        shares, looks = [], []
        for name, each, mean in zip(CLASSES, observed, means, strict=True):
            count = np.bincount(each.query, minlength=queries).repeat(patches)
            mean_log, seen = each.means(np.log(each.d), queries).ravel(), count > 0
            self.regressions.append(GammaRegression.fit(terms[seen], count[seen], mean[seen], mean_log[seen]))
            few = each.thinned(_COPULA_PAIRS)
            predicted = self.regressions[-1](terms.reshape(queries, patches, -1)[few.query])
            shares.append(predicted.cumulative(few.d))
            looks.append(self._looks(by_query[few.query]))
            self.shown.append(fits.distances_by_height(name, matcher.boxes, each.d, predicted))
        self.copula = Copula.fit(matcher.boxes, np.concatenate(shares), np.concatenate(looks))
        weights = {
            f"{moment}, {name}": row
            for name, regression in zip(CLASSES, self.regressions, strict=True)
            for moment, row in zip(("log μ", "log σ"), regression.weights, strict=True)
        }
        self.shown.append(fits.terms_table("d", self.expansion.spelled(self.names), weights))

    def _describe(self, features: Floats) -> Floats:
        """Columns: the shape and scale for a mismatch, those for a match, the separation, then the looks."""
        terms = self.expansion(features)
        mismatch, match = (regression(terms) for regression in self.regressions)
        parameters = [mismatch.shape, mismatch.scale, match.shape, match.scale]
        return np.column_stack([*parameters, separation_of(bits(mismatch, match)), self._looks(features)])

    def _appearance(self, d: Floats, chosen: Floats) -> Floats:
        return votes(d, _gammas(chosen, 0), _gammas(chosen, 1)).clip(-self.bound, self.bound)

    def _looks(self, features: Floats) -> Floats:
        return self.expansion.features(features)[..., _ENERGIES]


def chosen_rows(descriptions: Floats, patches: Ints) -> Floats:
    """``(queries, 1, k, any)``: the description of each query's `patches`, to broadcast over a gallery."""
    return descriptions[np.arange(len(patches))[:, None], patches][:, None]


def bits(mismatch: Gammas, match: Gammas) -> Floats:
    """I(C; d) of each patch (§5)."""
    return mutual_information(
        *((np.exp(each.log_density(_NODES)) * np.sqrt(_NODES)).T for each in (mismatch, match))
    )


def votes(d: Floats, mismatch: Gammas, match: Gammas) -> Floats:
    """The log-likelihood ratio, a·log d − b·d + c, held level wherever it would reward a worse match.

    A patch for which it would do so at every d does not vote.
    """
    a, b = match.shape - mismatch.shape, 1 / match.scale - 1 / mismatch.scale
    c = mismatch.log_normaliser - match.log_normaliser
    turn = np.divide(a, b, out=np.full_like(a, MOST), where=b != 0).clip(LEAST, MOST)
    least, most = np.where((a > 0) & (b > 0), turn, LEAST), np.where((a < 0) & (b < 0), turn, MOST)
    a, b, c = (each.astype(d.dtype) * ((a < 0) | (b > 0)) for each in (a, b, c))
    held = d.clip(least.astype(d.dtype), most.astype(d.dtype))
    return np.asarray(a * np.log(held) - b * held + c)


def _gammas(description: Floats, label: int) -> Gammas:
    return Gammas(description[..., 2 * label], description[..., 2 * label + 1])
