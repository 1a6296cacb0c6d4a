"""All that one set of training identities teaches, and the scoring of pairs by it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.matching import Picture
from patchbench_plugins.aligned.cohort import Cohort
from patchbench_plugins.aligned.patches import PatchMetric
from patchbench_plugins.aligned.regions import RegionMetric
from patchbench_plugins.aligned.roster import CameraMeans
from patchbench_plugins.aligned.search import Search, Sought
from patchbench_plugins.aligned.worth import Worth, looks, strength

_PRIORS = 0.03, 1.0
"""The deviation to expect of raw scores, and of those standardised once."""


@dataclass(frozen=True, eq=False)
class Asking:
    """A query, ready to be scored."""

    sought: Sought
    weights: Floats
    """Of its patches. They sum to 1."""
    regions: Floats
    identity: int


@dataclass(frozen=True, eq=False)
class Answering:
    """A gallery image, ready to be scored."""

    descriptors: Ints
    regions: Floats
    camera: str | None
    crowd: Floats
    """``(cohort queries, 2)``: their scores against it, each standardised over its own."""
    identity: int


@dataclass(frozen=True, eq=False)
class Verdicts:
    """Every array begins ``(queries, gallery)``. A last axis of 2 is the patches, then the regions."""

    once: Floats
    """Standardised for the query."""
    twice: Floats
    """Standardised for the gallery image too."""
    shares: Floats
    """Each patch's part of the patches' `once`."""


@dataclass(frozen=True, eq=False)
class Judge:
    boxes: Ints
    search: Search
    metric: PatchMetric
    worth: Worth
    weigh: bool
    means: CameraMeans
    regions: RegionMetric
    askers: Sequence[Asking] = ()
    answerers: Sequence[Answering] = ()
    queries: Cohort = Cohort(np.empty(0, int), ())  # noqa: RUF009
    gallery: Cohort = Cohort(np.empty(0, int), ())  # noqa: RUF009
    among: Floats | None = None
    """The cohort's raw scores against itself."""

    def with_cohort(
        self, askers: Sequence[Asking], cameras: Sequence[str | None], answerers: Sequence[Answering]
    ) -> "Judge":
        return replace(
            self,
            askers=askers,
            answerers=answerers,
            queries=Cohort(_identities(askers), cameras),
            gallery=Cohort(_identities(answerers), [each.camera for each in answerers]),
            among=self._raw(askers, answerers)[1],
        )

    def expected(self, query: Picture) -> Floats:
        """The worth of each patch."""
        return self.worth(looks(self.metric.unscaled(query), self.boxes))

    def asking(self, query: Picture, statistics: Floats, identity: int, which: Ints, worth: Floats) -> Asking:
        weights = worth[which] if self.weigh else np.ones(len(which))
        regions = self.regions(statistics - self.means[query.camera])
        return Asking(self.metric.sought(query, which), weights / weights.sum(), regions, identity)

    def answering(
        self, images: Sequence[Picture], statistics: Sequence[Floats], identities: Ints
    ) -> list[Answering]:
        """Enrolment: all that depends on a gallery image alone."""
        ready = [
            Answering(
                self.metric.everywhere(image),
                self.regions(own - self.means[image.camera]),
                image.camera,
                np.empty((0, 2)),
                identity,
            )
            for image, own, identity in zip(images, statistics, identities, strict=True)
        ]
        if self.among is None:
            return ready
        raw, known = self._raw(self.askers, ready)[1], self.queries.identities
        norms = {name: self.gallery.norms(self.among, known, name, _PRIORS[0]) for name in _cameras(ready)}
        return [
            replace(each, crowd=(raw[:, g] - norms[each.camera][0]) / norms[each.camera][1])
            for g, each in enumerate(ready)
        ]

    def verdicts(
        self, queries: Sequence[Asking], cameras: Sequence[str | None], gallery: Sequence[Answering]
    ) -> Verdicts:
        terms, raw = self._raw(queries, gallery)
        if self.among is None:
            return Verdicts(raw / _PRIORS[0], raw / _PRIORS[0], terms / _PRIORS[0])
        usual = np.concatenate(self._raw(queries, self.answerers), axis=2)
        once, twice, shares = np.empty_like(raw), np.empty_like(raw), np.empty_like(terms)
        for camera in _cameras(gallery):
            there = np.array([each.camera == camera for each in gallery])
            mean, deviation = (
                each[:, None] for each in self.gallery.norms(usual, _identities(queries), camera, _PRIORS[0])
            )
            once[:, there] = (raw[:, there] - mean[..., -2:]) / deviation[..., -2:]
            shares[:, there] = (terms[:, there] - mean[..., :-2]) / deviation[..., -2:-1]
        crowds = np.array([each.crowd for each in gallery])
        for camera in dict.fromkeys(cameras):
            here = np.array([each == camera for each in cameras])
            mean, deviation = self.queries.norms(crowds, _identities(gallery), camera, _PRIORS[1])
            twice[here] = (once[here] - mean) / deviation
        return Verdicts(once, twice, shares)

    def _raw(self, queries: Sequence[Asking], gallery: Sequence[Answering]) -> tuple[Floats, Floats]:
        """Each patch's term; and their sum beside the score of the regions."""
        found = self.search([each.sought for each in queries], [each.descriptors for each in gallery])
        terms = strength(found.scores) * np.array([each.weights for each in queries])[:, None]
        here, there = (np.array([each.regions for each in side], float) for side in (queries, gallery))
        return terms, np.stack([terms.sum(axis=2), here @ there.T], axis=-1)


def _identities(images: Sequence[Asking] | Sequence[Answering]) -> Ints:
    return np.array([each.identity for each in images], int)


def _cameras(gallery: Sequence[Answering]) -> list[str | None]:
    return list(dict.fromkeys(each.camera for each in gallery))
