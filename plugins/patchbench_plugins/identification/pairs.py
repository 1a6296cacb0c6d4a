"""Which pairs a split trains on, and what is true of those that it tests."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from patchbench import Skip
from patchbench.arrays import Ints
from patchbench.contracts import Pairs
from patchbench.data import Dataset, Pairing, pair_labels, pairing, units
from patchbench.evaluation import IGNORED, Truth
from patchbench.matching import Picture
from patchbench.stages import generator

_BLOCK = 32
"""Queries to a block of training pairs. With 130 identities that makes about the paper's 4,000 mismatches."""
_MOST_BLOCKS = 16
_MOST_OF_ONE = 12
"""Images of one identity that train: enough for several cameras, few enough that a block holds several identities."""


@dataclass(frozen=True, eq=False)
class Lesson:
    """What a split trains on. Images go by their places in the data set."""

    images: Ints
    identities: Ints
    cameras: Sequence[str | None]
    blocks: Sequence[Pairing]
    labels: Sequence[Ints]
    """Of each block's pairs."""
    seed: int

    @classmethod
    def of(cls, dataset: Dataset, train: Ints, seed: int) -> "Lesson":
        samples = [dataset.samples[index] for index in train]
        identities = np.unique([each.identity or "" for each in samples], return_inverse=True)[1]
        blocks = _training_blocks(dataset, train, generator(seed, "pairs"))
        labels = [pair_labels(dataset, block.queries, block.gallery) for block in blocks]
        return cls(train, identities, [each.camera for each in samples], blocks, labels, seed)


def flat(labels: Sequence[Ints]) -> Ints:
    """The labels of some blocks, in the order of their evidence."""
    return np.concatenate([block.ravel() for block in labels])


def images_in(blocks: Sequence[Pairing]) -> Ints:
    return np.unique(np.concatenate([side for block in blocks for side in (block.queries, block.gallery)]))


def pairs_of(pictures: Sequence[Picture], block: Pairing) -> Pairs:
    by_index = {picture.index: picture for picture in pictures}
    return Pairs(*([by_index[k] for k in side.tolist()] for side in (block.queries, block.gallery)))


def blocks_of(pictures: Sequence[Picture], blocks: Sequence[Pairing]) -> list[Pairs]:
    return [pairs_of(pictures, block) for block in blocks]


def _training_blocks(dataset: Dataset, train: Ints, rng: np.random.Generator) -> list[Pairing]:
    """Random groups of whole identities. All pairs within a group train, so each is one dense block to match."""
    by_identity: dict[str | None, list[int]] = {}
    for index in rng.permutation(train).tolist():
        by_identity.setdefault(dataset.samples[index].identity, []).append(index)
    members = [indices[:_MOST_OF_ONE] for indices in by_identity.values()]
    queries = len(
        pairing(dataset, [index for indices in members for index in indices], training=True).queries
    )
    count = max(min(round(queries / _BLOCK), len(members) // 2), 1)
    blocks = []
    for first in range(count):
        block = pairing(
            dataset, [index for indices in members[first::count] for index in indices], training=True
        )
        if {0, 1} <= set(np.unique(pair_labels(dataset, block.queries, block.gallery)).tolist()):
            blocks.append(block)
        if len(blocks) == _MOST_BLOCKS:
            break
    if not blocks:
        raise Skip("too few training images: they hold no matching pair, or no mismatching one")
    return blocks


def truths_of(dataset: Dataset, test: Pairing) -> dict[str, Truth]:
    """The target ``all``, and one for each named subset, which restricts the queries and keeps the whole gallery."""
    labels, unit = pair_labels(dataset, test.queries, test.gallery), units(dataset)
    if not (labels == 1).any():
        raise Skip("no test query has a match in the gallery")
    subsets = np.array([dataset.samples[query].subset or "" for query in test.queries])
    targets = {"all": labels} | {
        name: np.where((subsets == name)[:, None], labels, IGNORED)
        for name in sorted(set(subsets.tolist()) - {""})
    }
    return {
        name: Truth(counted, test.queries, unit[test.queries], test.gallery, unit[test.gallery])
        for name, counted in targets.items()
        if (counted == 1).any()
    }
