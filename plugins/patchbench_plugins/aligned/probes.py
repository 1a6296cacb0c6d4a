"""Each patch's score in some matching and some mismatching training pairs, and what selectors learn from them."""

from dataclasses import dataclass

import numpy as np

from patchbench.arrays import Bools, Floats, Ints
from patchbench_plugins.aligned.patches import PatchMetric
from patchbench_plugins.aligned.roster import Roster
from patchbench_plugins.aligned.search import Search
from patchbench_plugins.aligned.worth import Worth, looks, strength
from patchbench_plugins.identification.copula import Copula

_MISMATCHES = 7
_MOST_PAIRS, _COPULA_PAIRS = 160, 40


@dataclass(frozen=True, eq=False)
class Probes:
    """Every array has a row for each matching pair."""

    queries: Ints
    looks: Floats
    match: Floats
    """``(pairs, patches)`` strengths."""
    mismatch: Floats
    """``(pairs, a few, patches)``: those of the same query against other identities."""

    @classmethod
    def of(
        cls,
        roster: Roster,
        matches: Ints,
        metric: PatchMetric,
        search: Search,
        boxes: Ints,
        rng: np.random.Generator,
    ) -> "Probes":
        matches, identities = matches[:_MOST_PAIRS], roster.identities
        pool = np.union1d(matches[:, 1], rng.permutation(np.flatnonzero(roster.answers))[:_MOST_PAIRS])
        maps = {image: metric.everywhere(roster.pictures[image]) for image in pool}
        seen, found = [], []
        for query, match in matches:
            others = pool[identities[pool] != identities[query]]
            gallery = [match, *rng.choice(others if len(others) else pool, _MISMATCHES)]
            sought = metric.sought(roster.pictures[query], np.arange(len(boxes)))
            seen.append(looks(sought.descriptors[metric.sampler.natural], boxes))
            found.append(strength(search([sought], [maps[image] for image in gallery]).scores[0]))
        strengths = np.array(found, float)
        return cls(matches[:, 0], np.array(seen), strengths[:, 0], strengths[:, 1:])

    def worth(self, kept: Bools) -> Worth:
        """From the pairs whose queries are among the `kept` images."""
        rows = kept[self.queries]
        gains = (self.match - self.mismatch.mean(axis=1))[rows]
        return Worth.of(self.looks[rows].reshape(-1, self.looks.shape[2]), gains.ravel())

    def summary(self, boxes: Ints) -> tuple[float, Copula, Floats]:
        """The separation of a patch of mean worth, the patches' copula, and each class's quantiles."""
        from scipy.stats import rankdata

        classes = self.mismatch[:, 0], self.match
        deviation = np.sqrt((classes[0].var() + classes[1].var()) / 2) + 1e-9
        separation = max(float((classes[1].mean() - classes[0].mean()) / deviation), 0.01)
        shares = np.concatenate(
            [(rankdata(each, axis=0)[:_COPULA_PAIRS] - 0.5) / len(each) for each in classes]
        )
        quantiles = np.array([np.quantile(each, np.linspace(0, 1, 65)) for each in classes])
        return separation, Copula.fit(boxes, shares), quantiles
