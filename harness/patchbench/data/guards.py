"""Warnings of leaks and shortcuts: the ways in which data makes a method look better than it is."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from patchbench.arrays import Bools, Floats, Ints
from patchbench.data.dataset import Dataset, Sample, units
from patchbench.data.facts import Facts
from patchbench.data.reading import working_size
from patchbench.data.splits import classes, sides
from patchbench.data.wording import counted, some

GIVES_AWAY = 0.85
"""The balanced accuracy from which a cue is called a shortcut."""
MOST_CLASSES = 200
EACH_SIDE = 200
"""The most images of a class, and of the others, on which a cue is tried."""
USUAL_AREA, BLURRED = 96 * 128, 1.5
"""The default working area, and the enlargement from which an image is plainly less sharp."""


def leaks(samples: Sequence[Sample], copies: Ints) -> Iterator[str]:
    """What crosses a given split, and copies that contradict each other. `copies` numbers the pictures."""

    def side(sample: Sample) -> bool | None:
        return None if sample.split is None else sample.split == "train"

    def role(sample: Sample) -> str | None:
        return sample.split if sample.split in ("query", "gallery") else None

    def identity(sample: Sample) -> str | None:
        return None if sample.distractor else sample.identity

    for nouns, keys in (
        (("identity", "identities"), [identity(each) for each in samples]),
        (("group",), [each.group for each in samples]),
    ):
        if found := _divided(samples, keys, side):
            yield (
                f"The given split leaks: training and test images share {counted(len(found), *nouns)} "
                f"({some(sorted(map(str, found)))}). Test figures will be optimistic."
            )
    pictures = copies.tolist()
    if found := _divided(samples, pictures, side):
        yield (
            f"The given split leaks: training and test images share {_duplicates(found)}. "
            "Test figures will be optimistic."
        )
    # The pairing ignores a query's identity in its own camera, so a copy matters only in another.
    several = len({each.viewpoint for each in samples}) > 1
    if several:
        exact = [(each.digest, each.identity) if identity(each) else None for each in samples]
        if found := _divided(samples, exact, lambda each: each.viewpoint):
            yield f"Different cameras share {_duplicates(found)}. Such a match is found for free."
    elif found := _divided(samples, pictures, role):
        yield f"The given split leaks: queries and gallery share {_duplicates(found)}."
    for what, value in (("labels", lambda each: each.label), ("identities", identity)):
        if found := _divided(samples, [each.digest for each in samples], value):
            yield f"Different {what} are given to {_duplicates(found)}. One of each pair must be wrong."


def shortcuts(dataset: Dataset, facts: Sequence[Facts]) -> Iterator[str]:
    """The classes that borders alone predict, or blur.

    Every image is resized before a method sees it, so its size shows only where it had to be enlarged.
    """
    judged = classes(dataset)[:MOST_CLASSES]
    if not judged:
        return
    size = dataset.settings.get("fragment-classification", {}).get("size")
    enlarged = np.array(size or working_size(dataset, USUAL_AREA, multiple=1)) / dataset.shapes
    cues = {}
    if (blurred := enlarged >= BLURRED).any():
        cue = (
            "image size alone predicts {}, as small images blur when enlarged. Choose a smaller working size."
        )
        cues[cue] = np.log(np.where(blurred, enlarged, 1))
    if np.median(dataset.shapes.min(axis=1)) >= 32:  # Below, the border is the picture.
        cue = "the border alone predicts {}. Look for a telltale backdrop, a frame, or padding (trim=true)."
        cues[cue] = np.frombuffer(b"".join(each.border for each in facts), np.uint8).reshape(len(facts), -1)
    unit = units(dataset)
    found = defaultdict(list)
    for label in judged:
        own, others = sides(dataset, label)
        # Samples are in order of digest, so the first few are a fair draw.
        count = min(own.sum(), others.sum(), EACH_SIDE)
        chosen = np.sort(np.r_[np.flatnonzero(own)[:count], np.flatnonzero(others)[:count]])
        beyond_luck = 0.5 + 3 * np.sqrt(0.25 / (2 * count))
        for cue, features in cues.items():
            accuracy = _neighbour_accuracy(features[chosen], own[chosen], unit[chosen])
            if accuracy >= max(GIVES_AWAY, beyond_luck):
                found[cue].append(f"{label} ({accuracy:.0%})")
    for cue in cues:
        if found[cue]:
            yield "Shortcut: " + cue.format(f"{some(found[cue], 6)}, where chance is 50%")


def misplaced(samples: Sequence[Sample]) -> Iterator[str]:
    """Landmarks and objects that cannot be meant as they were read."""

    def astray(sample: Sample) -> bool:
        height, width = sample.shape
        return any(
            not (-1 < row < height and -1 < column < width) or max(row, column) <= 1
            for row, column in sample.landmarks.values()
        ) or any(not (-h < top < height and -w < left < width) for top, left, h, w in sample.objects or ())

    if names := sorted(each.name for each in samples if (each.landmarks or each.objects) and astray(each)):
        yield (
            f"A landmark or object lies outside the image, or in its first pixel, in {counted(len(names), 'image')} "
            f"({some(names)}). Give pixels, not fractions, and leave the cells of a hidden part empty."
        )


def _neighbour_accuracy(features: Floats, truth: Bools, unit: Ints) -> float:
    """The accuracy of a vote among each sample's three nearest in other units, and all as near as they."""
    points = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-9)
    squares = np.square(points).sum(axis=1)
    distances = (squares[:, None] + squares - 2 * points @ points.T).round(6)
    distances[np.equal.outer(unit, unit)] = np.inf
    kth = min(2, len(truth) - 1)
    near = (distances <= np.partition(distances, kth, axis=1)[:, kth, None]) & np.isfinite(distances)
    votes = np.sign(near @ np.where(truth, 1.0, -1.0))
    return float(np.mean(0.5 + 0.5 * np.where(truth, votes, -votes)))


def _divided(
    samples: Sequence[Sample], keys: Iterable[object], value: Callable[[Sample], object]
) -> dict[object, list[str]]:
    """For each key whose samples differ in `value`, the name of one sample with each value."""
    seen: dict[object, dict[object, str]] = defaultdict(dict)
    for sample, key in zip(samples, keys, strict=True):
        if key is not None and (found := value(sample)) is not None:
            seen[key].setdefault(found, sample.name)
    return {key: sorted(names.values()) for key, names in seen.items() if len(names) > 1}


def _duplicates(found: dict[object, list[str]]) -> str:
    examples = sorted(" = ".join(names[:2]) for names in found.values())
    return f"{counted(len(found), 'duplicate picture')} ({some(examples)})"
