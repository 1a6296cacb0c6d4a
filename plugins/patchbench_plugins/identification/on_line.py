"""When to stop matching (§5 of Ferencz et al., which says only "as soon as a decision can be made").

Wald's test waits for evidence that would never come: patches depend on one another, so the calibrated ratio levels
off. Here a pair stops once the remaining patches are unlikely to overturn it. After each round, the sum of votes
forecasts the final log-likelihood ratio, and the pair's **lead** is how far that lies past the threshold of Eq. 1,
in units of the forecast's error. The bounds on the lead are order statistics of the training pairs: of n + 1
exchangeable matches, a new one is among the j worst with a probability of j / (n + 1).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field, PositiveFloat

import patchbench
from patchbench.arrays import Floats, Ints
from patchbench_plugins.identification.calibration import calibrate

Rate = Annotated[float, Field(ge=0, lt=0.5)]


@patchbench.classifier(reads="votes")
@dataclass
class OnLine:
    """The calibrated sum of votes, which stops matching a pair once its decision is safe.

    Stopping early may lose a share `miss` of the matches, and admit a share `false_alarm` of the mismatches, beyond
    the errors of the whole budget. `prior` is P(C = 1) and `cost` is λ in Eq. 1: how many misses a false alarm is
    worth. Each round has `growth` times the patches of the last, and at least one more.
    """

    miss: Rate = 0.02
    false_alarm: Rate = 0.02
    prior: Annotated[float, Field(gt=0, lt=1)] = 0.5
    cost: PositiveFloat = 1.0
    growth: Annotated[float, Field(ge=1)] = 3.0

    @property
    def threshold(self) -> float:
        """The paper's log λ′."""
        return float(np.log(self.cost * (1 - self.prior) / self.prior))

    def rounds(self, budget: int) -> list[int]:
        """How many patches have been matched after each."""
        counts, count = [], 1
        while count < budget and count * self.growth <= budget:
            counts.append(count)
            count = max(count + 1, int(count * self.growth))
        return [*counts, budget]

    def fit(self, votes: Floats, labels: Ints) -> Self:
        counts = self.rounds(votes.shape[1])
        return self.fit_sums(counts, votes.cumsum(axis=1)[:, np.subtract(counts, 1)], labels)

    def decision_function(self, votes: Floats) -> Floats:
        return self.decide(len(votes), lambda pairs, count: votes[pairs, :count].sum(axis=1))[0]

    def fit_sums(self, counts: list[int], sums: Floats, labels: Ints) -> Self:
        """`sums` has a row for each training pair, and its sum of votes after each of the `counts`."""
        slope, constant = calibrate(sums[:, -1:], labels, balanced=True)
        final, matches = slope * sums[:, -1] + constant, labels == 1
        roots = np.sqrt(np.where(matches, 0.5 / matches.sum(), 0.5 / (~matches).sum()))
        designs = (np.column_stack([each, np.ones(len(each))]) * roots[:, None] for each in sums.T)
        self.counts = counts
        self.lines = np.array([np.linalg.lstsq(design, final * roots)[0] for design in designs])
        """For each round, the slope and the constant of its forecast."""
        forecasts = sums * self.lines[:, 0] + self.lines[:, 1]
        errors = np.sqrt(roots**2 @ (forecasts - final[:, None]) ** 2) + 1e-9
        leads, accepted = ((forecasts - self.threshold) / errors)[:, :-1], final > self.threshold
        behind = _bound(-leads[matches & accepted], self.miss, matches.sum())
        ahead = _bound(leads[~matches & ~accepted], self.false_alarm, (~matches).sum())
        self.bounds = self.threshold + errors[:, None] * (-behind, ahead)
        """For each round, the forecasts between which a pair goes on."""
        return self

    def decide(self, pairs: int, sums_of: Callable[[Ints, int], Floats]) -> tuple[Floats, Ints]:
        """Each pair's log-likelihood ratio, and the patches that it took.

        ``sums_of(some, count)`` is asked for the sums of the first `count` votes of the pairs still undecided.
        """
        ratios, used, undecided = np.empty(pairs), np.empty(pairs, np.int16), np.arange(pairs)
        for count, (slope, constant), (low, high) in zip(self.counts, self.lines, self.bounds, strict=True):
            ratios[undecided] = forecast = slope * sums_of(undecided, count) + constant
            used[undecided] = count
            undecided = undecided[(low <= forecast) & (forecast <= high)]
            if not len(undecided):
                break
        return ratios, used


def is_on_line(classifier: patchbench.Choice) -> bool:
    rule = classifier.plugin.target
    return isinstance(rule, type) and issubclass(rule, OnLine)


def _bound(wrong_leads: Floats, rate: float, population: int) -> float:
    """The lead that only a share `rate` of the population ever reaches. Infinite if it is too small to tell."""
    place = int(rate * (population + 1))
    worst = np.sort(wrong_leads.max(axis=1, initial=0))[::-1]
    return np.inf if place == 0 else float(worst[place - 1]) if place <= len(worst) else 0.0
