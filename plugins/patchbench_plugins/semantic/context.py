"""Context retrieval: which fragments accompany a part (Eq. 7 to 9 of the chapter).

Within one class nearly every fragment is "detected" in nearly every image, so Eq. 7 as written selects nothing.
Here a fragment **co-occurs** with the part when its best match lies at about the offset from the part that it has in
its own source. That also rejects the outliers before any variance is taken.
"""

from dataclasses import dataclass

import numpy as np

from patchbench.arrays import Bools, Floats, Ints
from patchbench.matching import Matches
from patchbench_plugins.grid import common_area
from patchbench_plugins.semantic.placing import Context

OVERLAP = 0.25
"""The share of a fragment that may lie on the root, or on better context, for it to count as independent."""
_FEWEST = 5
"""Co-occurrences. With fewer, Eq. 9 favours fragments that agreed by luck."""
_SURROUNDINGS = 120


@dataclass(frozen=True, eq=False)
class Sightings:
    """Candidates ``(source, top, left, height, width)``, with their best matches in the images of one class."""

    boxes: Ints
    scores: Floats
    """``(candidates, images)``, and −∞ in a candidate's own source."""
    positions: Ints

    @classmethod
    def of(cls, boxes: Ints, matches: Matches) -> "Sightings":
        own = np.arange(matches.scores.shape[1]) == boxes[:, :1]
        return cls(boxes, np.where(own, -np.inf, matches.scores), matches.positions.astype(np.int16))

    def take(self, rows: Ints | Bools) -> "Sightings":
        return Sightings(self.boxes[rows], self.scores[rows], self.positions[rows])

    def __add__(self, other: "Sightings") -> "Sightings":
        return Sightings(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))


@dataclass(frozen=True, eq=False)
class Company:
    """How well some candidates keep company with a part. Every field has a row for each."""

    counts: Ints
    rates: Floats
    """P(f | F), with half a count added to each side."""
    chances: Floats
    """The same against the part's place in other images: what it would be if the fragment told nothing."""
    offsets: Floats
    covariances: Floats
    usual: Floats

    @classmethod
    def of(cls, seen: Sightings, places: Floats, tolerance: float) -> "Company":
        expected = places[seen.boxes[:, 0]] - seen.boxes[:, 1:3]
        counted, others = np.isfinite(seen.scores), len(places) - 1
        predicted = np.moveaxis(seen.positions, 2, 0) + expected.T[:, :, None].astype(np.float32)

        def against(targets: Floats) -> tuple[Floats, Bools]:
            errors = targets.T[:, None].astype(np.float32) - predicted
            return errors, (np.abs(errors[0]) <= tolerance) & (np.abs(errors[1]) <= tolerance) & counted

        errors, together = against(places)
        counts, by_chance = together.sum(axis=1), against(np.roll(places, 1, axis=0))[1].sum(axis=1)
        errors *= together
        divisor = np.maximum(counts, 1)
        means = (errors.sum(axis=2) / divisor).T
        moments = np.einsum("ikn,jkn->kij", errors, errors) / divisor[:, None, None]
        # 1 px² on each variance keeps a fragment that never moved from deciding alone.
        covariances = moments - means[:, :, None] * means[:, None] + np.eye(2)
        usual = np.where(together, seen.scores, 0).sum(axis=1) / divisor
        rates, chances = ((each + 0.5) / (others + 1) for each in (counts, by_chance))
        return cls(counts, rates, chances, expected + means, covariances, usual)

    @property
    def variances(self) -> Floats:
        return self.covariances.diagonal(axis1=1, axis2=2)

    @property
    def weights(self) -> Floats:
        """The consistency weight of Eq. 9."""
        return np.asarray(self.rates / (1 + np.sqrt(self.variances.max(axis=1))))

    def reliable(self) -> Bools:
        """Eq. 7 and 8, each threshold being the candidates' mean plus a standard deviation."""
        # Where most candidates nearly always co-occur, that threshold would pass none.
        least = min(self.rates.mean() + self.rates.std(), np.quantile(self.rates, 0.9))
        frequent: Bools = (self.rates >= least) & (self.rates >= self.chances) & (self.counts >= _FEWEST)
        if not frequent.any():
            return frequent
        variances = self.variances[frequent]
        stable = self.variances <= variances.mean(axis=0) + variances.std(axis=0) + 1e-6
        return np.asarray(frequent & stable.all(axis=1))


