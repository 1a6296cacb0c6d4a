"""Reading every image of a data set, and decoding on several threads those whose facts are not yet known."""

import os
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from patchbench.arrays import Pixels
from patchbench.data.dataset import Sample
from patchbench.data.facts import Facts, key_of, recall, remember
from patchbench.data.sources import by_source, describe, load
from patchbench.errors import DataError

THREADS = 6
BATCH, BATCH_BYTES = 2000, 2**26
"""Files are held in memory a batch at a time."""


def inspect_all(samples: Sequence[Sample], name: str) -> list[tuple[Sample, Facts]]:
    """Each sample with its digest and shape, and its facts. An error lists all that cannot be read."""
    found = _inspect(dict(enumerate(samples)), name)
    # One scale for the whole data set, or a dark image would be brightened for being dark. Fractions keep
    # their own, and so do 12-bit files among 16-bit ones, of which the other would leave 16 levels.
    depth = max(facts.depth or 0 for _, facts in found.values())
    right = (None, 0, depth, 12 if depth == 16 else None)
    dark = [index for index, (_, facts) in found.items() if facts.depth not in right]
    found |= _inspect({index: replace(samples[index], depth=depth) for index in dark}, name)
    return [(_settled(each, *found[index]), found[index][1]) for index, each in enumerate(samples)]


def _inspect(samples: dict[int, Sample], name: str) -> dict[int, tuple[str, Facts]]:
    """The checksum and the facts of each."""
    found, faults = {}, dict[int, str]()
    for contents, checksums in _batches(samples, faults):
        keys = {index: key_of(samples[index], checksum) for index, checksum in checksums.items()}
        known: dict[str, Facts | str] = {**recall(list(keys.values()))}
        new: dict[str, dict[str, Sample]] = defaultdict(dict)
        for index, key in keys.items():
            if key not in known:
                new[checksums[index]][key] = samples[index]
        if new:
            known |= _learn(contents, new)
        for index, key in keys.items():
            if isinstance(facts := known[key], Facts):
                found[index] = checksums[index], facts
            else:
                faults[index] = facts
    if faults:
        count = f"{len(faults):,} of the {len(samples):,} images in {name}"
        listed = sorted(f"  {describe(samples[index])}: {fault}" for index, fault in faults.items())
        raise DataError("\n".join([f"{count} cannot be read. Repair or remove them:", *listed]))
    return found


def _batches(
    samples: dict[int, Sample], faults: dict[int, str]
) -> Iterator[tuple[dict[str, bytes | Pixels], dict[int, str]]]:
    """The content of each checksum, and the checksum of each sample. What cannot be loaded joins `faults`."""
    contents: dict[str, bytes | Pixels] = {}
    checksums: dict[int, str] = {}
    held = 0
    for indices in _with_progress(by_source(samples.items())):
        try:
            content, checksum = load(samples[indices[0]].source)
        except DataError as error:
            faults |= dict.fromkeys(indices, str(error))
            continue
        contents[checksum] = content
        checksums |= dict.fromkeys(indices, checksum)
        held += len(content)
        if len(checksums) >= BATCH or held > BATCH_BYTES:
            yield contents, checksums
            contents.clear()
            checksums, held = {}, 0
    if checksums:
        yield contents, checksums


def _learn(contents: dict[str, bytes | Pixels], new: dict[str, dict[str, Sample]]) -> dict[str, Facts | str]:
    """`new` holds, for each checksum, its samples by key."""
    from patchbench.data.decoding import is_huge
    from patchbench.data.summarising import summarise

    def look(checksum: str) -> dict[str, Facts | str]:
        return summarise(contents[checksum], checksum, new[checksum])

    # Small files spend their time in Python, where threads would only queue for the interpreter.
    shared = {each for each in new if len(contents[each]) > 2**14 and not is_huge(contents[each])}
    with ThreadPoolExecutor(min(os.cpu_count() or 1, THREADS)) as threads:
        found = [*threads.map(look, shared), *map(look, new.keys() - shared)]
    learned = {key: facts for each in found for key, facts in each.items()}
    remember({key: facts for key, facts in learned.items() if isinstance(facts, Facts)})
    return learned


def _with_progress(sources: list[list[int]]) -> Iterator[list[int]]:
    """Shows a bar on a terminal, once the check has taken long enough to be wondered about."""
    started, watched = time.monotonic(), sys.stderr is not None and sys.stderr.isatty()
    for done, source in enumerate(sources):
        if watched and time.monotonic() - started > 1:
            from rich.console import Console
            from rich.progress import track

            console = Console(stderr=True)
            yield from track(
                sources[done:], "Checking images", len(sources), done, console=console, transient=True
            )
            return
        yield source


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
