"""Cutting a table of pairs into blocks, so that no stage's memory grows with the number of pairs."""

from dataclasses import dataclass
from itertools import pairwise, product
from math import isqrt

import numpy as np

from patchbench.data import Pairing

_BLOCK = 1_000_000
"""The most bi-patches that one stage holds."""
_ASPECT = 24
"""A tile prepares each of its queries and gallery images, and a query costs about as much as this many of those."""


@dataclass(frozen=True)
class Tile:
    """A run of queries against a run of the gallery, each as ``(start, stop)``."""

    rows: tuple[int, int]
    columns: tuple[int, int]

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(*self.rows), slice(*self.columns)

    def of(self, pairs: Pairing) -> Pairing:
        rows, columns = self.slices
        return Pairing(pairs.queries[rows], pairs.gallery[columns])


def count(pairs: Pairing) -> int:
    return len(pairs.queries) * len(pairs.gallery)


def by_queries(pairs: Pairing, patches: int) -> list[Pairing]:
    """Blocks that each have the whole gallery."""
    runs = _runs(len(pairs.queries), _BLOCK // (len(pairs.gallery) * patches))
    return [Tile(rows, (0, len(pairs.gallery))).of(pairs) for rows in runs]


def tiles_of(pairs: Pairing, patches: int) -> list[Tile]:
    """The gallery is cut too where it is large, so that a pair costs as much as in a small one."""
    area = _BLOCK // patches
    queries = min(max(area // len(pairs.gallery), isqrt(area // _ASPECT)), len(pairs.queries))
    columns = _runs(len(pairs.gallery), area // queries)
    return [Tile(*each) for each in product(_runs(len(pairs.queries), queries), columns)]


def _runs(length: int, longest: int) -> list[tuple[int, int]]:
    return list(
        pairwise(np.linspace(0, length, -(-length // max(longest, 1)) + 1).round().astype(int).tolist())
    )
