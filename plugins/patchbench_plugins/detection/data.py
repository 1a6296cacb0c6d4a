"""The scenes and crops of a data set: whose objects they hold, and which of them train."""

import numpy as np

from patchbench import Skip
from patchbench.arrays import Bools, Floats, Ints
from patchbench.data import BACKGROUND, Dataset, Sample, Split, sides, units

UNNAMED = "all"


def object_classes(dataset: Dataset) -> list[str]:
    """The labels of the scenes' objects. Unlabelled objects are of the one class that the crops show."""
    holding = [each for each in dataset.samples if each.objects]
    if not holding:
        raise Skip("it needs scenes with boxes around their objects")
    named = {each.label for each in holding if each.label is not None}
    if all(each.label is not None for each in holding):
        return sorted(named.intersection(dataset.positive) or named)
    known = set(dataset.positive) or named | {
        name for name in dataset.labels[0] if name.casefold() != BACKGROUND
    }
    if len(known) > 1:
        unlabelled = next(each for each in holding if each.label is None)
        raise Skip(
            f"the boxes of {unlabelled.name} have no label, and could be any of {', '.join(sorted(known))}"
        )
    return list(known) or [UNNAMED]


def objects_in(sample: Sample, label: str) -> Floats | None:
    """``(n, 4)`` for a scene, and None for a crop. Objects of other classes are background."""
    if sample.objects is None:
        return None
    return np.array(sample.objects if sample.label in (None, label) else (), np.float32).reshape(-1, 4)


def split_scenes(dataset: Dataset, label: str, rng: np.random.Generator, share: float, most: int) -> Split:
    """Crops train, up to `most` on each side, and scenes test unless the data says that they train.

    If that leaves no object to train on, `share` of the scenes that are in no split train, in whole groups.
    """
    samples, unit = dataset.samples, units(dataset)
    scene = np.array([each.objects is not None for each in samples])
    holds = np.array([bool(each.objects) and each.label in (None, label) for each in samples])
    marked, free = (np.array([each.split == name for each in samples]) for name in ("train", None))
    usable = marked | (free & ~np.isin(unit, unit[scene & ~marked]))
    members, others = (_at_most(side & usable, most, rng) for side in sides(dataset, label))
    train = members | others | (scene & marked)
    if not (members | (train & holds)).any():
        for pool in (free & holds, free & scene & ~np.isin(unit, unit[holds])):
            groups = rng.permutation(np.setdiff1d(unit[pool], unit[~marked & ~free]))
            train |= scene & np.isin(unit, groups[: int(share * len(groups) + 0.5)])
    test = scene & ~train
    counts = (
        members.sum() + sum(len(samples[k].objects or ()) for k in np.flatnonzero(train & holds)),
        (test & holds).sum(),
    )
    if counts[0] < 2 or counts[1] < 1:
        raise Skip(
            f"too few objects: training would have {counts[0]} and needs 2, "
            f"and {counts[1]} test scenes would hold one"
        )
    return Split(np.flatnonzero(train), np.flatnonzero(test))


def object_sizes(dataset: Dataset, label: str, train: Ints) -> Floats:
    """``(objects, 2)``: the height and width of each training object."""
    sizes = []
    for sample in (dataset.samples[k] for k in train):
        if (boxes := objects_in(sample, label)) is not None:
            sizes += boxes[:, 2:].tolist()
        elif sample.label == label:
            sizes.append(sample.shape)
    return np.array(sizes, float)


def _at_most(chosen: Bools, count: int, rng: np.random.Generator) -> Bools:
    return np.isin(np.arange(len(chosen)), rng.permutation(np.flatnonzero(chosen))[:count])
