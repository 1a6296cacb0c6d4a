"""Dividing a data set into training and test samples, in strata, and never through a group."""

from collections import Counter

import numpy as np

from patchbench.arrays import Bools, Ints
from patchbench.data.dataset import BACKGROUND, Dataset, Split, units
from patchbench.data.linking import codes
from patchbench.errors import Skip, UsageError, unknown_name

FEWEST = 2
"""Images of each side of a class, or identities, that training and testing each need."""


def classes(dataset: Dataset) -> list[str]:
    """The labels to judge, each against ``background`` where that exists and otherwise against the rest.

    Two labels make two problems, since fragments are cut from the class that is judged.
    """
    names, _ = dataset.labels
    if len(names) < 2:
        return []
    return sorted(dataset.positive or (name for name in names if name.casefold() != BACKGROUND))


def sides(dataset: Dataset, label: str) -> tuple[Bools, Bools]:
    """Which samples are of the class, and which it is judged against."""
    names, numbers = dataset.labels
    own = np.array([name == label for name in names] + [False])
    others = np.array([name != label for name in names] + [False])
    background = others & np.array([name.casefold() == BACKGROUND for name in names] + [False])
    return own[numbers], (background if background.any() else others)[numbers]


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
        raise unknown_name("class", label, dataset.labels[0])
    pool = positive | negative
    train = drawn = given_training(dataset, pool)
    if train is None or drawn is None:
        strata = np.where(pool, dataset.labels[1], -1)
        sizes = np.bincount(strata[pool])
        own = strata[positive][0]
        wanted = min(most, max(1, int(share * sizes[own])))
        others = min(wanted, max(1, int(max(share, 0.5) * negative.sum())))
        quotas = _apportion(others, np.where(np.arange(len(sizes)) == own, 0, sizes), rng)
        quotas[own] = wanted
        drawn = _draw(units(dataset), strata, quotas, rng, first=own)
        # What large groups bring beyond the quotas can be used on neither side.
        train = _at_most(drawn & positive, most, rng)
        train |= _at_most(drawn & negative, int(train.sum()), rng)
    test = pool & ~drawn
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

    The strata are the subsets, and whether an identity has a match. A given split is used whole.
    """
    if train <= 0 or (train >= 1 and train != int(train)):
        raise UsageError(f"train must be a count of identities, or a share between 0 and 1; got {train}.")
    identities = dataset.identities
    known = identities >= 0
    distractors = np.array([each.distractor for each in dataset.samples])
    training = given_training(dataset, known)
    if training is None:
        first = np.flatnonzero(known)[np.unique(identities[known], return_index=True)[1]]
        matched = _matched(dataset, known)
        strata = np.full(len(identities), -1)
        strata[first] = codes((dataset.samples[i].subset, identities[i] in matched) for i in first)
        wanted = min(len(first), int(train) if train >= 1 else int(train * len(first) + 0.5))
        quotas = _apportion(wanted, np.bincount(strata[first]), rng)
        training = _draw(units(dataset), strata, quotas, rng)
        distractors &= ~training  # Copies of training images.
    training = training & known
    test = (known & ~training) | distractors
    for part, chosen in (("training", training), ("test", test & known)):
        if (count := len(_matched(dataset, chosen))) < FEWEST:
            seen = "by two cameras" if len(dataset.cameras) > 1 else "twice"
            raise Skip(
                f"too few identities: the {part} set would hold {count} seen {seen}, of "
                f"{identities.max() + 1} in all, and needs {FEWEST}{_held_together(dataset)}"
            )
    return Split(np.flatnonzero(training), np.flatnonzero(test))


def given_training(dataset: Dataset, pool: Bools) -> Bools | None:
    """The training samples of `pool`, if the data puts it on both sides of a split."""
    given = dataset.given[pool]
    return pool & (dataset.given < 1) if 0 in given and 1 in given else None


def _matched(dataset: Dataset, chosen: Bools) -> set[int]:
    """The identities that have a true pair among the chosen samples."""
    identities, several = dataset.identities, len(dataset.cameras) > 1
    sightings = {
        (int(identities[i]), dataset.samples[i].viewpoint if several else dataset.samples[i].digest or i)
        for i in np.flatnonzero(chosen)
    }
    counts = np.bincount(np.array([identity for identity, _ in sightings], np.intp))
    return set(np.flatnonzero(counts > 1).tolist())


def _held_together(dataset: Dataset) -> str:
    if 0 in dataset.given:
        return " (the data gives this split; the option split=random draws another)"
    largest = np.bincount(dataset.groups + 1)[1:].max(initial=0)
    return f" (groups, of up to {largest} images, stay on one side)" if largest > 1 else ""


def _apportion(total: int, sizes: Ints, rng: np.random.Generator) -> Ints:
    """Whole shares of `total` in proportion to `sizes`, each rounded up or down without bias."""
    whole = max(int(sizes.sum()), 1)
    quotas: Ints = np.diff((np.cumsum(sizes) * total + rng.integers(whole)) // whole, prepend=0)
    return quotas


def _draw(unit: Ints, strata: Ints, quotas: Ints, rng: np.random.Generator, first: int = 0) -> Bools:
    """Take whole units in random order until each stratum, starting with `first`, has its quota.

    A unit is decided by the first stratum that it holds. Samples in stratum -1 follow their units.
    """
    pool = np.flatnonzero(strata >= 0)
    pool = pool[np.argsort(unit[pool], kind="stable")]
    present, starts = np.unique(unit[pool], return_index=True)
    bounds, members = np.append(starts, len(pool)), strata[pool]
    deciding = np.minimum.reduceat(np.where(members == first, -1, members), starts)
    turn = np.argsort(pool[starts])[rng.permutation(len(present))]
    waiting = np.where(deciding < 0, first, deciding)[turn]
    held: Counter[int] = Counter()
    taken = []

    def contents(each: int) -> list[int]:
        found: list[int] = members[bounds[each] : bounds[each + 1]].tolist()
        return found

    for stratum in sorted(np.flatnonzero(quotas).tolist(), key=lambda stratum: stratum != first):
        quota, passed = int(quotas[stratum]), []
        for each in turn[waiting == stratum]:
            if held[stratum] >= quota:
                break
            if held[stratum] + contents(each).count(stratum) <= quota:
                taken.append(each)
                held.update(contents(each))
            else:
                passed.append(each)
        if 2 * held[stratum] < quota and len(passed) > 1:  # The units are too large to fit.
            taken.append(passed[0])
            held.update(contents(passed[0]))
    return np.isin(unit, present[taken])


def _at_most(chosen: Bools, count: int, rng: np.random.Generator) -> Bools:
    kept = np.zeros_like(chosen)
    kept[rng.permutation(np.flatnonzero(chosen))[:count]] = True
    return kept
