"""The stages that every task begins with: reading images, and encoding them under a similarity."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from patchbench.arrays import Ints, Pixels
from patchbench.data import Dataset, read_images
from patchbench.matching import Matcher, Picture, learns
from patchbench.registry.plugin import Choice
from patchbench.stages.graph import Inline, Stage, inline, keyed, later, stage

CHUNK = 128
"""Images to a stage, which bounds a worker's memory and spreads the work."""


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
        for first in range(0, len(dataset.samples), CHUNK):
            part = dataset.samples[first : first + CHUNK]
            more: dict[str, Any] = {} if details is None else {"details": details[first : first + CHUNK]}
            samples = keyed(part, by=[sample.digest for sample in part])
            self.chunks.append(stage(read, samples=samples, size=size, **more))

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
        self.chunks = []
        for number, chunk in enumerate(images.chunks):
            samples = images.dataset.samples[number * CHUNK : (number + 1) * CHUNK]
            self.chunks.append(
                stage(
                    encode_images,
                    blame=similarity,
                    share=trained[number] / len(samples),
                    matcher=self.matcher,
                    images=chunk,
                    first=number * CHUNK,
                    cameras=keyed(cameras := [sample.camera for sample in samples], by=repr(cameras)),
                )
            )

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


def _take(chunks: Sequence[Stage], indices: Ints) -> Inline:
    indices = np.asarray(indices, dtype=np.int64)
    needed = {number: later(chunks[number]) for number in np.unique(indices // CHUNK).tolist()}
    return inline(_gather, chunks=needed, indices=indices)


def _gather(chunks: Mapping[int, Callable[[], Sequence[Any]]], indices: Ints) -> list[Any]:
    loaded = {number: load() for number, load in chunks.items()}
    return [loaded[index // CHUNK][index % CHUNK] for index in indices.tolist()]
