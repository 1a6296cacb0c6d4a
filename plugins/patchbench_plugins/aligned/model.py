"""The model ``aligned``."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

import patchbench
from patchbench.arrays import Bools, Floats, Ints
from patchbench.contracts import BiPatches, Evidence, Information, PairMatcher, Pairs
from patchbench.matching import Picture
from patchbench_plugins.aligned.cohort import STRANGER, draw_cohort
from patchbench_plugins.aligned.judge import Answering, Judge
from patchbench_plugins.aligned.patches import Scatter
from patchbench_plugins.aligned.probes import Probes
from patchbench_plugins.aligned.regions import RegionMetric, region_statistics
from patchbench_plugins.aligned.roster import CameraMeans, Roster, fingerprint
from patchbench_plugins.aligned.sampling import Sampler
from patchbench_plugins.aligned.search import Search

Scales = Annotated[tuple[Annotated[float, Field(ge=0.25, le=4)], ...], Field(min_length=1, max_length=16)]
_MOST_MATCHES = 300
_COHORT_PATCHES = 24
"""What a query of the cohort seeks, whatever the budget, so that a gallery is enrolled once for all budgets."""
_NATS = 40.0, 6.0
"""What brings the scores of the patches and of the regions to about the size of log-likelihood ratios."""


@dataclass(frozen=True, eq=False)
class Enrolled(Picture):
    ready: Answering | None = None


@patchbench.model(tasks="car-identification")
@dataclass
class Aligned:
    """Patches under a learned metric, sought at one scale and shift, and judged against training images.

    A patch is its box widened to `context` times the side, and its descriptor has `dimensions`. Those of a query
    agree on one of the `scales`, on whether to `mirror` it, and on a shift within the task's radius. Each may then
    move by `slack` quarters of its box.

    `learn` fits the metric to matching pairs, `weigh` weighs each patch by its expected worth, and
    `regions` adds a whole-image score. Scores are measured against a `cohort` of training images from each camera.

    A training query is scored without its own one of the `folds` of identities, so that a classifier of the
    evidence, and any threshold, learns from scores like those of a test.
    """

    scales: Scales = (0.7, 0.84, 1.0, 1.19, 1.43)
    mirror: bool = True
    context: Annotated[float, Field(ge=1, le=4)] = 1.25
    dimensions: Annotated[int, Field(ge=1, le=512)] = 160
    slack: Annotated[int, Field(ge=0, le=16)] = 3
    learn: bool = True
    weigh: bool = True
    regions: bool = True
    cohort: Annotated[int, Field(ge=0, le=1000)] = 64
    folds: Annotated[int, Field(ge=1, le=20)] = 4

    def fit(
        self, pairs: Sequence[Pairs], labels: Sequence[Ints], matcher: PairMatcher, rng: np.random.Generator
    ) -> None:
        roster, boxes = Roster.of(pairs, labels), matcher.boxes
        pictures, folds = roster.pictures, roster.folds(self.folds)
        matches = rng.permutation(roster.matches)[:_MOST_MATCHES]
        sampler = Sampler.of(
            boxes, pictures[0].shape, matcher.matcher.stride, self.scales, self.mirror, self.context
        )
        longest = max(pictures[0].shape)
        search = Search(sampler.anchors, round(min(matcher.radius, longest) / sampler.hop), self.slack)
        taught = matches if self.learn else matches[:0]
        scatter = Scatter.of(roster, folds, taught, matcher.matcher, sampler, search, self.dimensions)
        statistics = np.array([self._statistics(each) for each in pictures])
        means = CameraMeans.of(statistics, roster.cameras)
        centred = statistics - np.array([means[camera] for camera in roster.cameras])
        metric = scatter.metric()
        probes = Probes.of(roster, matches, metric, search, boxes, rng)
        self.separation, self.copula, self.quantiles = probes.summary(boxes)

        def judge(without: int | None) -> Judge:
            kept = folds != without
            alone = Judge(
                boxes,
                search,
                metric if without is None else scatter.metric(without),
                probes.worth(kept),
                self.weigh,
                means,
                RegionMetric.of(centred[kept], roster.identities[kept]),
            )
            return self._with_cohort(alone, roster, statistics, kept, rng)

        self.judges = {fold: judge(fold) for fold in (None, *(range(folds.max() + 1) if folds.any() else ()))}
        self.trained = {
            fingerprint(picture): (identity, fold if folds.any() else None)
            for picture, identity, fold in zip(
                pictures, roster.identities.tolist(), folds.tolist(), strict=True
            )
        }

    def describe(self, query: Picture, matcher: PairMatcher) -> Floats:
        return self.judges[self._known(query)[1]].expected(query)[:, None]

    def information(self, description: Floats, matcher: PairMatcher, rng: np.random.Generator) -> Information:
        def scores(label: int, shares: Floats) -> Floats:
            quantiles = self.quantiles[label]
            return np.asarray(np.interp(shares, np.linspace(0, 1, len(quantiles)), quantiles))

        separations = self.separation * np.sqrt(description[:, 0])
        return self.copula.information(separations, scores, rng)

    def enrol(self, gallery: Sequence[Picture], matcher: PairMatcher) -> list[Picture]:
        return [
            Enrolled(each.pixels, each.encoding, each.index, each.camera, ready)
            for each, ready in zip(gallery, self._answering(None, gallery), strict=True)
        ]

    def evidence(self, pairs: Pairs, descriptions: Floats, patches: Ints, matcher: PairMatcher) -> Evidence:
        """`scores` has the patches together, then the regions. `votes` has each patch, the cohort, the regions."""
        known, terms = [self._known(query) for query in pairs.queries], 1 + self.regions
        shape = len(pairs.queries), len(pairs.gallery)
        scores, votes = (np.empty((*shape, n), np.float32) for n in (terms, patches.shape[1] + terms))
        for fold in dict.fromkeys(fold for _, fold in known):
            judge, rows = self.judges[fold], [q for q, (_, own) in enumerate(known) if own == fold]
            queries = [pairs.queries[q] for q in rows]
            asking = [
                judge.asking(query, self._statistics(query), known[q][0], patches[q], descriptions[q, :, 0])
                for q, query in zip(rows, queries, strict=True)
            ]
            cameras = [each.camera for each in queries]
            parts, sums = judge.verdicts(asking, cameras, self._answering(fold, pairs.gallery))
            scores[rows] = sums = (sums * _NATS)[..., :terms]
            parts *= _NATS[0]
            votes[rows] = np.dstack([parts, sums[..., 0] - parts.sum(axis=2), sums[..., 1:]])
        scores, votes = (each.reshape(-1, each.shape[2]) for each in (scores, votes))
        return Evidence(scores, votes[:, : patches.shape[1]] > 0, votes)

    def bi_patches(self, pairs: Pairs, patches: Ints, matcher: PairMatcher) -> BiPatches:
        """Where the `patches` of each query settle."""
        found = []
        for query, which in zip(pairs.queries, patches, strict=True):
            judge = self.judges[self._known(query)[1]]
            maps = [judge.metric.everywhere(image) for image in pairs.gallery]
            found.append(judge.search([judge.metric.sought(query, which)], maps))
        corners = np.concatenate([each.places for each in found]) * judge.metric.sampler.hop
        offsets = np.rint(corners - matcher.boxes[patches][:, None, :, :2]).astype(np.int16)
        return BiPatches(np.concatenate([each.scores for each in found]), offsets)

    def _with_cohort(
        self, judge: Judge, roster: Roster, statistics: Floats, kept: Bools, rng: np.random.Generator
    ) -> Judge:
        queries, gallery = (
            draw_cohort(kept & side, roster.cameras, self.cohort, rng)
            for side in (roster.asks, roster.answers)
        )
        if not len(queries) or not len(gallery):
            return judge
        askers = []
        for image in queries:
            worth = judge.expected(roster.pictures[image])
            count = min(_COHORT_PATCHES, len(worth))
            which = rng.choice(len(worth), count, replace=False, p=worth**2 / (worth**2).sum())
            askers.append(
                judge.asking(
                    roster.pictures[image], statistics[image], roster.identities[image], which, worth
                )
            )
        pictures = [roster.pictures[image] for image in gallery]
        answerers = judge.answering(pictures, list(statistics[gallery]), roster.identities[gallery])
        return judge.with_cohort(askers, [roster.pictures[image].camera for image in queries], answerers)

    def _answering(self, fold: int | None, gallery: Sequence[Picture]) -> list[Answering]:
        ready = [each.ready for each in gallery if isinstance(each, Enrolled) and each.ready]
        if fold is None and len(ready) == len(gallery):
            return ready
        identities = np.array([self._known(image)[0] for image in gallery])
        return self.judges[fold].answering(
            gallery, [self._statistics(image) for image in gallery], identities
        )

    def _known(self, picture: Picture) -> tuple[int, int | None]:
        """The identity and the fold of a training image."""
        return self.trained.get(fingerprint(picture), (STRANGER, None))

    def _statistics(self, picture: Picture) -> Floats:
        return region_statistics(picture.pixels) if self.regions else np.zeros(1, np.float32)
