"""One metric's statistics on a leaderboard: who is best, who is tied, and by how much."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import starmap
from math import inf
from typing import TYPE_CHECKING

import numpy as np

from patchbench.arrays import Bools, Floats, Ints
from patchbench.errors import UsageError
from patchbench.evaluation import ALPHA, Design, Interval, MetricInfo, quotable, tied_with_best
from patchbench.results.effects import Effect, axis_effects
from patchbench.results.records import Combination
from patchbench.results.verdict import verdict

if TYPE_CHECKING:
    from patchbench.results.leaderboard import Entry, Leaderboard


@dataclass(frozen=True, eq=False)
class Standing:
    entry: "Entry"
    index: int
    """Its place in `Leaderboard.entries`, and its row of `Ranking.vectors`."""
    score: Interval | None
    """The mean over the splits that it completed."""
    splits: int
    rank: int | None
    """From 1, shared by equal scores. None if it missed a split, since that may have been a hard one."""
    tied: bool
    """It is the best, or cannot be told from the best."""

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def notes(self) -> list[str]:
        """What a table says beside the name: that it is a baseline, and why it has no rank."""
        notes = ["baseline"] * self.entry.baseline
        if self.rank is None and self.entry.status != "ok":
            notes.append(self.entry.status)
        if self.rank is None and self.splits:
            notes.append(f"{self.splits} of {len(self.entry.cells)} splits")
        return notes


@dataclass(frozen=True)
class Comparison:
    first: Combination
    second: Combination
    difference: Interval
    """First less second, on the same samples. The interval is for this one comparison."""
    p_value: float
    """Two-sided, multiplied by the number of comparisons that it was picked from."""
    splits: int
    first_is_ahead: bool

    @property
    def significant(self) -> bool:
        return self.p_value < ALPHA


class Ranking:
    """`standings` are best first, then those that missed a split, then those with no score."""

    def __init__(self, board: "Leaderboard", metric: MetricInfo) -> None:
        self.board, self.metric, self.sign = board, metric, 1 if metric.higher_is_better else -1
        self._values, self._deviations = board.values(metric.name), board.deviations(metric.name)
        self._measured = ~np.isnan(self._values)
        self._unsigned = not (self._values < 0).any()
        self._fractions = self._unsigned and not (self._values > 1).any()
        # A split on which nothing could be measured is held against nobody.
        usable = np.asarray(self._measured.any(0) | ~self._measured.any())
        self._ranked = np.flatnonzero(self._measured[:, usable].all(1))
        self.design, vectors = self._estimates(np.arange(len(board.entries)), usable)
        self.vectors: Floats = vectors
        """One for each entry, as `Design` reads them. A row begins with NaN if it has no rank."""
        self.standings = self._standings()
        self.ranked = self.standings[: len(self._ranked)]
        """Those that completed every split."""

    def __repr__(self) -> str:
        return f"<Ranking of {self.board.title} by {self.metric.name}>"

    def __getitem__(self, which: Combination | str) -> Standing:
        return self.by_entry[self.board.index(which)]

    @cached_property
    def by_entry(self) -> list[Standing]:
        """The standings in the order of `Leaderboard.entries`."""
        return sorted(self.standings, key=lambda each: each.index)

    @property
    def best(self) -> Standing | None:
        return next(iter(self.tied), None)

    @cached_property
    def tied(self) -> list[Standing]:
        """The best, then all that cannot be told from it."""
        return [each for each in self.standings if each.tied]

    @cached_property
    def cheapest(self) -> Standing | None:
        """Of the tied, the one that takes least time for a query."""
        return _cheapest(self.tied)

    @cached_property
    def close(self) -> list[Standing]:
        """Those of the tied that the best does not lead even in one comparison, with no correction."""
        if self.best is None:
            return []
        p_values = self.design.p_values(
            self.vectors[self.best.index] - self.vectors[[e.index for e in self.tied]]
        )
        return [each for each, p_value in zip(self.tied, p_values, strict=True) if p_value >= ALPHA]

    @property
    def cheapest_close(self) -> Standing | None:
        """Of the close, the cheapest whose score is within the best's interval.

        One that swings widely between splits is close however badly it does, and is no bargain.
        """
        interval = self.close[0].score if self.close else None
        return _cheapest(
            [each for each in self.close if interval and each.score and each.score.value in interval]
        )

    @cached_property
    def quotable(self) -> Interval | None:
        """The best's score, less what it owes to having been chosen on these same samples."""
        if self.best is None:
            return None
        rows, tied = zip(*((each.index, each.tied) for each in self.ranked), strict=True)
        return quotable(self.design, self.vectors[list(rows)], np.array(tied), self.sign)

    @cached_property
    def margin(self) -> Comparison | None:
        """The best pipeline against the best baseline, allowing for the choice of both."""
        ranked = [each.entry for each in self.ranked]
        pipelines, baselines = ([each for each in ranked if each.baseline == kind] for kind in (False, True))
        if not pipelines or not baselines:
            return None
        found = self.compare(pipelines[0].combination, baselines[0].combination)
        one, other = (self.vectors[self.board.index(each)] for each in (found.first, found.second))
        p_value = float(self.design.p_values(one - other, self.vectors[self._ranked]))
        return replace(found, p_value=min(1.0, p_value * len(pipelines) * len(baselines)))

    @cached_property
    def effects(self) -> list[Effect]:
        """Each axis that varies, the one that matters most first."""
        rows = [index for index in self._ranked.tolist() if not self.board.entries[index].baseline]
        combinations = tuple(self.board.entries[index].combination for index in rows)
        return axis_effects(self.design, combinations, self.vectors[rows], self.sign)

    @cached_property
    def chance(self) -> float | None:
        name = self.metric.name
        splits = zip(*self.board.measurements, strict=True)
        levels = [
            next((each.chance[name] for each in split if name in each.chance), None) for split in splits
        ]
        return float(np.mean(known)) if (known := [level for level in levels if level is not None]) else None

    @cached_property
    def unmeasurable(self) -> str | None:
        """Why some cells that ran have no value for this metric."""
        reasons = (each.unmeasurable.get(self.metric.name) for row in self.board.measurements for each in row)
        return next(filter(None, reasons), None)

    @cached_property
    def verdict(self) -> dict[str, str]:
        """Plain sentences in reading order, each under its topic. A topic with nothing to say is absent.

        The topics: best, ties, quotable, cheapest, baseline, axis, samples, chance, unmatched, splits, faults.
        """
        return verdict(self)

    def compare(self, first: Combination | str, second: Combination | str, *, among: int = 1) -> Comparison:
        """Paired, on the splits that both completed. `among` is how many comparisons you are making."""
        return self.compare_pairs([(first, second)], among=among)[0]

    def compare_pairs(
        self, pairs: Sequence[tuple[Combination | str, Combination | str]], *, among: int = 1
    ) -> list[Comparison]:
        """`compare` for many pairs at once."""
        rows = np.array([[self.board.index(each) for each in pair] for pair in pairs], int).reshape(-1, 2)
        found = {}
        for places, splits in _alike(self._shared(rows)):
            design, vectors = self._estimates(rows[places].ravel(), splits)
            gaps = vectors[::2] - vectors[1::2]
            p_values = np.minimum(design.p_values(gaps) * among, 1).tolist()
            for place, ends, p_value in zip(places, design.differences(gaps).tolist(), p_values, strict=True):
                a, b = (self.board.entries[row].combination for row in rows[place])
                found[place] = Comparison(
                    a, b, Interval(*ends), p_value, design.splits, self.sign * ends[0] > 0
                )
        return [found[place] for place in range(len(rows))]

    def ratio(
        self, first: Combination | str, second: Combination | str, *, complement: bool = False
    ) -> Interval:
        """First over second, paired. With `complement`, of 1 − the metric: the ratio of their errors."""
        rows = np.array([self.board.index(first), self.board.index(second)])
        design, vectors = self._estimates(rows, self._shared(rows[None])[0])
        if complement:
            vectors = np.eye(1, vectors.shape[1]) - vectors
        return design.ratio(*vectors)

    def _shared(self, pairs: Ints) -> Bools:
        """``(pairs, splits)``: where both entries have a value."""
        shared = np.asarray(self._measured[pairs].all(1))
        for pair in pairs[~shared.any(1)]:
            names = " and ".join(self.board.entries[row].name for row in pair)
            raise UsageError(f"There is no split on which both {names} have a value of {self.metric.name}.")
        return shared

    def _estimates(self, rows: Ints, splits: Bools) -> tuple[Design, Floats]:
        design, chosen = self.board.design(np.flatnonzero(splits)), np.ix_(rows, splits)
        vectors = design.vectors(self._values[chosen], self._deviations[chosen])
        return replace(design, fractions=self._fractions, unsigned=self._unsigned), vectors

    def _standings(self) -> list[Standing]:
        entries, splits = self.board.entries, self._measured.sum(1).tolist()
        scores: dict[int, Interval] = {}
        for rows, measured in _alike(self._measured):
            design, vectors = self._estimates(np.array(rows), measured)
            scores |= zip(rows, starmap(Interval, design.scores(vectors).tolist()), strict=True)

        # Equal scores go in the order of their names, so that the order of a grid changes nothing.
        loss = {row: round(-self.sign * score.value, 12) for row, score in scores.items()}
        order = sorted(range(len(entries)), key=lambda row: (loss.get(row, inf), entries[row].name))
        complete = set(self._ranked.tolist())
        ranked = [row for row in order if row in complete]
        losses = [loss[row] for row in ranked]
        ranks = (np.searchsorted(losses, losses) + 1).tolist()
        tied = tied_with_best(self.design, self.sign * self.vectors[ranked]).tolist() if ranked else []
        return [
            *(
                Standing(entries[row], row, scores[row], splits[row], rank, level or rank == 1)
                for row, rank, level in zip(ranked, ranks, tied, strict=True)
            ),
            *(
                Standing(entries[row], row, scores.get(row), splits[row], None, False)
                for row in order
                if row not in complete
            ),
        ]


def _alike(splits: Bools) -> list[tuple[list[int], Bools]]:
    """The rows that have the same splits, and those splits. Rows that have none are left out."""
    groups: dict[bytes, list[int]] = defaultdict(list)
    for row in np.flatnonzero(splits.any(1)).tolist():
        groups[splits[row].tobytes()].append(row)
    return [(rows, splits[rows[0]]) for rows in groups.values()]


def _cheapest(standings: list[Standing]) -> Standing | None:
    """Times within 2% of each other differ by noise, so the best-ranked of them is taken."""
    timed = [(each.entry.query_seconds, each) for each in standings if each.entry.query_seconds is not None]
    least = min((seconds for seconds, _ in timed), default=0)
    return next((each for seconds, each in timed if seconds <= 1.02 * least), None)
