"""Blocks: `LANES` encodings interleaved, so that one vector holds the same cell and channel of each.

Every step of a correlation is then the same arithmetic in each lane, with no shuffle, and a lane's result
cannot depend on its neighbours. A lane may also hold a piece of an encoding, which is how one large image
fills a block.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.matching.engine.memory import Pointer, allocate, at, copy_floats, item, skip, transpose
from patchbench.matching.engine.vectors import LANES
from patchbench.matching.jit import kernel, subroutine

NO_MATCH = -np.inf
Job = TypeVar("Job")


class Table:
    """Arrays ``(rows, columns, channels)`` as kernels read them, in place: by address."""

    def __init__(self, arrays: Sequence[Floats]) -> None:
        self.arrays = [np.ascontiguousarray(array, dtype=np.float32) for array in arrays]
        self.entries = np.array([(array.ctypes.data, *array.shape[:2]) for array in self.arrays], np.int64)
        self.channels: int = self.arrays[0].shape[2]

    def __len__(self) -> int:
        return len(self.arrays)


class Block:
    """``height`` × ``width`` cells of each lane. Vector ``(y * width + x) * channels + c`` is one value."""

    def __init__(self, images: Table, height: int, width: int) -> None:
        self.images, self.height, self.width, self.channels = images, height, width, images.channels
        self.values = allocate(height * width * self.channels + LANES)
        self._stage = allocate(width * self.channels + LANES)

    def fill(self, lanes: Ints) -> None:
        """Read each of `lanes`, which are ``(image, top, left)``, with NaN beyond the image."""
        _fill(self.images.entries, lanes, self.height, self.width, self.channels, self._stage, self.values)


@kernel
def _fill(
    entries: Ints, lanes: Ints, height: int, width: int, channels: int, stage: Floats, out: Floats
) -> None:
    room = at(stage.ctypes.data, np.float32), at(out.ctypes.data, np.float32)
    interleave(entries, at(lanes.ctypes.data, np.int64), len(lanes), height, width, channels, np.nan, *room)


@subroutine
def interleave(
    entries: Ints,
    lanes: Pointer,
    used: int,
    height: int,
    width: int,
    channels: int,
    outside: float,
    stage: Pointer,
    out: Pointer,
) -> None:
    """`stage` holds one row of each lane on its way in. Both it and `out` need `LANES` vectors to spare."""
    count = width * channels
    squares = (count + LANES - 1) // LANES
    for y in range(height):
        for lane in range(LANES):
            line, start, stop = skip(stage, lane * squares * LANES), 0, 0
            if lane < used:
                image, row, column = lanes[3 * lane], lanes[3 * lane + 1] + y, lanes[3 * lane + 2]
                columns = item(entries, 3 * image, 2)
                if 0 <= row < item(entries, 3 * image, 1) and -width < column < columns:
                    start, stop = max(-column, 0) * channels, min(width, columns - column) * channels
                    source = skip(
                        at(item(entries, 3 * image, 0), np.float32), (row * columns + column) * channels
                    )
                    copy_floats(skip(line, start), skip(source, start), stop - start)
            for k in range(start):
                line[k] = outside
            for k in range(stop, count):
                line[k] = outside
        # The last square may spill into the next row, which is written afterwards.
        for k in range(squares):
            transpose(stage, k, squares, out, y * count + k * LANES, 1)


@subroutine
def offer(
    leader: Pointer,
    factor: float,
    start: int,
    lanes: Pointer,
    used: int,
    width: int,
    scores: Pointer,
    positions: Pointer,
) -> None:
    """Keep each lane's `leader` times `factor` if it beats its image's score, or ties it from an earlier cell.

    The vector after `leader` has the places, as ``y * width + x`` in the block, counted from `start`. The order of
    offers changes nothing.
    """
    for lane in range(used):
        if leader[lane] == NO_MATCH:
            continue
        score = np.float32(min(max(leader[lane] * factor, -1.0), 1.0))
        image, place = lanes[3 * lane], start + np.intp(leader[LANES + lane])
        down = np.intp((place + 0.5) / width)
        y, x = lanes[3 * lane + 1] + down, lanes[3 * lane + 2] + place - down * width
        held_y, held_x = positions[2 * image], positions[2 * image + 1]
        if score > scores[image] or (score == scores[image] and (y < held_y or (y == held_y and x < held_x))):
            scores[image], positions[2 * image], positions[2 * image + 1] = score, y, x


def blocks_of(lanes: Ints) -> list[Ints]:
    return [lanes[start : start + LANES] for start in range(0, len(lanes), LANES)]


def in_threads(jobs: list[Job], threads: int, work: Callable[[list[Job]], None]) -> None:
    """Call `work` on one run of the jobs in each thread."""
    threads = min(threads, len(jobs))
    if threads <= 1:
        work(jobs)
        return
    shares = [jobs[k * len(jobs) // threads : (k + 1) * len(jobs) // threads] for k in range(threads)]
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, shares))
