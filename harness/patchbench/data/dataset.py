"""A data set: its images, and what is known about each."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from patchbench.arrays import Bools, Floats, Ints, Pixels
from patchbench.data.linking import codes, components, links
from patchbench.errors import DataError

Box = tuple[int, int, int, int]
"""``(top, left, height, width)``."""

BACKGROUND = "background"
"""The label, in any case, against which every other is judged."""

SPLITS = ("train", "test", "query", "gallery")


@dataclass(frozen=True, eq=False, slots=True)
class Sample:
    """One image. A loader sets what it knows; the harness's check fills in the last four fields.

    A loader gives `crop`, `landmarks` and `objects` in the pixels of the upright source. The check moves
    the last two into the pixels that are used, after cropping, trimming and mirroring.
    """

    name: str
    """Unique in its data set, and shown to users. Never an absolute path."""
    source: Path | Pixels
    label: str | None = None
    identity: str | None = None
    camera: str | None = None
    view: str | None = None
    group: str | None = None
    """Samples of one group never straddle a split."""
    split: str | None = None
    """``train``, ``test``, ``query`` or ``gallery``, where the data fixes it."""
    subset: str | None = None
    """A named part of the test samples that gets figures of its own, such as ``cross-camera``."""
    sequence: str | None = None
    """One video. It is the group of a sample that has neither a group nor an identity."""
    frame: int | None = None
    crop: Box | None = None
    landmarks: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """``(row, column)`` of each named part."""
    objects: tuple[Box, ...] | None = None
    """Where the objects are, if this image is a scene to search."""
    mirror: bool = False
    """Swap left and right, after cropping."""
    trim: bool = False
    """Cut off white or black padding. The check turns this into a `crop`."""
    distractor: bool = False
    """Only ever in a test gallery, where it matches no query."""
    origin: str = ""
    """Where the loader found it, for errors: ``cars.csv, row 7``."""
    digest: str = ""
    """Of the pixels that are used, whatever the file's format."""
    shape: tuple[int, int] = (0, 0)
    """``(height, width)`` of the pixels that are used."""
    checksum: str = ""
    """Of the source, when it was checked."""
    depth: int | None = None
    """For a source that is not 8-bit: the bits that its values fill, or 0 for values from 0 to 1."""

    @property
    def viewpoint(self) -> str | None:
        """The camera or, for data that has only views, the view."""
        return self.view if self.camera is None else self.camera


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    samples: tuple[Sample, ...]
    generated: bool = False
    credit: str = ""
    settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """For each task, the parameters that suit this data. The user's own take precedence."""
    notes: tuple[str, ...] = ()
    """What was understood about the data, printed before a run."""
    warnings: tuple[str, ...] = ()
    """Leaks and shortcuts that the check found, printed and shown in the report."""
    positive: tuple[str, ...] = ()
    """The labels to judge, if not all of them."""
    query_camera: str | None = None
    """The camera whose images are the queries, if the user named one."""
    calibrations: Mapping[str, Floats] = field(default_factory=dict)
    """For each camera, a 3 × 3 homography that undoes its perspective.

    It takes ``(column, row, 1)`` of a sample at its own size to a plane in which the side of a car is seen
    squarely. The rotation, scale and shift that remain are fixed by two points, the wheels (Fig. 2 of
    Ferencz et al.).
    """

    @cached_property
    def cameras(self) -> tuple[str, ...]:
        """Every sample's `viewpoint`, in order of name."""
        return tuple(sorted({each.viewpoint for each in self.samples if each.viewpoint is not None}))

    @cached_property
    def labels(self) -> tuple[tuple[str, ...], Ints]:
        """The distinct labels, and each sample's index among them: -1 for none, and for a scene."""
        labels = [each.label if each.objects is None else None for each in self.samples]
        return tuple(dict.fromkeys(label for label in labels if label is not None)), codes(labels)

    @cached_property
    def shapes(self) -> Ints:
        """``(samples, 2)``."""
        return np.array([each.shape for each in self.samples])

    @cached_property
    def scenes(self) -> Bools:
        """Which samples are scenes to search."""
        return np.array([each.objects is not None for each in self.samples])

    @cached_property
    def identities(self) -> Ints:
        """A number for each sample's identity: -1 for none, and for a distractor."""
        return codes(None if each.distractor else each.identity for each in self.samples)

    @cached_property
    def groups(self) -> Ints:
        """A number for each sample's group: -1 for none."""
        return codes(each.group for each in self.samples)

    @cached_property
    def given(self) -> Ints:
        """The side on which the data puts each sample: 0 to train, 1 to test, and -1 where it does not say."""
        return np.array([{None: -1, "train": 0}.get(each.split, 1) for each in self.samples], np.intp)

    @cached_property
    def _units(self) -> Ints:
        return components(len(self.samples), links(self.identities), links(self.groups))

    @cached_property
    def digest(self) -> str:
        """Of the pixels and of all that is said about them, but not of file names or formats."""
        said = [
            (
                (each.digest, each.label, each.identity, each.camera, each.view, each.split, each.subset),
                (each.sequence, each.frame, sorted(each.landmarks.items()), each.objects, each.distractor),
            )
            for each in self.samples
        ]
        warps = {name: np.asarray(self.calibrations[name]).tolist() for name in sorted(self.calibrations)}
        whole = (said, self.groups.tolist(), self.positive, self.query_camera, warps)
        return hashlib.sha256(repr(whole).encode()).hexdigest()[:32]

    @classmethod
    def from_arrays(
        cls,
        images: Iterable[Pixels],
        labels: Iterable[object] | None = None,
        identities: Iterable[object] | None = None,
        cameras: Iterable[object] | None = None,
        groups: Iterable[object] | None = None,
        name: str = "arrays",
    ) -> "Dataset":
        """A data set of grey, RGB or RGBA arrays, with one value for each in every other argument."""
        arrays = [np.asarray(image) for image in images]

        def texts(what: str, values: Iterable[object] | None) -> list[str | None]:
            given = [None] * len(arrays) if values is None else list(values)
            if len(given) != len(arrays):
                raise DataError(f"{name} has {len(arrays)} images but {len(given)} {what}.")
            return [None if value is None or value != value else str(value) for value in given]

        columns = texts("labels", labels), texts("identities", identities), texts("cameras", cameras)
        rows = enumerate(zip(arrays, *columns, texts("groups", groups), strict=True))
        samples = (
            Sample(f"image {index}", image, label, identity, camera, group=group)
            for index, (image, label, identity, camera, group) in rows
        )
        return cls(name, tuple(samples))


@dataclass(frozen=True, eq=False)
class Split:
    """Sorted indices into `Dataset.samples`."""

    train: Ints
    test: Ints


def units(dataset: Dataset) -> Ints:
    """The resampling unit of each sample, from 0: identities joined by groups, or else the sample alone."""
    return dataset._units.copy()
