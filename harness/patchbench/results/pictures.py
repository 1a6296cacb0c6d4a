"""The images of a run folder: small copies for the report to draw on, not data to compute from."""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from patchbench.arrays import Pixels
from patchbench.exhibits import Panels
from patchbench.results.archive import Reader, intact
from patchbench.results.records import Problem, Run

MOST_IMAGES = 2000
"""For each task and data set, besides those that exhibits show."""

_LOSSLESS_PIXELS = 48 * 48


class StoredImages(Sequence[Pixels]):
    """Decodes on demand. A sample whose image was not kept is a grey square; `has` tells which."""

    def __init__(self, reader: Reader, count: int, entries: Mapping[int, str]) -> None:
        self._reader, self._count, self._entries = reader, count, entries

    def __len__(self) -> int:
        return self._count

    def has(self, index: int) -> bool:
        return index in self._entries

    def encoded(self, index: int) -> bytes:
        return self._reader.get(self._entries[index])

    def __getitem__(self, index: Any) -> Any:
        from PIL import Image

        if isinstance(index, slice):
            return [self[each] for each in range(self._count)[index]]
        index = range(self._count)[index]
        if not self.has(index):
            return np.full((32, 32), 128, np.uint8)
        with intact(self._reader.path):
            return np.asarray(Image.open(io.BytesIO(self.encoded(index)), formats=["JPEG", "PNG"]))


def encoded_images(problems: Sequence[Problem]) -> Iterator[tuple[int, str, bytes]]:
    """The index, suffix and content of each image worth keeping, for `problems` that share their images."""
    images = problems[0].images
    for index in _worth_keeping(problems):
        if not isinstance(images, StoredImages):
            content = encoded_image(images[index], quality=88)
        elif images.has(index):
            content = images.encoded(index)
        else:
            continue
        yield index, "png" if content.startswith(b"\x89PNG") else "jpg", content


def encoded_image(pixels: Pixels, quality: int, longest: int | None = None) -> bytes:
    """As PNG if it is tiny or has transparency, and otherwise as JPEG.

    With `longest` it is for a page, where room is short: it shrinks to that many pixels a side, and is packed tightly.
    """
    from PIL import Image

    if pixels.dtype != np.uint8:
        white = np.iinfo(np.uint16).max if pixels.dtype == np.uint16 else 1
        pixels = np.rint(np.clip(np.nan_to_num(pixels / white), 0, 1) * 255).astype(np.uint8)
    image, content = Image.fromarray(pixels), io.BytesIO()
    if longest:
        image.thumbnail((longest, longest))
    lossless = image.width * image.height <= _LOSSLESS_PIXELS or image.has_transparency_data
    tight = bool(longest) and not lossless
    image.save(content, "PNG" if lossless else "JPEG", quality=quality, optimize=tight, compress_level=1)
    return content.getvalue()


def without_photographs(run: Run) -> Run:
    """`run` with no copy of a sample, and no exhibit that shows one or a part of one."""
    problems = (
        replace(
            problem,
            images=(),
            exhibits=tuple(each for each in problem.exhibits if not isinstance(each.exhibit, Panels)),
        )
        for problem in run.problems
    )
    return replace(run, problems=tuple(problems))


def _worth_keeping(problems: Sequence[Problem]) -> list[int]:
    count = len(problems[0].images)
    if count <= MOST_IMAGES:
        return list(range(count))
    exhibits = (shown.exhibit for problem in problems for shown in problem.exhibits)
    panels = (panel for each in exhibits if isinstance(each, Panels) for row in each.rows for panel in row)
    exhibited = {int(panel.image) for panel in panels if not isinstance(panel.image, np.ndarray)}
    first = [problem for problem in problems if problem.number == problems[0].number]
    wanted = chain(*map(_mistaken, first), *(problem.split.test[:MOST_IMAGES].tolist() for problem in first))
    return sorted(exhibited.union(list(dict.fromkeys(wanted))[:MOST_IMAGES]))


def _mistaken(problem: Problem, cells: int = 5, rows: int = 16, places: int = 8) -> Iterator[int]:
    """The images in the worst mistakes of the leading cells."""
    for target, truth in problem.truths.items():
        metric, sign = problem.metrics[0].name, 1 if problem.metrics[0].higher_is_better else -1
        scored = [
            (sign * cell.measurements[target].values[metric], cell.prediction)
            for cell in problem.cells
            if cell.prediction and target in cell.measurements and metric in cell.measurements[target].values
        ]
        for _, read in sorted(scored, key=lambda each: -each[0])[:cells]:
            scores = np.asarray(read().scores, np.float32)
            if scores.shape != truth.labels.shape:
                continue
            right = np.where(truth.labels == 1, scores, -np.inf).reshape(len(scores), -1)
            wrong = np.where(truth.labels == 0, scores, -np.inf).reshape(len(scores), -1)
            best = np.where(np.isfinite(right.max(1)), right.max(1), np.inf)
            if truth.columns is None:
                yield from truth.rows[[*best.argsort()[:rows], *wrong.max(1).argsort()[-rows:]]].tolist()
                continue
            for row in (best - wrong.max(1)).argsort()[:rows]:
                yield int(truth.rows[row])
                yield from truth.columns[[right[row].argmax(), *wrong[row].argsort()[-places:]]].tolist()
