"""A node's responses over its displacements, and a memory of them that stays within bounds."""

from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass
from weakref import ref

import numpy as np

from patchbench.arrays import Floats

Span = tuple[int, int, int, int]
"""Inclusive bounds on a displacement: ``(least down, least across, most down, most across)``."""


@dataclass(frozen=True, eq=False)
class Map:
    values: Floats
    """``(images, rows, columns)``."""
    span: Span

    def covers(self, span: Span) -> bool:
        own = self.span
        return own[0] <= span[0] and own[1] <= span[1] and span[2] <= own[2] and span[3] <= own[3]

    def over(self, span: Span) -> Floats:
        """The values over `span`. Beyond the map's own, they are those of its nearest edge."""
        if span == self.span:
            return self.values
        top, left, bottom, right = clipped(span, self.span)
        values = self.values[:, top - self.span[0] : bottom - self.span[0] + 1]
        values = values[:, :, left - self.span[1] : right - self.span[1] + 1]
        if self.covers(span):
            return values
        padding = [(0, 0)]
        for least, most, start, held in zip(span[:2], span[2:], (top, left), values.shape[1:], strict=True):
            missing = most - least + 1 - held
            before = min(max(start - least, 0), missing)
            padding.append((before, missing - before))
        return np.pad(values, padding, mode="edge")


class Recent:
    """Maps that are kept while their owners live, until those used since take more than `room` bytes."""

    def __init__(self, room: float) -> None:
        self._room = room
        self._maps: OrderedDict[tuple[ref[object], Hashable], Map] = OrderedDict()
        self._bytes = 0

    def get(self, owner: object, name: Hashable, span: Span) -> Map | None:
        """The map, if there is one that covers `span`."""
        known = self._maps.get(key := (ref(owner), name))
        if not (known and known.covers(span)):
            return None
        self._maps.move_to_end(key)
        return known

    def keep(self, owner: object, name: Hashable, found: Map) -> Map:
        self._drop(key := (ref(owner), name))
        if self._bytes > self._room / 8:
            for dead in [each for each in self._maps if each[0]() is None]:
                self._drop(dead)
        while self._maps and self._bytes + found.values.nbytes > self._room:
            self._drop(next(iter(self._maps)))
        self._maps[key] = found
        self._bytes += found.values.nbytes
        return found

    def _drop(self, key: tuple[ref[object], Hashable]) -> None:
        if dropped := self._maps.pop(key, None):
            self._bytes -= dropped.values.nbytes


def clipped(span: Span, to: Span) -> Span:
    top, left, bottom, right = (min(max(each, to[k % 2]), to[k % 2 + 2]) for k, each in enumerate(span))
    return top, left, bottom, right
