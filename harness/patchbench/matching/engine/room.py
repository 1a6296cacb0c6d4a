"""The working memory of `sweep`, laid out in one allocation."""

from typing import NamedTuple

import numpy as np

from patchbench.matching.engine.direct import BATCH
from patchbench.matching.engine.fourier import Grid
from patchbench.matching.engine.memory import Pointer, at
from patchbench.matching.engine.moments import Windows
from patchbench.matching.engine.pieces import Pieces
from patchbench.matching.engine.vectors import LANES
from patchbench.matching.jit import subroutine


class Batch(NamedTuple):
    """The templates from `start` to `stop`, which are made ready at once."""

    start: int
    stop: int
    values: int
    """In all of them."""
    most_values: int
    transformed: int
    pools: bool
    """Whether any is compared by the means of its bins."""


class Room(NamedTuple):
    block: Pointer
    stage: Pointer
    sums: Pointer
    windows: Windows
    grid: Grid
    spectra: Pointer
    """The block's."""
    spectrum_size: int
    transforms: Pointer
    """The templates' spectra, one after another."""
    units: Pointer
    lanes: Pointer
    """Rows of ``(image, top, left)``."""
    origins: Pointer
    """The lanes' tops and lefts, as two vectors."""
    leader: Pointer
    """A vector of scores, and one of places."""


@subroutine
def lay_out(address: int, pieces: Pieces, batch: Batch, channels: int) -> tuple[Room, int]:
    """The room that starts at `address`, and the address at which it ends."""
    vector = 4 * LANES
    places, longest = pieces.height * pieces.width + LANES, max(pieces.grid_height, pieces.grid_width)
    halfway = (pieces.grid_width // 2 + 1) * (2 * pieces.grid_height + 2)
    spectrum_size = (halfway * channels + LANES - 1) // LANES * LANES

    block = address
    pooled = block + vector * places * channels
    stage = pooled + vector * places * channels * batch.pools
    sums = stage + vector * (pieces.width * channels + LANES)
    moments = sums + vector * 4 * pieces.width
    lines = moments + vector * 3 * places
    spectra = lines + vector * (4 * longest + halfway)
    transforms = spectra + vector * spectrum_size
    vectors = transforms + vector * spectrum_size * ((batch.transformed + LANES - 1) // LANES)
    lanes = vectors + vector * 4
    taps = lanes + 8 * 3 * LANES
    queue = taps + 8 * batch.most_values
    roots = queue + 8 * (places + BATCH)
    units = roots + 4 * 4 * longest

    single, whole = np.float32, np.int64
    windows = Windows(
        at(pooled if batch.pools else block, single),
        pieces.width,
        channels,
        at(taps, whole),
        at(moments, single),
        at(moments + vector * places, single),
        at(moments + vector * 2 * places, single),
        at(queue, whole),
    )
    grid = Grid(
        pieces.grid_height,
        pieces.grid_width,
        channels,
        at(roots, single),
        at(roots + 4 * 2 * longest, single),
        at(lines, single),
        at(lines + vector * 2 * longest, single),
        at(lines + vector * 4 * longest, single),
    )
    room = Room(
        at(block, single),
        at(stage, single),
        at(sums, np.float64),
        windows,
        grid,
        at(spectra, single),
        spectrum_size,
        at(transforms, single),
        at(units, single),
        at(lanes, whole),
        at(vectors, single),
        at(vectors + vector * 2, single),
    )
    return room, units + 4 * batch.values
