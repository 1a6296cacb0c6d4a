"""Images as users hand them to an estimator: a list of arrays or of paths."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from patchbench import UsageError
from patchbench.arrays import Pixels
from patchbench.data import Dataset, Sample, read_images

Images = Iterable[Any]


@dataclass(frozen=True)
class Reader:
    """Reads new images at the size and the bit depth of training, or a dark 16-bit one would be brightened."""

    size: tuple[int, int]
    depth: int | None

    @classmethod
    def of(cls, training: Dataset, size: tuple[int, int]) -> "Reader":
        return cls(size, max(each.depth or 0 for each in training.samples) or None)

    def __call__(self, samples: Sequence[Sample]) -> list[Pixels]:
        alike = (
            each if np.asarray(each.source).dtype.kind == "f" else replace(each, depth=self.depth)
            for each in samples
        )
        return read_images(alike, self.size)


def dataset_of(images: Images, **columns: Any) -> Dataset:
    """An unchecked data set, in the order given. `columns` are those of `Dataset.from_arrays`."""
    lone = isinstance(images, np.ndarray) and images.dtype != object and _is_one_image(images.shape)
    if lone or isinstance(images, str | os.PathLike) or not np.iterable(images):
        got = f"an array of shape {np.asarray(images).shape}" if lone else f"{images!r:.80}"
        raise UsageError(
            f"Expected a list of images, each an array or a path, not {got}. For one, write [image]."
        )
    given = list(images)
    if not given:
        raise UsageError("The list of images is empty.")
    is_path = [isinstance(each, str | os.PathLike) for each in given]
    dataset = Dataset.from_arrays(
        [np.empty(0) if path else each for each, path in zip(given, is_path, strict=True)], **columns
    )
    samples = (
        replace(sample, source=Path(each), name=f"{sample.name} ({Path(each).name})") if path else sample
        for sample, each, path in zip(dataset.samples, given, is_path, strict=True)
    )
    return replace(dataset, samples=tuple(samples))


def _is_one_image(shape: tuple[int, ...]) -> bool:
    return len(shape) < 3 or (len(shape) == 3 and shape[2] <= 4)
