"""The ways to read a folder of images, and the signs by which each is recognised.

A folder is read without being asked about only when its signs point to exactly one layout.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from patchbench.data import BACKGROUND, Sample

CAMERA = re.compile(r"(cam(era)?|view)([\W_]+\w+|\d+|[a-d])", re.IGNORECASE)
IDENTITY = re.compile(r"(id|identity|person|subject|vehicle|car|obj|object|[ps])?[\W_]?\d+", re.IGNORECASE)
CLASS_WORDS = {BACKGROUND, "negative", "negatives", "neg", "other", "ok", "good", "normal", "defect"}
MARKET = re.compile(r"(-1|\d+)_c(\d+)(s\d+)?_.+")
"""Market-1501's ``0002_c1s1_000451_03.jpg``, and VeRi-776's ``0002_c002_00030600_0.jpg``."""


@dataclass(frozen=True, slots=True)
class Entry:
    """An image below the folder. `folders` leaves out the one that gives its `split`."""

    name: str
    path: Path
    folders: tuple[str, ...]
    file: str
    split: str | None

    @property
    def prefix(self) -> str:
        """The file's name up to the first ``_`` or ``.``."""
        return self.file.partition("_")[0].partition(".")[0]

    @property
    def identity(self) -> str:
        """Where each folder is a camera."""
        return self.folders[1] if len(self.folders) > 1 else self.prefix


def _as_class(entry: Entry) -> Sample:
    return Sample(entry.name, entry.path, label=entry.folders[0], split=entry.split)


def _as_camera(entry: Entry) -> Sample:
    return Sample(entry.name, entry.path, identity=entry.identity, camera=entry.folders[0], split=entry.split)


def _as_identity(entry: Entry) -> Sample:
    camera = entry.folders[1] if len(entry.folders) > 1 else None
    return Sample(entry.name, entry.path, identity=entry.folders[0], camera=camera, split=entry.split)


def _as_market(entry: Entry) -> Sample | None:
    """Identity -1 is junk and is dropped. Market-1501's identity 0000 is a distractor."""
    match = MARKET.fullmatch(entry.file)
    if match is None or match[1] == "-1":
        return None
    distractor = int(match[1]) == 0 and match[3] is not None
    return Sample(
        entry.name,
        entry.path,
        identity=match[1],
        camera=f"c{match[2]}",
        split=entry.split,
        distractor=distractor,
    )


@dataclass(frozen=True)
class Layout:
    meaning: str
    read: Callable[[Entry], Sample | None]


LAYOUTS = {
    "classes": Layout("each folder is a class", _as_class),
    "cameras": Layout(
        "each folder is a camera; the identity is a subfolder, or a file's name up to the first _ or dot",
        _as_camera,
    ),
    "identities": Layout("each folder is an identity (and any subfolder a camera)", _as_identity),
    "market": Layout("names give the identity and the camera, as in Market-1501 and VeRi-776", _as_market),
}


def fitting(entries: list[Entry]) -> list[str]:
    """The layouts that could be meant. Empty where there are no folders to go by."""
    inside = [each for each in entries if each.folders]
    sizes = Counter(each.folders[0] for each in inside)
    if sum(bool(MARKET.fullmatch(each.file)) for each in entries) > 0.9 * len(entries):
        # Folders that only repeat the identity or the camera add no other reading.
        others = {each.folders[0] for each in inside if each.folders[0] != each.prefix}
        return ["market", *["classes"] * (sum(not CAMERA.fullmatch(name) for name in others) > 1)]
    if not sizes:
        return []
    if any(name.casefold() in CLASS_WORDS for name in sizes):
        return ["classes"]
    if all(CAMERA.fullmatch(name) for name in sizes):
        return ["cameras"]
    if all(len(each.folders) > 1 and CAMERA.fullmatch(each.folders[1]) for each in inside):
        return ["identities"]
    parts = [
        {each.folders[0].casefold() for each in inside if (each.split == "train") == side}
        for side in (True, False)
    ]
    if any(each.split == "query" for each in inside) or (all(parts) and not parts[0] & parts[1]):
        return ["identities"]  # No class is tested without being trained.
    typical = sorted(sizes.values())[len(sizes) // 2]
    numbered = all(IDENTITY.fullmatch(name) for name in sizes)
    many = len(sizes) >= 4 and (numbered or typical < 10 or len(sizes) > typical)
    recur = _names_recur(inside)
    if many and typical < 4 and not recur:
        return ["identities"]  # Too few images to train and test a class.
    return ["classes", *["cameras"] * recur, *["identities"] * many]


def _names_recur(entries: list[Entry]) -> bool:
    """Whether the folders share several names, as cameras share identities and numbered files do too."""
    folders, parts = defaultdict(set), defaultdict(set)
    for each in entries:
        folders[each.identity].add(each.folders[0])
        parts[each.identity].add(each.split)
    # Numbering starts again in train and in test, and identities do not.
    shared = sum(len(folders[name]) > 1 for name in folders)
    restarted = sum(len(each) > 1 for each in parts.values())
    return shared >= max(4, len(folders) / 4) and restarted <= len(folders) / 10
