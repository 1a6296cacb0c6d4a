"""Which samples are queries, which are the gallery, and which of their pairs count."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from patchbench.arrays import Bools, Ints
from patchbench.data.dataset import Dataset, Sample
from patchbench.data.linking import codes


@dataclass(frozen=True, eq=False)
class Pairing:
    """Sorted indices into `Dataset.samples`. A sample may be in both."""

    queries: Ints
    gallery: Ints


def pairing(dataset: Dataset, indices: Iterable[int], training: bool = False) -> Pairing:
    """The queries and the gallery among the samples at `indices`.

    A sample's part depends on itself and the data set alone, so the pairing of some samples is always
    contained in that of all. Distractors take no part in `training`.
    """
    chosen = np.unique(np.fromiter(indices, np.intp))
    camera = query_camera(dataset)
    parts = np.array([_parts(dataset.samples[i], camera, training) for i in chosen], bool).reshape(-1, 2)
    return Pairing(chosen[parts[:, 0]], chosen[parts[:, 1]])


def query_camera(dataset: Dataset) -> str | None:
    """The camera that the user named, or the first of two. None where every image queries all others."""
    if dataset.query_camera is None and len(dataset.cameras) == 2:
        return dataset.cameras[0]
    return dataset.query_camera


def pair_labels(dataset: Dataset, queries: Ints, gallery: Ints) -> Ints:
    """int8 ``(queries, gallery)``: 1 for the same identity, 0 for another, -1 for a pair to ignore.

    With several cameras, the query's identity in the query's camera is ignored. With one, only the query
    itself is, and any exact copy of it.
    """
    indices = np.concatenate([queries, gallery]).astype(np.intp)
    samples = [dataset.samples[i] for i in indices]

    def equal(values: Ints) -> Bools:
        same: Bools = np.equal.outer(values[: len(queries)], values[len(queries) :])
        same &= values[: len(queries), None] >= 0
        return same

    same = equal(dataset.identities[indices])
    if len(dataset.cameras) > 1:
        trivial = equal(codes(each.viewpoint for each in samples))
    else:
        trivial = equal(codes(each.digest or None for each in samples))
    labels = same.astype(np.int8)
    labels[(same & trivial) | equal(indices)] = -1
    return labels


def _parts(sample: Sample, camera: str | None, training: bool) -> tuple[bool, bool]:
    """Whether the sample is a query, and whether it is in the gallery."""
    if sample.distractor:
        return False, not training
    if sample.identity is None:
        return False, False
    if sample.split in ("query", "gallery"):
        return sample.split == "query", sample.split == "gallery"
    if camera is None:
        return True, True
    return sample.viewpoint == camera, sample.viewpoint != camera
