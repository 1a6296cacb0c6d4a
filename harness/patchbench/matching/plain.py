"""Correlation, one template at a time, over a stack of encodings ``(rows, columns, channels, images)``."""

import numpy as np

from patchbench.matching.jit import compiled


def score_maps(template, stack, bounds, cells):
    top, left, bottom, right = bounds.tolist()
    height, width = template.shape[:2]
    window = stack[top : bottom + height, left : right + width]
    steps = [1, 1]
    if cells:
        for axis, size in enumerate((height, width)):
            count = min(cells, size)
            steps[axis] = size // count
            pool = size - (count - 1) * steps[axis]
            view = np.lib.stride_tricks.sliding_window_view
            window, template = (view(each, pool, axis).mean(axis=-1) for each in (window, template))
        template = template[:: steps[0], :: steps[1]]
    template = template - template.mean(dtype=np.float64)
    unit = template / np.linalg.norm(template) if template.std() > 1e-7 else template * 0
    out = np.empty((bottom - top + 1, right - left + 1, stack.shape[-1]), np.float32)
    _correlate(np.array(unit, np.float32, order="C"), np.array(window, order="C"), steps[0], steps[1], out)
    return np.ascontiguousarray(np.moveaxis(out, -1, 0))


@compiled(fastmath=True)
def _correlate(unit, window, down, across, out):
    count = out.shape[2]
    sums, squares, products = np.zeros((3, count), np.float32)
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            anchor = window[y, x, 0]
            sums[:], squares[:], products[:] = 0, 0, 0
            for i in range(unit.shape[0]):
                for j in range(unit.shape[1]):
                    for c in range(unit.shape[2]):
                        values, weight = window[y + i * down, x + j * across, c], unit[i, j, c]
                        for k in range(count):
                            value = values[k] - anchor[k]
                            sums[k] += value
                            squares[k] += value * value
                            products[k] += value * weight
            for k in range(count):
                spread = squares[k] - sums[k] ** 2 / unit.size
                flat = spread <= 1e-14 * unit.size
                out[y, x, k] = 0 if flat else min(1, max(-1, products[k] / np.sqrt(spread)))
