"""How fragments whose corners lie on a lattice are made of smaller rectangles with corners on it too.

A **tile** is a rectangle no larger than the lattice's step. Every larger shape is the union of two halves: tiles
join into strips, and strips into fragments, so that fragments which overlap share their parts. A fragment whose
side is no multiple of the step ends in narrower tiles.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from patchbench.arrays import Ints
from patchbench.matching.geometry import Shape
from patchbench.matching.jit import subroutine


class Part(NamedTuple):
    height: int
    width: int
    first: int
    second: int
    """With `first`, its halves."""
    up: int
    left: int
    """With `up`, how many steps before it its first half ends."""


@subroutine
def part_of(table: Ints, k: int) -> Part:
    return Part(table[k, 0], table[k, 1], table[k, 2], table[k, 3], table[k, 4], table[k, 5])


@dataclass(frozen=True, eq=False)
class Shapes:
    """Some shapes and all their parts, each after its halves. The first `tiles` of them are tiles.

    A rectangle goes by its **end**: the row and column of the lattice that its last tile is in. Its second half has
    the same end.
    """

    step: int
    listed: list[Shape]
    tiles: int
    table: Ints
    """A `Part` in each row."""

    @cached_property
    def areas(self) -> Ints:
        return self.table[:, 0] * self.table[:, 1]

    def numbers(self, heights: Ints, widths: Ints) -> Ints:
        """The place of each ``(height, width)`` in the list."""
        codes = self.table[:, 0] << 32 | self.table[:, 1]
        order = codes.argsort()
        return np.asarray(order[np.searchsorted(codes[order], heights << 32 | widths)])

    @cached_property
    def waits(self) -> Ints:
        """For how many rows each shape is kept, until the last that it is a half of has ended."""
        waits = np.zeros(len(self.listed), np.int64)
        np.maximum.at(waits, self.table[:, 2], self.table[:, 4])
        return waits


@lru_cache(maxsize=256)
def parts_of(wanted: tuple[Shape, ...], step: int) -> Shapes:
    tops, lefts = (_cuts(set(lengths), step) for lengths in zip(*wanted, strict=True))
    # Joins across come last, since their halves are the sooner done with. But squares double best in turns.
    halves = min((_halves(wanted, tops, lefts, in_turns) for in_turns in (False, True)), key=len)
    listed = sorted(halves, key=lambda shape: (halves[shape] is not None, shape))
    index = {shape: k for k, shape in enumerate(listed)}
    table = np.zeros((len(listed), 6), np.int64)
    table[:, :2] = listed
    for shape, both in halves.items():
        if both:
            first, second = both
            back = (
                -(-length // step) * (length < whole) for length, whole in zip(second, shape, strict=True)
            )
            table[index[shape], 2:] = index[first], index[second], *back
    return Shapes(step, listed, list(halves.values()).count(None), table)


def _halves(
    wanted: tuple[Shape, ...], tops: dict[int, int], lefts: dict[int, int], in_turns: bool
) -> dict[Shape, tuple[Shape, Shape] | None]:
    halves: dict[Shape, tuple[Shape, Shape] | None] = {}
    pending = list(wanted)
    while pending:
        height, width = shape = pending.pop()
        if shape in halves:
            continue
        if (top := tops.get(height)) and (width not in lefts or (in_turns and height > width)):
            halves[shape] = (top, width), (height - top, width)
        elif left := lefts.get(width):
            halves[shape] = (height, left), (height, width - left)
        pending += halves.setdefault(shape, None) or ()
    return halves


def _cuts(lengths: set[int], step: int) -> dict[int, int]:
    """Where to cut each length and its parts: into parts that are needed anyway, or else near the middle."""
    cuts: dict[int, int] = {}

    def cut(length: int) -> None:
        if length <= step or length in cuts:
            return
        # A long side is halved: cutting one step at a time from it would make a long chain of parts.
        cuts[length] = min(
            range(step, length, step) if length <= 32 * step else [length // (2 * step) * step],
            key=lambda at: (
                sum(part > step and part not in cuts for part in {at, length - at}),
                abs(2 * at - length),
                -at,
            ),
        )
        cut(cuts[length])
        cut(length - cuts[length])

    for length in sorted(lengths):
        cut(length)
    return cuts
