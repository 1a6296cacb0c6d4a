"""§4.1 and §4.2 of Ferencz et al.: how far a patch's match lies from where it was expected."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

import patchbench
from patchbench.arrays import Floats, Ints
from patchbench.contracts import Evidence, PairMatcher, Pairs
from patchbench_plugins.identification import fits
from patchbench_plugins.identification.alignment import Align, Alignment, design, realign
from patchbench_plugins.identification.distances import CLASSES, Observed, distance
from patchbench_plugins.identification.gamma import Gamma, chosen_rows
from patchbench_plugins.identification.hyper_features import Expansion
from patchbench_plugins.identification.normal_regression import fit_variance, log_density, variance

_BI_PATCHES = 20_000
"""Of each class, for the fit."""
_TERMS = 5
"""That LARS takes for each axis."""
_ROUNDS = 2
"""The alignment weighs patches by σ, and σ is fitted to what the alignment leaves."""
_AXES = {"y": slice(0, 1), "x": slice(1, 2), "xy": slice(0, 2)}


@patchbench.model(tasks="car-identification")
@dataclass
class Position(Gamma):
    """Normal distributions of the change of position, with σ regressed on the hyper-features and on d.

    Each pair is first re-aligned by `align`, from the chosen patches alone. Only the `axes` vote. Patches are
    ordered by what their appearance would tell, as in ``gamma``.
    """

    align: Align = "affine"
    axes: Literal["xy", "x", "y"] = "xy"

    def evidence(self, pairs: Pairs, descriptions: Floats, patches: Ints, matcher: PairMatcher) -> Evidence:
        found = matcher.bi_patches(pairs, patches)
        chosen = chosen_rows(descriptions, patches)
        return Evidence.from_votes(self._position(distance(found.scores), found.offsets, chosen, patches)[0])

    def _learn(self, by_query: Floats, observed: Sequence[Observed], matcher: PairMatcher) -> None:
        super()._learn(by_query, observed, matcher)
        self.phi = design(matcher.boxes, matcher.radius, self.align)
        few = [each.thinned(max(_BI_PATCHES // len(self.phi), 20)) for each in observed]
        features = [np.concatenate(by_query[each.query]) for each in few]
        aligned = self._realigned(few[1], np.tile(1 + (matcher.radius * few[1].d.ravel()) ** 2 / 8, (2, 1)))
        targets = list(np.log1p(_by_axis(aligned.residuals) ** 2))
        self.position_terms = Expansion.chosen(features[1], self.columns, targets, _TERMS)
        terms = [
            np.column_stack([self.position_terms(own), *_of_distance(each.d.ravel())])
            for own, each in zip(features, few, strict=True)
        ]
        for _ in range(_ROUNDS):
            matched = _fitted(terms[1], aligned)
            aligned = self._realigned(few[1], variance(matched @ terms[1].T))
        unaligned = self._realigned(few[0], variance(matched @ terms[0].T))
        self.spreads = np.array([_fitted(terms[0], unaligned), matched])
        """``(class, axis, terms)``: the weights of log σ²."""
        for name, each, left, own, weights in zip(
            CLASSES, few, (unaligned, aligned), terms, self.spreads, strict=True
        ):
            down, predicted = (
                _by_axis(left.residuals)[0],
                variance(own @ weights[0]) + _by_axis(left.variances)[0],
            )
            self.shown.append(
                fits.offsets_by_distance(name, each.d.ravel(), down, predicted, max(matcher.radius, 1))
            )
        names = [*self.position_terms.spelled(self.names), "1 + log d", "(1 + log d)²"]
        columns = [f"log σ² of δ{axis}, {name}" for name in CLASSES for axis in "yx"]
        self.shown.append(
            fits.terms_table("position", names, dict(zip(columns, np.concatenate(self.spreads), strict=True)))
        )

    def _realigned(self, pairs: Observed, variances: Floats) -> Alignment:
        """Training pairs over all their patches, as if of one query. `variances` is ``(2, bi-patches)``."""
        by_pair = variances.reshape(2, *pairs.d.shape).swapaxes(0, 1)
        return realign(pairs.offsets.swapaxes(1, 2)[None], by_pair[None], self.phi[None])

    def _describe(self, features: Floats) -> Floats:
        """The last four columns are what the hyper-features add to log σ², for each class and axis."""
        links = self.position_terms(features) @ np.concatenate(self.spreads)[:, :-2].T
        return np.column_stack([super()._describe(features), links])

    def _position(self, d: Floats, offsets: Ints, chosen: Floats, patches: Ints) -> tuple[Floats, Floats]:
        """The votes ``(queries, gallery, k)``, and each pair's W as ``(queries, gallery, parameters)``."""
        links = chosen[..., -4:].swapaxes(2, 3).reshape(len(chosen), 1, 2, 2, -1).astype(np.float32)
        slopes = self.spreads[..., -2:, None].astype(np.float32)
        linear, square = _of_distance(d[:, :, None])
        mismatch, match = (
            variance(links[:, :, c] + slopes[c, :, 0] * linear + slopes[c, :, 1] * square) for c in (0, 1)
        )
        aligned = realign(offsets.swapaxes(2, 3), match, self.phi[patches])
        left, unsure = aligned.residuals.astype(np.float32), aligned.variances.astype(np.float32)
        votes = log_density(left, match + unsure) - log_density(left, mismatch + unsure)
        bounded = votes[:, :, _AXES[self.axes]].clip(-self.bound, self.bound)
        return bounded.sum(axis=2), aligned.warp.reshape(*d.shape[:2], 2 * self.phi.shape[1])


def _of_distance(d: Floats) -> tuple[Floats, Floats]:
    centred = 1 + np.log(d)
    return centred, centred**2


def _by_axis(values: Floats) -> Floats:
    return np.moveaxis(values, 2, 0).reshape(2, -1)


def _fitted(terms: Floats, aligned: Alignment) -> Floats:
    by_axis = zip(_by_axis(aligned.residuals), _by_axis(aligned.variances), strict=True)
    return np.array([fit_variance(terms, *each) for each in by_axis])
