"""Rough costs of the three ways to correlate, in processor cycles for one block.

They are constants, never timings, so the same call always takes the same path and gives the same bits.
"""

from typing import Any

from patchbench.matching.jit import subroutine

PRODUCT = 0.65
"""One value of one template at one place."""


@subroutine
def direct(places: Any, values: Any, product: float) -> Any:
    return places * (product * values + 15)


@subroutine
def transform(cells: Any, channels: int) -> Any:
    """A block's transform, which is slower once it has left the second-level cache."""
    return cells * channels * (14 + 6 * (cells * channels > 5000))


@subroutine
def inverse(cells: Any, channels: int, places: Any, values: Any) -> Any:
    """One template's products, from the transforms of a block of `cells` cells."""
    return transform(cells, 1) * 0.7 + cells * channels * 2 + 20 * places + 15 * values


@subroutine
def windows(cells: Any, channels: int) -> Any:
    """Interleaving a block; or, about as much, measuring its windows of one shape."""
    return cells * (8 + 5 * channels) + 2000


def tiled(offsets: float, corners: int, values: int, nodes: int, cuts: float, shapes: int) -> float:
    """Tiles of `values` values in all at each of the sources' `corners`, and at the block's `cuts` corners."""
    return offsets * (corners * 0.33 * values + 5 * nodes) + cuts * (10 * values + 30 * shapes)


def tiled_plan(possible: int, nodes: int) -> float:
    """Once for all blocks."""
    return 3e6 + 50 * possible + 200 * nodes
