"""The results of stages on disk, one file to a key.

A file is written whole or not at all, and ends in a checksum. Arrays are read through a read-only memory map,
so workers share their pages and no plugin can alter what another cell reads.
"""

import mmap
import os
import pickle
import sys
import uuid
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle

_ALIGNMENT = 64
_START, _CHECKSUM = 8, 4  # The bytes that end a file: where its index starts, and a checksum of all before.
_SMALL = 1 << 16  # A map holds a file descriptor, which is too dear for a small entry.
_DESCRIPTORS = 10_240  # The most that every macOS grants.


@dataclass(frozen=True)
class Provenance:
    """What went into a result, through all the stages that it rests on."""

    seconds: Mapping[str, float]
    """What each of those stages really took, by key."""
    files: Mapping[str, str]
    """A digest of each file that a plugin read."""


@dataclass(frozen=True)
class Store:
    folder: Path

    def path(self, key: str) -> Path:
        return self.folder.joinpath(key[:2], key)

    def write(self, key: str, value: Any, provenance: Provenance) -> None:
        buffers: list[pickle.PickleBuffer] = []
        pickled = cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        path = self.path(key)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{uuid.uuid4().hex}")
        try:
            with partial.open("wb", buffering=1 << 20) as file:
                checksum, spans, end = zlib.crc32(key.encode()), [], 0
                for part in [memoryview(pickled), *(buffer.raw() for buffer in buffers)]:
                    spans.append((end, end + len(part)))
                    for piece in (part, bytes(-len(part) % _ALIGNMENT)):
                        end += file.write(piece)
                        checksum = zlib.crc32(piece, checksum)
                index = pickle.dumps((spans, provenance)) + end.to_bytes(_START)
                file.write(index + zlib.crc32(index, checksum).to_bytes(_CHECKSUM))
            try:
                partial.replace(path)
            except PermissionError:
                # Windows replaces no file that is open, as when another run has stored this result and is using it.
                if (other := self.verified(key)) is None or other.files != provenance.files:
                    raise
        finally:
            partial.unlink(missing_ok=True)

    def read(self, key: str) -> Any:
        content = _content(self.path(key))
        pickled, *buffers = (content[start:end] for start, end in _index(content)[0])
        return pickle.loads(pickled, buffers=buffers)

    def verified(self, key: str) -> Provenance | None:
        """The provenance of an entry that is present and whole, which now counts as recently used."""
        try:
            os.utime(path := self.path(key))
            content = _content(path)
        except OSError:
            return None
        whole = zlib.crc32(content[:-_CHECKSUM], zlib.crc32(key.encode())) == int.from_bytes(
            content[-_CHECKSUM:]
        )
        return _index(content)[1] if whole else None


def allow_many_maps() -> None:
    """Raise this process's limit on open files, which on macOS starts at 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < _DESCRIPTORS:
            allowed = _DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, _DESCRIPTORS)
            resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))


def _content(path: Path) -> memoryview:
    with path.open("rb", buffering=0) as file:
        if os.fstat(file.fileno()).st_size < _SMALL:
            return memoryview(file.read())
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _index(content: memoryview) -> tuple[list[tuple[int, int]], Provenance]:
    start = int.from_bytes(content[-_START - _CHECKSUM : -_CHECKSUM])
    spans, provenance = pickle.loads(content[start:])
    return spans, provenance
