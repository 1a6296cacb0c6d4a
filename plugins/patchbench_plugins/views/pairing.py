"""Which images of two views belong together: as partners in training, and as matches in a test."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from patchbench.arrays import Ints
from patchbench.data import Dataset, Sample, pair_labels
from patchbench.evaluation import IGNORED
from patchbench_plugins.views.contract import LOST


def view_of(sample: Sample) -> str:
    """Its view or, for data that has only cameras, its camera."""
    return sample.view or sample.camera or ""


def partners(samples: Sequence[Sample]) -> Ints:
    """For each sample, one of its identity in the other view: the nearest frame of its sequence, or the first."""
    by_identity = defaultdict(list)
    for index, sample in enumerate(samples):
        by_identity[sample.identity].append(index)

    def partner(own: Sample) -> int:
        others = (index for index in by_identity[own.identity] if view_of(samples[index]) != view_of(own))
        return min(
            others,
            key=lambda i: (
                samples[i].sequence != own.sequence,
                abs((samples[i].frame or 0) - (own.frame or 0)),
            ),
            default=LOST,
        )

    return np.array([partner(sample) for sample in samples])


def sweep(dataset: Dataset, pool: Ints, first: Sample, last: Sample) -> Ints:
    """The samples of `pool` from `first` to `last` in their sequence. Empty unless they share one."""
    if first.sequence is None or first.sequence != last.sequence or first.frame is None or last.frame is None:
        return np.empty(0, np.intp)
    low, high = sorted((first.frame, last.frame))
    between = {
        sample.frame: index
        for index in pool.tolist()
        if ((sample := dataset.samples[index]).identity, sample.sequence) == (first.identity, first.sequence)
        and sample.frame is not None
        and low <= sample.frame <= high
    }
    return np.array([between[frame] for frame in sorted(between, reverse=first.frame > last.frame)])


def match_labels(dataset: Dataset, queries: Ints, gallery: Ints) -> Ints:
    """``(queries, gallery)``. A match from the query's own sequence is ignored wherever another sequence has one.

    One sequence shares its light, clothes and background, which identify it without any invariance to view.
    """
    labels = pair_labels(dataset, queries, gallery)
    asked, known = (
        np.array([dataset.samples[i].sequence or "" for i in each]) for each in (queries, gallery)
    )
    own = (labels == 1) & (asked[:, None] == known) & (known != "")
    labels[own & ((labels == 1) & ~own).any(axis=1, keepdims=True)] = IGNORED
    return labels