def tolerance_of(size: Ints) -> float:
    """How far a match may stray and still co-occur with a root of this height and width."""
    return max(0.3 * float(np.sqrt(size.prod())), 1.5)


def near(boxes: Ints, places: Floats, size: Ints, looks: bool = True) -> Bools:
    """Which candidates lie around the part in their own source, at half to one and a half times its size.

    Without `looks`, those that show the part itself are left out.
    """
    side, place = np.sqrt(size.prod()), places[boxes[:, 0]]
    apart = boxes[:, 1:3] + boxes[:, 3:] / 2 - place - size / 2
    fitting = (boxes[:, 3:] >= size / 2) & (boxes[:, 3:] <= 1.5 * size.clip(min=side))
    around = ((np.abs(apart) <= 1.1 * side) & fitting).all(axis=1)
    if not looks:
        around &= covered(boxes[:, 1:], np.hstack([place, np.broadcast_to(size, place.shape)])) <= OVERLAP
    return np.asarray(around)


def surroundings(seen: Sightings, root: Ints) -> tuple[Context, Sightings]:
    """A first context, before anything is learned: what lies around the root in its own image, nearest first.

    The chapter starts from the root's own best matches, but for a part such as an ear most of those are wrong.
    """
    size, own = root[3:], seen.take(seen.boxes[:, 0] == root[0])
    side = np.sqrt(size.prod())
    apart = np.linalg.norm(own.boxes[:, 1:3] + own.boxes[:, 3:] / 2 - root[1:3] - size / 2, axis=1) / side
    rates = (
        np.exp(-np.square(apart / 0.75).clip(max=100) / 2)
        * np.minimum(own.boxes[:, 3:].prod(axis=1) / side**2, 2)
        / 4
    )
    best = np.argsort(-rates, kind="stable")[:_SURROUNDINGS]
    own, tolerance = own.take(best), tolerance_of(size)
    usual = np.where(np.isfinite(own.scores), own.scores, 0).mean(axis=1)
    covariances = np.broadcast_to(np.eye(2) * tolerance**2 / 3, (len(best), 2, 2))
    return Context(own.boxes, root[1:3] - own.boxes[:, 1:3], covariances, rates[best], usual, tolerance), own


def retrieve(pool: Sightings, places: Floats, size: Ints, most: int) -> Sightings:
    """The reliable candidates by falling weight, less each that overlaps a better one, up to `most`.

    Only fragments of one source can overlap: those of different images are different looks of a neighbour.
    """
    if not len(pool.boxes):
        return pool
    company = Company.of(pool, places, tolerance_of(size))
    waiting = np.flatnonzero(company.reliable())
    waiting, chosen = waiting[np.argsort(-company.weights[waiting], kind="stable")], list[int]()
    while len(waiting) and len(chosen) < most:
        chosen.append(waiting[0])
        best, rest = pool.boxes[waiting[0]], pool.boxes[waiting]
        waiting = waiting[(rest[:, 0] != best[0]) | (covered(rest[:, 1:], best[1:]) <= 2 * OVERLAP)]
    return pool.take(np.array(chosen, np.intp))


def context_of(chosen: Sightings, places: Floats, size: Ints) -> Context:
    tolerance = tolerance_of(size)
    company = Company.of(chosen, places, tolerance)
    context = Context(
        chosen.boxes, company.offsets, company.covariances, company.rates, company.usual, tolerance
    )
    return context.with_prior(places)


def covered(boxes: Floats, by: Floats) -> Floats:
    """The share of each ``(top, left, height, width)`` that lies in the corresponding box of `by`."""
    return np.asarray(common_area(boxes, by) / boxes[..., 2:].prod(axis=-1))
