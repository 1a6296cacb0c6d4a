"""Finding users' image files, among the clutter and spellings of macOS and Windows."""

import os
import posixpath
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from patchbench.data import MOST_SAMPLES
from patchbench.errors import DataError

IMAGES = {
    "avif", "bmp", "gif", "jfif", "jp2", "jpe", "jpeg", "jpg", "pbm", "pgm", "png", "pnm", "ppm", "tif", "tiff", "webp",
}  # fmt: skip
UNREADABLE = {"dcm", "heic", "heif", "jxl"}
"""Images all the same. The check reports them, since leaving them out would quietly change the data."""
CLUTTER = {
    "__macosx", "thumbs.db", "desktop.ini", "$recycle.bin", "system volume information", "@eadir", "icon\r",
    "__pycache__",
}  # fmt: skip


@dataclass
class Listing:
    images: dict[tuple[str, ...], Path] = field(default_factory=dict)
    """By the parts of their paths below the folder."""
    others: Counter[str] = field(default_factory=Counter)
    """How many other files there are of each suffix."""


def list_images(folder: Path) -> Listing:
    listing = Listing()
    for count, (parts, path) in enumerate(_walk(folder.absolute(), (), frozenset())):
        if count == MOST_SAMPLES:
            raise DataError(f"{folder} is past the limit of {MOST_SAMPLES:,} files.")
        suffix = parts[-1].rpartition(".")[2].casefold() if "." in parts[-1] else ""
        if suffix not in IMAGES and suffix not in UNREADABLE:
            listing.others[f".{suffix}" if suffix else "no suffix"] += 1
        elif listing.images.setdefault(parts, path) is not path:
            raise DataError(f"Two files in {folder} are both called {'/'.join(parts)}. Rename one.")
    return listing


def is_clutter(name: str) -> bool:
    return name.startswith((".", "~$")) or name.casefold() in CLUTTER


def shown(name: str) -> str:
    """A file name as printable text, composed as keyboards type it and not as macOS stores it."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))


def name_of(folder: Path) -> str:
    """Also of ``.`` and ``..``. A link keeps its own."""
    return shown(Path(os.path.abspath(folder)).name)  # noqa: PTH100


def _walk(
    folder: Path, parts: tuple[str, ...], above: frozenset[Path]
) -> Iterator[tuple[tuple[str, ...], Path]]:
    """Follows links, except back into a folder that is being walked or holds one that is."""
    real = folder.resolve()
    if any(each.is_relative_to(real) for each in above):
        return
    try:
        with os.scandir(folder) as scan:
            entries = sorted((entry.name, entry.is_dir()) for entry in scan if not is_clutter(entry.name))
    except OSError as error:
        raise DataError(f"Cannot read {error.filename or folder}: {error.strerror}.") from None
    names = {name for name, _ in entries}
    if parts and {"report.html", "results.csv"} <= names:  # A run that was written beside the data.
        return
    for name, is_folder in entries:
        if is_folder:
            yield from _walk(folder / name, (*parts, shown(name)), above | {real})
        else:
            yield (*parts, shown(name)), folder / name


class Finder:
    """Resolves the paths in a manifest as the system that wrote it would: blind to case and composition."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.find, self._folders, self._entries = cache(self._find), cache(self._loosely), cache(_entries)

    def _find(self, text: str) -> tuple[str, Path]:
        """A name that is never absolute, and the file. A missing file is left for the check to report."""
        spelt = text.replace("\\", "/")
        path = self._loosely(self.folder / spelt)
        if os.path.isabs(spelt):  # noqa: PTH117 (quicker)
            # No relative path leads to another of Windows' drives.
            start = self.folder if path.drive.casefold() == self.folder.drive.casefold() else path.anchor
            spelt = os.path.relpath(path, start).replace(os.sep, "/")
        return posixpath.normpath(spelt), path

    def _loosely(self, path: Path) -> Path:
        """`path`, or else the one that differs from it only in spelling."""
        if os.path.lexists(path) or not 1 < len(path.parts) < 100:
            return path
        folder = self._folders(path.parent)
        matches = self._entries(folder).get(shown(path.name).casefold(), [])
        return folder / (matches[0] if len(matches) == 1 else path.name)


def _entries(folder: Path) -> dict[str, list[str]]:
    """The names in a folder, by their spelling without case."""
    entries: dict[str, list[str]] = {}
    with suppress(OSError, ValueError):
        for entry in folder.iterdir():
            entries.setdefault(shown(entry.name).casefold(), []).append(entry.name)
    return entries
