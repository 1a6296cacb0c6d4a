"""What a selector may ask, and how its answers become a selection.

A selector is ``f(information, rng)``, or a class with such a ``select`` method; `rng` may be left out. It returns
or yields candidates, best first: either an index, or an index with the bits that it adds. The harness takes only
as many as the budget needs, so a generator does no more work than that.
"""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any, Protocol

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.errors import PluginError, Skip
from patchbench.registry.plugin import Choice


class Information(Protocol):
    """What each candidate tells of the class, in bits. Every answer has one entry for each candidate."""

    @property
    def boxes(self) -> Ints:
        """``(candidates, 4)``: top, left, height and width."""

    def alone(self) -> Floats:
        """I(C; k)."""

    def given(self, other: int) -> Floats:
        """I(C; k | other)."""

    def given_set(self, others: Sequence[int]) -> Floats:
        """I(C; k | all of others)."""

    def rows(self) -> tuple[Floats, Ints]:
        """Responses ``(samples, candidates)`` and classes ``(samples,)``."""


@dataclass(frozen=True, eq=False)
class Selection:
    chosen: Ints
    gains: Floats
    """The bits that each added, by the selector's own criterion; NaN where it gave none."""


def select(
    selector: Choice,
    information: Information,
    count: int,
    rng: np.random.Generator,
    epsilon: float | None = None,
) -> Selection:
    """The selector's first `count` candidates. With `epsilon`, stop before one that adds fewer bits."""
    candidates = len(information.boxes)
    if count > candidates and epsilon is None:
        raise Skip(f"A budget of {count} exceeds the {candidates} candidates.")
    count = min(count, candidates)
    gains: dict[int, float] = {}
    for pick in islice(_picks(selector, information, rng), count):
        index, gain = pick if isinstance(pick, tuple) and len(pick) == 2 else (pick, np.nan)
        if not isinstance(index, (int, np.integer)) or not 0 <= index < candidates:
            raise PluginError(f"It chose {index!r}, which is no index from 0 to {candidates - 1}.", selector)
        if index in gains:
            raise PluginError(f"It chose candidate {index} twice.", selector)
        if gains and epsilon is not None and gain < epsilon:
            break
        gains[int(index)] = gain
    else:
        if not gains or (len(gains) < count and epsilon is None):
            raise PluginError(f"It gave {len(gains)} candidates for a budget of {count}.", selector)
    return Selection(np.array(list(gains)), np.array(list(gains.values()), dtype=float))


def _picks(selector: Choice, information: Information, rng: np.random.Generator) -> Any:
    built = selector.build()
    call = getattr(built, "select", built)
    picks = call(information, rng=rng) if _takes_rng(selector.plugin.target) else call(information)
    if not np.iterable(picks):
        raise PluginError(f"It returned {picks!r}, not candidate indices in order.", selector)
    return picks


@cache
def _takes_rng(target: Any) -> bool:
    return "rng" in inspect.signature(getattr(target, "select", target)).parameters
