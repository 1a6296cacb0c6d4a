"""The splits of a problem: drawn from the seed, or taken from an earlier run."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from patchbench.arrays import Ints
from patchbench.contracts import Task
from patchbench.data import Dataset, Split
from patchbench.errors import DataError, PluginError
from patchbench.results import StoredSplit
from patchbench.stages import generator

DEFAULT_SPLITS = 3


def draw_splits(task: Task, dataset: Dataset, problem: str, count: int, seed: int) -> list[Split]:
    """Split n is the same whatever the count. Data that fixes its own split has just that one."""
    splits = [task.split(dataset, problem, generator(seed, "split", number)) for number in range(count)]
    for both in (np.intersect1d(split.train, split.test) for split in splits):
        if len(both):
            raise PluginError(
                f"A task may not test on what it trains on, as with {dataset.samples[both[0]].name}."
            )
    given = {sample.split for sample in dataset.samples} - {None}
    fixed = len(given) > 1 and all(np.array_equal(split.train, splits[0].train) for split in splits)
    return splits[:1] if fixed else splits


def restore_split(stored: StoredSplit, dataset: Dataset, folder: Path) -> Split:
    """Find each image by its name or, if it was renamed, by its pixels."""
    by_name = {sample.name: index for index, sample in enumerate(dataset.samples)}
    renamed = defaultdict(list)
    for index, sample in enumerate(dataset.samples):
        if sample.name not in stored.train and sample.name not in stored.test:
            renamed[sample.digest].append(index)

    def find(members: Mapping[str, str]) -> Ints:
        indices = []
        for name, digest in members.items():
            if name not in by_name and not renamed[digest]:
                raise DataError(f"The splits of {folder} use {name}, which {dataset.name} no longer has.")
            indices.append(by_name[name] if name in by_name else renamed[digest].pop())
        return np.sort(np.array(indices, dtype=np.intp))

    return Split(find(stored.train), find(stored.test))
