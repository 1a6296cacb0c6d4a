"""The check that every data set passes before a run: read, ordered, grouped, guarded and described."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from patchbench.arrays import Ints
from patchbench.data.dataset import BACKGROUND, Dataset, Sample, codes
from patchbench.data.duplicates import components, links, near_duplicates
from patchbench.data.facts import THUMBNAIL, Facts
from patchbench.data.guards import leaks, shortcuts
from patchbench.data.inspection import inspect_all
from patchbench.data.pairs import query_camera
from patchbench.data.splits import classes
from patchbench.data.wording import counted, some
from patchbench.errors import DataError

SPLITS = ("train", "test", "query", "gallery")
COPIES = "copies of "
"""How the name of a group starts when the check has made it."""


def check(dataset: Dataset, near: bool = True) -> Dataset:
    """`dataset` with every image read and its copies grouped: near-duplicates too, if `near`."""
    _validate(dataset)
    read, learned = inspect_all(dataset.samples, dataset.name)
    order = sorted(range(len(read)), key=lambda index: (read[index].digest, read[index].name))
    samples, facts = [read[index] for index in order], [learned[index] for index in order]
    copies, crowd = _copies(samples, facts, near)
    checked = replace(dataset, samples=_grouped(samples, copies))
    warnings = [*leaks(samples, copies), *shortcuts(checked, facts)]
    notes = [*_images(samples, copies), *_classes(checked), *_identities(checked)]
    if crowd:
        notes.append(
            f"{counted(crowd, 'image')} look alike in large numbers, as from a fixed camera, so only the "
            "closest count as copies. If some show one object or moment, give them a group in a manifest."
        )
    return replace(
        checked,
        notes=tuple(dict.fromkeys([*dataset.notes, *notes])),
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


def _copies(samples: Sequence[Sample], facts: Sequence[Facts], near: bool) -> tuple[Ints, int]:
    """A number for each distinct picture, and how many images are in crowds of look-alikes."""
    digests = codes(each.digest for each in samples)
    first = np.unique(digests, return_index=True)[1]
    # Images smaller than a thumbnail have too little detail to tell a copy from a likeness.
    first = first[[min(samples[index].shape) >= THUMBNAIL for index in first]]
    if not near or not len(first):
        return digests, 0
    thumbnails = np.frombuffer(b"".join(facts[index].thumbnail for index in first), np.uint8)
    most = int(np.clip(len(first) // 8, 4, 50))
    pairs, crowded = near_duplicates(thumbnails.reshape(-1, THUMBNAIL, THUMBNAIL), most)
    pairs = first[pairs]
    # However alike, one identity from two cameras is two sightings.
    identities, cameras = codes(each.identity for each in samples), codes(each.viewpoint for each in samples)
    one, other = pairs.T
    sightings = (
        (identities[one] >= 0) & (identities[one] == identities[other]) & (cameras[one] != cameras[other])
    )
    return components(len(samples), np.concatenate([links(digests), pairs[~sightings]])), int(crowded.sum())


def _grouped(samples: Sequence[Sample], copies: Ints) -> tuple[Sample, ...]:
    """Copies join one group, and so do the groups that they were in."""
    given = links(codes(each.group for each in samples))
    merged = components(len(samples), np.concatenate([given, links(copies)]))
    names: dict[int, str] = {}
    changed = np.isin(merged, merged[links(copies)[:, 0]])
    return tuple(
        replace(each, group=names.setdefault(merged[index], COPIES + each.name)) if changed[index] else each
        for index, each in enumerate(samples)
    )


def _images(samples: Sequence[Sample], copies: Ints) -> Iterator[str]:
    shapes = sorted({each.shape for each in samples}, key=lambda shape: (shape[0] * shape[1], shape))
    smallest, largest = (f"{height}×{width}" for height, width in (shapes[0], shapes[-1]))
    sizes = f"of {smallest}" if len(shapes) == 1 else f"from {smallest} to {largest}"
    yield f"{counted(len(samples), 'image')} {sizes} pixels (height × width)."
    for depth, count in sorted(Counter(each.depth for each in samples if each.depth).items()):
        yield f"{counted(count, 'image')} read as {depth}-bit: {2**depth - 1:,} is white."
    if len(repeats := links(copies)):
        examples = (f"{samples[one].name} = {samples[other].name}" for one, other in repeats)
        yield (
            f"Found {counted(len(repeats), 'duplicate or near-duplicate', 'duplicates or near-duplicates')} "
            f"({some(examples, 2)}). A random split keeps copies on one side."
        )
    if given := Counter(each.split for each in samples if each.split):
        yield f"The data gives its split: {', '.join(f'{given[s]:,} {s}' for s in SPLITS if given[s])}."
    if scenes := [each.objects for each in samples if each.objects is not None]:
        yield f"{counted(len(scenes), 'scene')} with {counted(sum(map(len, scenes)), 'object')}."
    if parts := sorted({part for each in samples for part in each.landmarks}):
        yield f"Landmarks: {some(parts, 10)}."


def _classes(dataset: Dataset) -> Iterator[str]:
    labels = Counter(each.label for each in dataset.samples if each.label and each.objects is None)
    if labels:
        yield f"Labels: {some((f'{label} ({labels[label]:,})' for label in sorted(labels)), 12)}."
    if judged := classes(dataset):
        background = [label for label in labels if label.casefold() == BACKGROUND and label not in judged]
        against = BACKGROUND if background else "the rest"
        hint = " To judge one alone, name it with the option positive." if len(judged) == len(labels) else ""
        yield f"Judged against {against}: {some(judged, 12)}.{hint}"


def _identities(dataset: Dataset) -> Iterator[str]:
    known = [each for each in dataset.samples if each.identity is not None and not each.distractor]
    if not known:
        return
    identities = sorted({str(each.identity) for each in known})
    noun = "view" if dataset.cameras and all(each.camera is None for each in known) else "camera"
    cameras = f" from {counted(len(dataset.cameras), noun)} ({some(dataset.cameras, 6)})" * bool(
        dataset.cameras
    )
    distractors = sum(each.distractor for each in dataset.samples)
    extra = f", and {counted(distractors, 'distractor')}" * bool(distractors)
    yield f"{counted(len(identities), 'identity', 'identities')} ({some(identities)}){cameras}{extra}."
    sightings = Counter(identity for identity, _ in {(each.identity, each.viewpoint) for each in known})
    if len(dataset.cameras) > 1 and (alone := [each for each in identities if sightings[each] == 1]):
        yield f"Only one {noun} saw {counted(len(alone), 'identity', 'identities')} ({some(alone)})."
    if any(each.split == "query" for each in known):
        rule = "The data names the queries and the gallery"
    elif (camera := query_camera(dataset)) is not None:
        others = some(each for each in dataset.cameras if each != camera)
        rule = f"Queries come from {camera}, and the gallery from {others}"
    else:
        rule = "Every test image queries all the others"
    ignored = len(dataset.cameras) > 1 and not rule.startswith("Queries")
    yield rule + f"; matches within one {noun} do not count" * ignored + "."
