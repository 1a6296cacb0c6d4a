"""A data set: its images, and what is known about each."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from patchbench.arrays import Ints, Pixels

Box = tuple[int, int, int, int]
"""``(top, left, height, width)``."""


@dataclass(frozen=True, eq=False)
class Sample:
    """One image. A loader sets what it knows; the harness's check fills in `digest` and `shape`."""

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
    frame: int | None = None
    crop: Box | None = None
    landmarks: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """``(row, column)`` of each named part."""
    objects: tuple[Box, ...] | None = None
    """Where the objects are, if this image is a scene to search."""
    digest: str = ""
    """Of the pixels that are used, whatever the file's format."""
    shape: tuple[int, int] = (0, 0)
    """``(height, width)`` of the pixels that are used."""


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


@dataclass(frozen=True, eq=False)
class Split:
    """Sorted indices into `Dataset.samples`."""

    train: Ints
    test: Ints
