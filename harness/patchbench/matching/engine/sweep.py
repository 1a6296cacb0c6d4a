"""Correlation of templates that need have nothing in common, each by the cheaper of `direct` and `fourier`.

Those that `pieces` takes together share the interleaving of a block and its transform, and those of one shape share
the moments of their windows. The whole sweep is one compiled call, so a small one costs microseconds.
"""

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.matching.engine import costs, direct, fourier, moments
from patchbench.matching.engine.blocks import NO_MATCH, interleave, offer
from patchbench.matching.engine.direct import TOLERANCE
from patchbench.matching.engine.memory import (
    Pointer,
    aligned,
    at,
    copy_floats,
    item,
    load,
    skip,
    store,
    transpose,
)
from patchbench.matching.engine.moments import Area
from patchbench.matching.engine.pieces import (
    Pieces,
    Sought,
    better_together,
    cheapest,
    price,
    repeats,
    template_of,
)
from patchbench.matching.engine.room import Batch, Room, lay_out
from patchbench.matching.engine.vectors import LANES, single
from patchbench.matching.jit import compiled, subroutine

_SHARING = 64
"""A batch of templates ends when they cost this many times what they share. That bounds its memory."""

Results = tuple[Pointer, Pointer, bool]
"""The scores, the positions, and whether the scores are whole maps."""


@compiled(no_cfunc_wrapper=True)
def sweep(
    planes: Ints,
    templates: Ints,
    images: Ints,
    which: Ints,
    settings: tuple[int, int, float, int],
    share: tuple[int, int],
    scores: Floats,
    positions: Ints,
) -> None:
    """Seek `templates` in the images `which`, which are of one size. `settings` are the last fields of `Sought`.

    The best matches are offered to `scores` and `positions`, both flat. With no `positions`, whole maps go to
    `scores`. The `share` ``(k, n)`` is the k-th of n parts of the work.
    """
    rows = at(templates.ctypes.data, np.int64)
    sought = Sought(rows, len(templates), len(which), settings[0], settings[1], settings[2], settings[3])
    out = at(scores.ctypes.data, np.float32), at(positions.ctypes.data, np.int32), len(positions) == 0
    together = sought.total > 1 and better_together(sought)
    start = stop = job = 0
    while start < sought.total:
        if start == stop:
            pieces, stop, _ = cheapest(sought, start, together)
        batch = _batch(sought, pieces, start, stop)
        memory = np.empty(lay_out(0, pieces, batch, sought.channels)[1] + 64, np.uint8)
        room = lay_out(aligned(memory), pieces, batch, sought.channels)[0]
        parts, ready = pieces.down * pieces.across, False
        for first in range(0, sought.images * parts, LANES):
            # The pieces of an image go together, so no two threads write one result.
            job += first % parts == 0
            if job % share[1] != share[0]:
                continue
            if not ready:
                _prepare(sought, pieces, batch, planes, room)
                ready = True
            _match(sought, pieces, batch, _fill(sought, pieces, first, images, which, room), room, out)
        memory[0] = 0  # Numba frees an array after its last use, and knows nothing of the pointers into it.
        start = batch.stop


@subroutine
def _fill(sought: Sought, pieces: Pieces, first: int, images: Ints, which: Ints, room: Room) -> int:
    """Fill the block with the pieces from `first` on, and return how many lanes they use."""
    parts, lanes = pieces.down * pieces.across, room.lanes
    used = min(LANES, sought.images * parts - first)
    store(room.origins, 0, np.inf)
    for lane in range(used):
        image, part = (first + lane) // parts, (first + lane) % parts
        lanes[3 * lane] = item(which, 0, image)
        lanes[3 * lane + 1] = room.origins[lane] = pieces.top + part // pieces.across * pieces.rows
        lanes[3 * lane + 2] = room.origins[LANES + lane] = pieces.left + part % pieces.across * pieces.columns
    interleave(images, lanes, used, pieces.height, pieces.width, sought.channels, 0.0, room.stage, room.block)
    return used


@subroutine
def _batch(sought: Sought, pieces: Pieces, start: int, stop: int) -> Batch:
    shared = costs.windows(pieces.height * pieces.width, sought.channels)
    shared += costs.transform(pieces.grid_height * pieces.grid_width, sought.channels)
    budget = float(_SHARING * shared)
    k, values, most, transformed, pools = start, 0, 0, 0, False
    while k < stop and budget > 0:
        directly, otherwise, size, _ = price(sought, pieces, k)
        budget -= min(directly, otherwise) + LANES * size
        height, width = template_of(sought, k).shape
        pools |= max(height, width) > sought.bins
        transformed += otherwise < directly
        k, values, most = k + 1, values + size, max(most, size)
    return Batch(start, k, values, most, transformed, pools)


@subroutine
def _prepare(sought: Sought, pieces: Pieces, batch: Batch, planes: Ints, room: Room) -> None:
    """Write the templates' units, and the spectra of those to be transformed, `LANES` at a time."""
    channels, unit, done, tallest = sought.channels, room.units, 0, 0
    pitch = pieces.width * channels
    fourier.write_roots(room.grid.height, room.grid.down)
    fourier.write_roots(room.grid.width, room.grid.across)
    for k in range(batch.start, batch.stop):
        plane, (top, left), (height, width), _, _ = template_of(sought, k)
        values, columns = at(item(planes, 3 * plane, 0), np.float32), item(planes, 3 * plane, 2)
        template = skip(values, (top * columns + left) * channels)
        sampling = moments.sampling_of(height, width, sought.bins)
        moments.write_unit(template, columns, channels, sampling, unit)
        directly, otherwise, size, _ = price(sought, pieces, k)
        if otherwise < directly:
            for v in range(tallest * pitch, height * pitch):
                store(room.block, v, 0.0)
            for y in range(height):
                for v in range(width * channels):
                    room.block[(y * pitch + v) * LANES + done % LANES] = unit[y * width * channels + v]
            done, tallest = done + 1, max(tallest, height)
            if done % LANES == 0 or done == batch.transformed:
                fourier.forward(room.grid, room.block, tallest, pieces.width, room.spectra)
                first, squares = (done - 1) // LANES * room.spectrum_size, room.spectrum_size // LANES
                for square in range(squares):
                    transpose(room.spectra, square * LANES, 1, room.transforms, first + square, squares)
                tallest = 0
        unit = skip(unit, size)


