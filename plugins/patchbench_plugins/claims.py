"""A paper's claims, judged by the figures of a run.

A claim names one quantity and the range in which the paper puts it. It **holds** if the whole 95% interval lies in
that range, **fails** if none of it does, and is otherwise **undecided**, as it is when the run cannot measure it::

    gain = Claim("CMI beats MI", "Fig. 7", "rank1, cmi − mi", difference("rank1", "cmi 10", "mi 10"), above(0))
    yield claims_table("The paper's claims", [gain], board)
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import inf, isfinite
from typing import TYPE_CHECKING, Generic, Literal, TypeAlias, TypeVar

from patchbench.errors import Skip, UsageError
from patchbench.evaluation import Interval
from patchbench.exhibits import Table

if TYPE_CHECKING:
    from patchbench.results import Combination, Leaderboard

Subject = TypeVar("Subject")
"""What claims are measured on: a `Run`, one `Leaderboard`, or anything else."""
Verdict: TypeAlias = Literal["holds", "fails", "undecided"]
OfBoard: TypeAlias = "Callable[[Leaderboard], Interval]"


@dataclass(frozen=True)
class Range:
    """The values that bear a claim out, without the ends: a difference of exactly 0 is no gain."""

    low: float = -inf
    high: float = inf

    def verdict(self, measured: Interval) -> Verdict:
        if self.low < measured.low and measured.high < self.high:
            return "holds"
        return "fails" if measured.high <= self.low or measured.low >= self.high else "undecided"

    def __str__(self) -> str:
        if isfinite(self.low) and isfinite(self.high):
            return f"between {self.low:g} and {self.high:g}"
        return f"above {self.low:g}" if isfinite(self.low) else f"below {self.high:g}"


def above(least: float) -> Range:
    return Range(low=least)


def below(most: float) -> Range:
    return Range(high=most)


def within(margin: float) -> Range:
    """For a claim that two things are alike, which needs a margin: no interval can show a difference of 0."""
    return Range(-margin, margin)


@dataclass(frozen=True)
class Claim(Generic[Subject]):
    statement: str
    paper: str
    """Where the paper says so, with its figure if it gives one."""
    quantity: str
    """What `measure` gives, in a few words."""
    measure: Callable[[Subject], Interval]
    """It raises `Skip` or `UsageError`, with the reason, if the run lacks what it needs."""
    expected: Range
    style: str = ".3f"

    def row(self, subject: Subject) -> tuple[str, ...]:
        said = self.statement, self.paper, self.quantity, str(self.expected)
        try:
            measured = self.measure(subject)
        except (Skip, UsageError) as reason:
            return *said, f"not measured: {reason}", "undecided"
        return *said, format(measured, self.style), self.expected.verdict(measured)


def claims_table(title: str, claims: Iterable[Claim[Subject]], subject: Subject, note: str = "") -> Table:
    caption = (
        "A claim holds if its whole 95% interval lies where the paper puts it, and fails if none of it does. "
        f"Each interval is for that claim alone. The paper's figures come from its own images. {note}"
    )
    columns = "Claim", "In the paper", "Quantity", "Holds if", "Measured", "Verdict"
    return Table(title, caption.strip(), columns, tuple(claim.row(subject) for claim in claims))


def score(metric: str, which: "Combination | str") -> OfBoard:
    """A measure: one combination's mean over the splits. Combinations are named as for `Leaderboard.index`."""

    def measure(board: "Leaderboard") -> Interval:
        standing = board.ranking(metric)[which]
        if standing.score is None:
            raise Skip(f"{standing.name} has no value of {metric}")
        return standing.score

    return measure


def difference(metric: str, first: "Combination | str", second: "Combination | str") -> OfBoard:
    """A measure: the first less the second, paired."""
    return lambda board: board.ranking(metric).compare(first, second).difference


def ratio(
    metric: str, first: "Combination | str", second: "Combination | str", *, complement: bool = False
) -> OfBoard:
    """A measure: the first over the second, paired. With `complement`, of 1 − the metric."""
    return lambda board: board.ranking(metric).ratio(first, second, complement=complement)
