"""Decoding every image of a data set once, on several threads, unless its facts are already known."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from patchbench.arrays import Pixels
from patchbench.data.dataset import Sample
from patchbench.data.facts import Facts, key_of, recall, remember
from patchbench.data.sources import describe, load
from patchbench.errors import DataError

THREADS = 6
BATCH = 500
BATCH_BYTES = 2**26
"""Files are held in memory a batch at a time."""

Finding = tuple[str, Facts] | DataError


def inspect_all(samples: Sequence[Sample], name: str) -> tuple[list[Sample], list[Facts]]:
    """The samples with their digests and shapes, and the facts of each. Lists all that cannot be read."""
    findings = _findings(samples)
    found = _all_readable(samples, findings, name)
    # One scale for the whole data set, or a dark image would be brightened for being dark.
    depth = max((facts.depth or 0 for _, facts in found), default=0)
    again = [index for index, (_, facts) in enumerate(found) if _rescale(facts.depth, depth)]
    for index, finding in zip(
        again, _findings([replace(samples[i], depth=depth) for i in again]), strict=True
    ):
        findings[index] = finding
    found = _all_readable(samples, findings, name)
    settled = [_settled(each, *finding) for each, finding in zip(samples, found, strict=True)]
    return settled, [facts for _, facts in found]


def _rescale(own: int | None, common: int) -> bool:
    """Fractions, and 12-bit files among 16-bit ones, keep their scale: the other would leave 16 levels."""
    return own not in (None, 0, common) and (own, common) != (12, 16)


def _all_readable(samples: Sequence[Sample], findings: list[Finding], name: str) -> list[tuple[str, Facts]]:
    pairs = zip(samples, findings, strict=True)
    failures = sorted(f"  {describe(each)}: {error}" for each, error in pairs if isinstance(error, DataError))
    if failures:
        count = f"{len(failures):,} of the {len(samples):,} images in {name}"
        raise DataError("\n".join([f"{count} cannot be read. Repair or remove them:", *failures]))
    return [finding for finding in findings if not isinstance(finding, DataError)]


def _findings(samples: Sequence[Sample]) -> list[Finding]:
    findings: dict[int, Finding] = {}
    batch: dict[int, tuple[Sample, bytes | Pixels, str]] = {}
    held = 0
    for index, sample in enumerate(_with_progress(samples)):
        try:
            # Crops of one photograph usually follow each other.
            if index - 1 in batch and _same_file(batch[index - 1][0], sample):
                batch[index] = sample, *batch[index - 1][1:]
            else:
                batch[index] = sample, *load(sample)
                held += len(batch[index][1])
        except DataError as error:
            findings[index] = error
        if len(batch) == BATCH or held > BATCH_BYTES or index == len(samples) - 1:
            findings.update(zip(batch, _inspect_batch(list(batch.values())), strict=True))
            batch, held = {}, 0
    return [findings[index] for index in range(len(samples))]


def _with_progress(samples: Sequence[Sample]) -> Iterator[Sample]:
    """Shows a bar on a terminal, once the check has taken long enough to be wondered about."""
    started = time.monotonic()
    for done, sample in enumerate(samples):
        if time.monotonic() - started > 1 and sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import track

            console = Console(stderr=True)
            yield from track(
                samples[done:], "Checking images", len(samples), done, console=console, transient=True
            )
            return
        yield sample


def _same_file(first: Sample, second: Sample) -> bool:
    paths = isinstance(first.source, os.PathLike) and isinstance(second.source, os.PathLike)
    return paths and first.crop is not None and first.source == second.source


def _inspect_batch(batch: list[tuple[Sample, bytes | Pixels, str]]) -> list[Finding]:
    keys = [key_of(sample, checksum) for sample, _, checksum in batch]
    known: dict[str, Facts | DataError] = {**recall(keys)}
    new = {
        key: (sample, content)
        for key, (sample, content, _) in zip(keys, batch, strict=True)
        if key not in known
    }
    if new:
        known |= _inspect_new(new)
        remember({key: facts for key in new if isinstance(facts := known[key], Facts)})
    return [
        (checksum, facts) if isinstance(facts := known[key], Facts) else facts
        for key, (_, _, checksum) in zip(keys, batch, strict=True)
    ]


def _inspect_new(jobs: dict[str, tuple[Sample, bytes | Pixels]]) -> dict[str, Facts | DataError]:
    from patchbench.data.decoding import is_large
    from patchbench.data.pixels import inspect

    def attempt(key: str) -> Facts | DataError:
        try:
            return inspect(*jobs[key])
        except DataError as error:
            return DataError(str(error))  # Without the traceback, which holds the pixels.

    # Small files spend their time in Python, where threads would only queue for the interpreter.
    shared = [key for key, (_, content) in jobs.items() if len(content) > 2**14 and not is_large(content)]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, THREADS)) as threads:
        found = dict(zip(shared, threads.map(attempt, shared), strict=True))
    return found | {key: attempt(key) for key in jobs if key not in found}


def _settled(sample: Sample, checksum: str, facts: Facts) -> Sample:
    top, left, height, width = facts.crop
    landmarks, objects = sample.landmarks, sample.objects
    if not sample.digest:  # An earlier check has not moved them already.
        landmarks = {
            part: (row - top, left + width - 1 - column if sample.mirror else column - left)
            for part, (row, column) in landmarks.items()
        }
        if objects is not None:
            objects = tuple(
                sorted(
                    (y - top, left + width - x - w if sample.mirror else x - left, h, w)
                    for y, x, h, w in objects
                )
            )
    return replace(
        sample,
        crop=None if facts.whole else facts.crop,
        trim=False,
        landmarks=landmarks,
        objects=objects,
        digest=facts.digest,
        shape=(height, width),
        checksum=checksum,
        depth=facts.depth,
    )
