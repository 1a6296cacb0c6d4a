"""Dividing a data set into training and test samples, in strata, and never through a group."""

import numpy as np

from patchbench.arrays import Bools, Ints
from patchbench.data.dataset import BACKGROUND, Dataset, Split, codes
from patchbench.data.duplicates import components, links
from patchbench.errors import Skip, UsageError, unknown_name

FEWEST = 2
"""Images of each side of a class, or identities, that training and testing each need."""


def classes(dataset: Dataset) -> list[str]:
    """The labels to judge, each against ``background`` where that exists and otherwise against the rest.

    Two labels make two problems, since fragments are cut from the class that is judged.
    """
    labels = set(_labels(dataset)) - {None}
    if len(labels) < 2:
        return []
    return sorted(dataset.positive or (each for each in labels if each and each.casefold() != BACKGROUND))


def sides(dataset: Dataset, label: str) -> tuple[Bools, Bools]:
    """Which samples are of the class, and which it is judged against."""
    labels = _labels(dataset)
    others = {each for each in labels if each is not None and each != label}
    against = {each for each in others if each.casefold() == BACKGROUND} or others
    return np.array([each == label for each in labels]), np.array([each in against for each in labels])


def units(dataset: Dataset) -> Ints:
    """The resampling unit of each sample, from 0: identities joined by groups, or else the sample alone."""
    identities = codes(None if each.distractor else each.identity for each in dataset.samples)
    groups = codes(each.group for each in dataset.samples)
    return components(len(dataset.samples), np.concatenate([links(identities), links(groups)]))


def split_class(
    dataset: Dataset, label: str, rng: np.random.Generator, share: float = 0.5, most: int = 150
) -> Split:
    """`share` of the class trains, at most `most` images, with as many others; the remainder tests.

    A split that the data gives is used whole.
    """
    if not 0 < share < 1 or most < 1:
        raise UsageError(f"share must be between 0 and 1, and most at least 1; got {share} and {most}.")
    positive, negative = sides(dataset, label)
    if not positive.any():
        raise unknown_name("class", label, filter(None, _labels(dataset)))
    pool = positive | negative
    train = _given(dataset, pool)
    if train is None:
        strata = codes(each if used else None for each, used in zip(_labels(dataset), pool, strict=True))
        sizes = np.bincount(strata[pool])
        own = strata[positive][0]
        wanted = min(most, max(1, int(share * sizes[own])))
        others = min(wanted, max(1, int(max(share, 0.5) * negative.sum())))
        quotas = _apportion(others, np.where(np.arange(len(sizes)) == own, 0, sizes), rng)
        quotas[own] = wanted
        train = pool & _draw(units(dataset), strata, quotas, rng)
    test = pool & ~train
    for part, chosen in (("training", train), ("test", test)):
        counts = int((chosen & positive).sum()), int((chosen & negative).sum())
        if min(counts) < FEWEST:
            raise Skip(
                f"too few images: the {part} set would hold {counts[0]} of {label!r} and {counts[1]} others, "
                f"and needs {FEWEST} of each{_held_together(dataset)}"
            )
    return Split(np.flatnonzero(train), np.flatnonzero(test))


def split_identities(dataset: Dataset, rng: np.random.Generator, train: int | float = 0.5) -> Split:
    """`train` identities, a count or a share, train; the others and all distractors test.

    The strata are the subsets, and whether an identity has a match. A split that the data gives is used whole.
    """
    if train <= 0 or (train >= 1 and train != int(train)):
        raise UsageError(f"train must be a count of identities, or a share between 0 and 1; got {train}.")
    identities = codes(None if each.distractor else each.identity for each in dataset.samples)
    known, unit = identities >= 0, units(dataset)
    training = _given(dataset, known)
    if training is None:
        first = np.flatnonzero(known)[np.unique(identities[known], return_index=True)[1]]
        matched = _matched(dataset, identities, known)
        strata = np.full(len(identities), -1)
        strata[first] = codes((dataset.samples[i].subset, identities[i] in matched) for i in first)
        wanted = min(len(first), int(train) if train >= 1 else int(train * len(first) + 0.5))
        quotas = _apportion(wanted, np.bincount(strata[first]), rng)
        training = _draw(unit, strata, quotas, rng)
    # A distractor that is a copy of a training image is left out.
    distractors = np.array([each.distractor for each in dataset.samples]) & ~np.isin(unit, unit[training])
    training = training & known
    test = (known & ~training) | distractors
    for part, chosen in (("training", training), ("test", test & known)):
        if (count := len(_matched(dataset, identities, chosen))) < FEWEST:
            seen = "by two cameras" if len(dataset.cameras) > 1 else "twice"
            raise Skip(
                f"too few identities: the {part} set would hold {count} seen {seen}, of "
                f"{identities.max() + 1} in all, and needs {FEWEST}{_held_together(dataset)}"
            )
    return Split(np.flatnonzero(training), np.flatnonzero(test))


def _labels(dataset: Dataset) -> list[str | None]:
    return [each.label if each.objects is None else None for each in dataset.samples]


def _given(dataset: Dataset, pool: Bools) -> Bools | None:
    """The training samples of `pool`, if the data puts it on both sides of a split."""
    given = [each.split for each, used in zip(dataset.samples, pool, strict=True) if used]
    if "train" not in given or set(given) <= {"train", None}:
        return None
    return pool & np.array([each.split in ("train", None) for each in dataset.samples])


def _matched(dataset: Dataset, identities: Ints, chosen: Bools) -> set[int]:
    """The identities that have a true pair among the chosen samples."""
    several = len(dataset.cameras) > 1
    sightings = {
        (int(identities[i]), dataset.samples[i].viewpoint if several else dataset.samples[i].digest or i)
        for i in np.flatnonzero(chosen)
    }
    counts = np.bincount(np.array([identity for identity, _ in sightings], np.intp))
    return set(np.flatnonzero(counts > 1).tolist())


def _held_together(dataset: Dataset) -> str:
    groups = codes(each.group for each in dataset.samples)
    largest = np.bincount(groups[groups >= 0]).max(initial=0)
    return f" (groups, of up to {largest} images, stay on one side)" if largest > 1 else ""


def _apportion(total: int, sizes: Ints, rng: np.random.Generator) -> Ints:
    """Whole shares of `total` in proportion to `sizes`, each rounded up or down without bias."""
    whole = max(int(sizes.sum()), 1)
    quotas: Ints = np.diff((np.cumsum(sizes) * total + rng.integers(whole)) // whole, prepend=0)
    return quotas


def _draw(unit: Ints, strata: Ints, quotas: Ints, rng: np.random.Generator) -> Bools:
    """Take whole units in random order, each if it brings the strata nearer to their quotas.

    Samples in stratum -1 count for nothing, and follow their units.
    """
    counted = strata >= 0
    contents: dict[int, dict[int, int]] = {}
    for each, stratum in zip(unit[counted].tolist(), strata[counted].tolist(), strict=True):
        counts = contents.setdefault(each, {})
        counts[stratum] = counts.get(stratum, 0) + 1
    lacking = quotas.tolist()
    order = rng.permutation(list(contents)).tolist()
    taken = set()
    # First what fits within the quotas, then whatever overshoots by less than it fills.
    for slack in (1, 2):
        for each in order:
            counts = contents[each]
            if each in taken or any(n > slack * lacking[stratum] for stratum, n in counts.items()):
                continue
            taken.add(each)
            for stratum, n in counts.items():
                lacking[stratum] -= n
    return np.isin(unit, list(taken))