@subroutine
def _match(sought: Sought, pieces: Pieces, batch: Batch, used: int, room: Room, out: Results) -> None:
    """Score a batch of templates in the block."""
    (scores, positions, maps), windows, width, channels = out, room.windows, pieces.width, sought.channels
    tolerance = TOLERANCE if maps else 0.0
    variance = noise = single(0.0)
    if batch.transformed:
        variance = fourier.forward(room.grid, room.block, pieces.height, width, room.spectra)
    unit, transform, stop, measured = room.units, room.transforms, batch.start, (0, 0, -1, -1)
    for k in range(batch.start, batch.stop):
        _, _, (tall, wide), bounds, result = template_of(sought, k)
        if k == stop:
            stop, everywhere = _same_shape(sought, pieces, k, batch.stop)
            sampling, measured = moments.sampling_of(tall, wide, sought.bins), (0, 0, -1, -1)
            moments.write_taps(sampling, width, channels, windows.taps)
        directly, otherwise, size, _ = price(sought, pieces, k)
        estimated, area = otherwise < directly, _area(pieces, bounds, room.lanes, used)
        if area[2] >= 0:
            if measured[2] < 0 or not (everywhere or repeats(sought, k)[1]):
                measured = (0, 0, pieces.height - tall, width - wide) if everywhere else area
                if batch.pools:
                    moments.pool(room.block, width, channels, sampling, measured, windows.values)
                moments.measure(windows, sampling, measured, room.sums)
            tops, lefts = load(room.origins, 0), load(room.origins, 1)
            limits = bounds[0] - tops, bounds[1] - lefts, bounds[2] - tops, bounds[3] - lefts
            least = single(NO_MATCH)
            if estimated:
                noise = fourier.multiply(
                    room.grid, room.spectra, variance, transform, area, width, windows.scores
                )
                if not maps:
                    least = direct.greatest(windows, area, limits, noise, True)[0]
            direct.score(windows, unit, size, area, limits, estimated, noise, tolerance, least)
            if batch.pools:
                direct.rescore_faint(windows, room.block, sampling, unit, area)
            if maps:
                _write_maps(room, area, bounds, used, skip(scores, result))
            else:
                best, place = direct.greatest(windows, area, limits, noise, False)
                store(room.leader, 0, best)
                store(room.leader, 1, place)
                offer(
                    room.leader,
                    1.0,
                    0,
                    room.lanes,
                    used,
                    width,
                    skip(scores, result),
                    skip(positions, 2 * result),
                )
        unit, transform = skip(unit, size), skip(transform, room.spectrum_size * estimated)


@subroutine
def _same_shape(sought: Sought, pieces: Pieces, start: int, stop: int) -> tuple[int, bool]:
    """Where the templates of one shape stop, and whether it is less work to measure all windows than each one's."""
    k, covered = start, 0
    while k < stop and (k == start or repeats(sought, k)[0]):
        if k == start or not repeats(sought, k)[1]:
            covered += price(sought, pieces, k)[3]
        k += 1
    return k, covered > pieces.height * pieces.width


@subroutine
def _area(pieces: Pieces, bounds: Area, lanes: Pointer, used: int) -> Area:
    """The places of the block that some lane needs for `bounds`. Where there are none, it ends at -1."""
    top, left, bottom, right = pieces.rows, pieces.columns, -1, -1
    for lane in range(used):
        y, x = lanes[3 * lane + 1], lanes[3 * lane + 2]
        y0, x0 = max(bounds[0] - y, 0), max(bounds[1] - x, 0)
        y1, x1 = min(bounds[2] - y, pieces.rows - 1), min(bounds[3] - x, pieces.columns - 1)
        if y0 <= y1 and x0 <= x1:
            top, left, bottom, right = min(top, y0), min(left, x0), max(bottom, y1), max(right, x1)
    return top, left, bottom, right


@subroutine
def _write_maps(room: Room, area: Area, bounds: Area, used: int, out: Pointer) -> None:
    """Write each lane's part of one template's maps ``(images, rows, columns)``."""
    top, left, bottom, right = area
    rows, columns, squares = bounds[2] - bounds[0] + 1, bounds[3] - bounds[1] + 1, (right - left) // LANES + 1
    for y in range(top, bottom + 1):
        for square in range(squares):
            first = y * room.windows.width + left + square * LANES
            transpose(room.windows.scores, first, 1, room.stage, square, squares)
        for lane in range(used):
            row = room.lanes[3 * lane + 1] + y - bounds[0]
            column = room.lanes[3 * lane + 2] + left - bounds[1]
            start, stop = max(column, 0), min(column + right - left + 1, columns)
            if 0 <= row < rows and start < stop:
                target = skip(out, (room.lanes[3 * lane] * rows + row) * columns + start)
                copy_floats(target, skip(room.stage, lane * squares * LANES + start - column), stop - start)
