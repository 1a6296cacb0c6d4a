"""Blocks: `LANES` encodings interleaved, so that one vector holds the same cell and channel of each.

Every step of a correlation is then the same arithmetic in each lane, with no shuffle, and a lane's result
cannot depend on its neighbours. A lane may also hold a piece of an encoding, which is how one large image
fills a block.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Lock

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.matching.jit import kernel
from patchbench.matching.vectors import LANES, allocate, copy_floats, transpose

NO_MATCH = -np.inf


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
        self.stage = allocate(LANES, width * self.channels // LANES + 1)
        """One row of each lane, on its way in or out."""

    def fill(self, lanes: Ints, outside: float, spans: Ints | None = None) -> None:
        """Read each of `lanes`, which are ``(image, top, left)``, with `outside` beyond the image.

        `spans` may limit each row to its columns ``(start, stop)``, leaving the rest undefined.
        """
        if spans is None:
            spans = np.full((self.height, 2), (0, self.width))
        _interleave(
            self.images.entries, lanes, spans, self.width, self.channels, outside, self.stage, self.values
        )


@kernel
def _interleave(
    entries: Ints,
    lanes: Ints,
    spans: Ints,
    width: int,
    channels: int,
    outside: float,
    stage: Floats,
    out: Floats,
) -> None:
    pitch = stage.shape[1]
    for y in range(len(spans)):
        start, stop = spans[y, 0], spans[y, 1]
        count = (stop - start) * channels
        for lane in range(LANES):
            present = 0
            if lane < len(lanes):
                image, row, column = lanes[lane, 0], lanes[lane, 1] + y, lanes[lane, 2] + start
                columns = entries[image, 2]
                if row < entries[image, 1] and column < columns and count > 0:
                    present = min(count, (columns - column) * channels)
                    source = entries[image, 0] + 4 * (row * columns + column) * channels
                    copy_floats(stage.ctypes.data + lane * stage.strides[0], source, present)
            for k in range(present, count):
                stage[lane, k // LANES, k % LANES] = outside
        # The last square may spill into the next row, which is written afterwards.
        for k in range((count + LANES - 1) // LANES):
            transpose(stage, k, pitch, out, (y * width + start) * channels + k * LANES, 1)


@dataclass(frozen=True, eq=False)
class Leaders:
    """A block's best score so far for each of some templates, and its place ``y * width + x``."""

    scores: Floats
    places: Floats

    @classmethod
    def none(cls, count: int) -> "Leaders":
        both = allocate(2, count)
        both[:] = NO_MATCH
        return cls(both[0], both[1])


class Best:
    """The best match of each template in each image. The order in which blocks report changes nothing."""

    def __init__(self, templates: int, images: int) -> None:
        self.scores = np.full((templates, images), NO_MATCH, np.float32)
        self.cells = np.zeros((templates, images, 2), np.int32)
        self._lock = Lock()

    def add(
        self, templates: Ints, leaders: Leaders, rows: Ints, factors: Floats, lanes: Ints, width: int
    ) -> None:
        """Template ``templates[k]`` has the leader ``rows[k]``, whose score is scaled by ``factors[k]``."""
        with self._lock:
            _merge(
                templates,
                leaders.scores,
                leaders.places,
                rows,
                factors,
                lanes,
                width,
                self.scores,
                self.cells,
            )


@kernel
def _merge(
    templates: Ints,
    leaders: Floats,
    places: Floats,
    rows: Ints,
    factors: Floats,
    lanes: Ints,
    width: int,
    scores: Floats,
    cells: Ints,
) -> None:
    for k in range(len(templates)):
        template, row = templates[k], rows[k]
        for lane in range(len(lanes)):
            if leaders[row, lane] == NO_MATCH:
                continue
            score = np.float32(min(max(leaders[row, lane] * factors[k], -1.0), 1.0))
            down = int((places[row, lane] + 0.5) / width)
            image, y, x = (
                lanes[lane, 0],
                lanes[lane, 1] + down,
                lanes[lane, 2] + int(places[row, lane]) - down * width,
            )
            held, held_y, held_x = (
                scores[template, image],
                cells[template, image, 0],
                cells[template, image, 1],
            )
            if score > held or (score == held and (y < held_y or (y == held_y and x < held_x))):
                scores[template, image], cells[template, image, 0], cells[template, image, 1] = score, y, x


def in_blocks(lanes: Ints, threads: int, work: Callable[[list[Ints]], None]) -> None:
    """Cut `lanes` into blocks, and call `work` on one share of them in each thread."""
    blocks = [lanes[start : start + LANES] for start in range(0, len(lanes), LANES)]
    threads = min(threads, len(blocks))
    if threads <= 1:
        work(blocks)
        return
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, [blocks[k::threads] for k in range(threads)]))
