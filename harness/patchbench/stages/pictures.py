"""The stages that every task begins with: reading images, and encoding them under a similarity."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from patchbench.arrays import Ints, Pixels
from patchbench.data import Dataset, read_images
from patchbench.matching import Matcher, Picture, learns
from patchbench.registry.plugin import Choice
from patchbench.stages.graph import Inline, Keyed, Stage, inline, keyed, later, stage

CHUNK = 128
"""Images to a stage, which bounds a worker's memory and spreads the work."""


@dataclass(frozen=True)
class _Part:
    first: int
    samples: Keyed
    cameras: Keyed


_PARTS: WeakKeyDictionary[Dataset, list[_Part]] = WeakKeyDictionary()


class ImageStages:
    """A data set's images at one size, or at their own for None. No label enters their keys.

    A task may `read` them its own way, and then `details`, one for each sample, are passed on with the samples.
    """

    def __init__(
        self,
        dataset: Dataset,
        size: tuple[int, int] | None,
        read: Callable[..., list[Pixels]] = read_images,
        details: Sequence[Any] | None = None,
    ) -> None:
        self.dataset = dataset
        self.chunks = []
        for part in _parts(dataset):
            more: dict[str, Any] = (
                {} if details is None else {"details": details[part.first : part.first + CHUNK]}
            )
            self.chunks.append(stage(read, samples=part.samples, size=size, **more))

    def take(self, indices: Ints) -> Inline:
        """An argument that arrives as the list of these images."""
        return _take(self.chunks, indices)


class PictureStages:
    """Those images encoded under a similarity, which may learn from the images of `train`.

    `matcher` is an argument that arrives as the `Matcher`.
    """

    def __init__(self, images: ImageStages, similarity: Choice, train: Ints) -> None:
        self.matcher: Stage | Inline = inline(Matcher, choice=similarity)
        if learns(similarity):
            self.matcher = stage(
                fit_similarity, blame=similarity, share=1, matcher=self.matcher, images=images.take(train)
            )
        trained = np.bincount(train // CHUNK, minlength=len(images.chunks))
        self.chunks = [
            stage(
                encode_images,
                blame=similarity,
                share=count / len(part.samples.value),
                matcher=self.matcher,
                images=chunk,
                first=part.first,
                cameras=part.cameras,
            )
            for part, chunk, count in zip(
                _parts(images.dataset), images.chunks, trained.tolist(), strict=True
            )
        ]

    def take(self, indices: Ints) -> Inline:
        """An argument that arrives as the list of these images' `Picture`."""
        return _take(self.chunks, indices)


def fit_similarity(matcher: Matcher, images: Sequence[Pixels]) -> Matcher:
    return matcher.fitted(images)


def encode_images(
    matcher: Matcher, images: Iterable[Pixels], first: int, cameras: Iterable[str | None]
) -> list[Picture]:
    pairs = enumerate(zip(images, cameras, strict=True), first)
    return [matcher.encode(pixels, index, camera) for index, (pixels, camera) in pairs]


def _parts(dataset: Dataset) -> list[_Part]:
    """The arguments of each chunk. Every class and split shares them, so their keys are worked out once."""
    if dataset not in _PARTS:
        parts = []
        for first in range(0, len(dataset.samples), CHUNK):
            samples = dataset.samples[first : first + CHUNK]
            digests, cameras = [each.digest for each in samples], [each.camera for each in samples]
            parts.append(_Part(first, keyed(samples, by=digests), keyed(cameras, by=repr(cameras))))
        _PARTS[dataset] = parts
    return _PARTS[dataset]


def _take(chunks: Sequence[Stage], indices: Ints) -> Inline:
    indices = np.asarray(indices, dtype=np.int64)
    needed = {
        number: later(chunks[number]) for number in np.flatnonzero(np.bincount(indices // CHUNK)).tolist()
    }
    return inline(_gather, chunks=needed, indices=indices)


def _gather(chunks: Mapping[int, Callable[[], Sequence[Any]]], indices: Ints) -> list[Any]:
    loaded = {number: load() for number, load in chunks.items()}
    return [loaded[index // CHUNK][index % CHUNK] for index in indices.tolist()]
