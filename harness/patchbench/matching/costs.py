"""Rough costs of the three ways to correlate, in processor cycles for one block.

They are constants, never timings, so the same call always takes the same path and gives the same bits.
"""

from typing import Any

from patchbench.matching.fourier import fast_length


def direct(places: Any, values: Any) -> Any:
    """One template of `values` values, at `places` places."""
    return places * (0.65 * values + 15)


def fourier_shared(height: int, width: int, channels: int) -> float:
    """The transform of a block."""
    return fast_length(height) * fast_length(width) * channels * 25 + 20_000


def fourier(height: int, width: int, channels: int, blocks: int, places: Any, values: Any) -> Any:
    """One template, with its share of the one transform that all `blocks` use."""
    size = fast_length(height) * fast_length(width)
    own_transform = size * channels * 15 + 80_000
    return size * (11 + 1.5 * channels) + 15 * places + 10 * values + 20_000 + own_transform / blocks


def tiled(offsets: float, tiles: int, values: int, nodes: int, cells: int, shapes: int, blocks: int) -> float:
    """`tiles` of `values` values each, joined in `nodes` of some `shapes`, over a block of `cells` cells."""
    planning = 2e6 + 600 * nodes
    return (
        offsets * (tiles * (0.7 * values + 15) + 5 * nodes)
        + cells * (3 * values + 30 * shapes)
        + planning / blocks
    )
