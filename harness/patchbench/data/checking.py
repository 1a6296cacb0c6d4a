"""The check that every data set passes before a run: read, ordered, grouped and guarded."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from patchbench.arrays import Ints
from patchbench.data import duplicates
from patchbench.data.dataset import SPLITS, Dataset, Sample
from patchbench.data.describing import notes_on
from patchbench.data.facts import THUMBNAIL, Facts
from patchbench.data.guards import leaks, misplaced, shortcuts
from patchbench.data.inspection import inspect_all
from patchbench.data.keeping import keep_arrays, kept_arrays
from patchbench.data.linking import codes, components, links
from patchbench.data.wording import some
from patchbench.errors import DataError


def check(dataset: Dataset, near: bool = True) -> Dataset:
    """`dataset` with every image read and its copies grouped: near-duplicates too, if `near`."""
    _validate(dataset)
    found = inspect_all([_in_its_sequence(each) for each in dataset.samples], dataset.name)
    samples, facts = zip(*sorted(found, key=lambda each: (each[0].digest, each[0].name)), strict=True)
    read = replace(dataset, samples=samples)
    copies, crowd = _copies(read, facts) if near else (codes(each.digest for each in samples), 0)
    checked = replace(dataset, samples=_grouped(read, copies))
    warnings = [*leaks(samples, copies), *shortcuts(checked, facts), *misplaced(samples)]
    return replace(
        checked,
        notes=tuple(dict.fromkeys([*dataset.notes, *notes_on(checked, copies, crowd)])),
        warnings=tuple(dict.fromkeys([*dataset.warnings, *warnings])),
    )


def _validate(dataset: Dataset) -> None:
    if not dataset.samples:
        raise DataError(f"The data set {dataset.name} has no images.")
    if repeated := [name for name, n in Counter(each.name for each in dataset.samples).items() if n > 1]:
        raise DataError(f"In {dataset.name}, several samples have the same name: {some(repeated)}.")
    for each in dataset.samples:
        if each.split not in (None, *SPLITS):
            raise DataError(f"{each.name} has the split {each.split!r}; expected one of {', '.join(SPLITS)}.")
        for field in ("label", "identity", "camera", "view"):
            if not isinstance(value := getattr(each, field), str | None):
                raise DataError(f"The {field} of {each.name} must be text, got {value!r}.")


def _in_its_sequence(sample: Sample) -> Sample:
    """The frames of a video stay together, unless an identity or a group says what does."""
    if sample.sequence is None or sample.group is not None or sample.identity is not None:
        return sample
    return replace(sample, group=f"sequence {sample.sequence}")


def _copies(dataset: Dataset, facts: Sequence[Facts]) -> tuple[Ints, int]:
    """A number for each distinct picture, and how many images are in crowds of look-alikes."""
    samples, identities = dataset.samples, dataset.identities
    digests = codes(each.digest for each in samples)
    first = np.unique(digests, return_index=True)[1]
    boxes = np.array([each.crop for each in facts])
    # Identities that pass each other in a frame are no copies.
    crops = first[identities[first] < 0]
    overlaps = crops[duplicates.overlapping(codes(samples[i].checksum for i in crops), boxes[crops])]
    # Images smaller than a thumbnail have too little detail to tell a copy from a likeness.
    first = first[boxes[first, 2:].min(axis=1) >= THUMBNAIL]
    pairs, crowded = _near([facts[index] for index in first], dataset.labels[1][first])
    # However alike, one identity from two cameras is two sightings.
    (one, other), cameras = first[pairs.T], codes(each.viewpoint for each in samples)
    sightings = (
        (identities[one] >= 0) & (identities[one] == identities[other]) & (cameras[one] != cameras[other])
    )
    return components(len(samples), links(digests), overlaps, first[pairs[~sightings]]), int(crowded.sum())


def _near(facts: Sequence[Facts], labels: Ints) -> Sequence[Ints]:
    """`near_duplicates`, which is the dearest part of a second check unless it is kept."""
    if not facts:
        return np.empty((0, 2), np.intp), np.empty(0, np.intp)
    thumbnails = np.frombuffer(b"".join(each.thumbnail for each in facts), np.uint8)
    code = Path(duplicates.__file__).read_bytes()
    key = " ".join(hashlib.sha256(each).hexdigest() for each in (code, thumbnails.data, labels.data))
    return kept_arrays(key) or keep_arrays(
        key, duplicates.near_duplicates(thumbnails.reshape(-1, THUMBNAIL, THUMBNAIL), labels)
    )


def _grouped(dataset: Dataset, copies: Ints) -> tuple[Sample, ...]:
    """Copies join one group, and so do the groups that they were in."""
    repeats = links(copies)
    merged = components(len(copies), links(dataset.groups), repeats)
    names: dict[int, str] = {}
    samples = list(dataset.samples)
    for index in np.flatnonzero(np.isin(merged, merged[repeats[:, 0]])):
        name = names.setdefault(merged[index], f"copies of {samples[index].name}")
        samples[index] = replace(samples[index], group=name)
    return tuple(samples)
