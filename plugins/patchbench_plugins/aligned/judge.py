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
    """``(cohort queries, 2)``: their scores against it, less what is usual for each."""
    identity: int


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
        weights = worth[which] ** 2 if self.weigh else np.ones(len(which))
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
        usual = {camera: self.gallery.usual(self.among, known, camera) for camera in _cameras(ready)}
        return [replace(each, crowd=raw[:, g] - usual[each.camera]) for g, each in enumerate(ready)]

    def verdicts(
        self, queries: Sequence[Asking], cameras: Sequence[str | None], gallery: Sequence[Answering]
    ) -> tuple[Floats, Floats]:
        """``(queries, gallery, any)``: each patch's part, and the scores of all the patches and of the regions.

        A part is measured from that patch's mean over the cohort.
        """
        parts, scores = self._raw(queries, gallery)
        if self.among is None:
            return parts, scores
        strangers, against = self._raw(queries, self.answerers)
        for camera in _cameras(gallery):
            there = [each.camera == camera for each in gallery]
            scores[:, there] -= self.gallery.usual(against, _identities(queries), camera)[:, None]
        crowds = np.array([each.crowd for each in gallery])
        for camera in dict.fromkeys(cameras):
            scores[[each == camera for each in cameras]] -= self.queries.usual(
                crowds, _identities(gallery), camera
            )
        return parts - strangers.mean(axis=1, keepdims=True), scores

    def _raw(self, queries: Sequence[Asking], gallery: Sequence[Answering]) -> tuple[Floats, Floats]:
        """The patches score the root of their mean strength, which their parts add up to."""
        found = self.search([each.sought for each in queries], [each.descriptors for each in gallery])
        terms = strength(found.scores) * np.array([each.weights for each in queries])[:, None]
        root = np.sqrt(terms.sum(axis=2))
        here, there = (np.array([each.regions for each in side], float) for side in (queries, gallery))
        return terms / np.maximum(root, 1e-9)[..., None], np.stack([root, here @ there.T], axis=-1)


def _identities(images: Sequence[Asking] | Sequence[Answering]) -> Ints:
    return np.array([each.identity for each in images], int)


def _cameras(gallery: Sequence[Answering]) -> list[str | None]:
    return list(dict.fromkeys(each.camera for each in gallery))
