"""The results of stages on disk, one file to a key.

A file is written whole or not at all, and ends in a checksum. Arrays are read through a read-only memory map,
so workers share their pages and no plugin can alter what another cell reads.
"""

import mmap
import os
import pickle
import sys
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from patchbench.running.cache import CacheError, writing_to

_ALIGNMENT = 64
_START, _CHECKSUM = 8, 4  # The bytes that end a file: where its index starts, and a checksum of all before.
_SMALL = 1 << 16  # A map holds a file descriptor, which is too dear for a small entry.
_READING = os.O_RDONLY | getattr(os, "O_BINARY", 0)
_DESCRIPTORS = 10_240  # The most that every macOS grants.


class Provenance(NamedTuple):
    """What went into a result, through all the stages that it rests on."""

    seconds: Mapping[str, float] = {}
    """What each of those stages really took, by the `short` form of its key."""
    files: Mapping[str, str] = {}
    """A digest of each file that a plugin read."""
    machine: tuple[tuple[str, str | int | None], ...] = ()
    """The hardware that computed the last of them."""


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        """A plain array comes back through one call, where NumPy's own recipe makes three objects on the way."""
        if (
            type(value) is np.ndarray
            and value.dtype.kind in "biuf"
            and value.flags.c_contiguous
            and value.size
        ):
            return np.ndarray, (value.shape, value.dtype.str, pickle.PickleBuffer(value.data))
        return super().reducer_override(value)


@dataclass(frozen=True)
class Store:
    """It works on strings and descriptors, for paths and file objects take longer than a small entry does."""

    folder: Path

    def path(self, key: str) -> str:
        return f"{self.folder}{os.sep}{key[:2]}{os.sep}{key}"

    def write(self, key: str, value: Any, provenance: Provenance) -> None:
        buffers: list[pickle.PickleBuffer] = []
        _Pickler(pickled := BytesIO(), protocol=5, buffer_callback=buffers.append).dump(value)
        parts: list[bytes | memoryview] = [
            pickle.dumps(tuple(provenance)),
            pickled.getvalue(),
            *(buffer.raw() for buffer in buffers),
        ]
        path = self.path(key)
        partial = f"{path}.{os.urandom(8).hex()}"
        with writing_to(self.folder):
            try:
                _write_parts(partial, key, parts)
                os.replace(partial, path)
            except OSError as error:
                with suppress(OSError):
                    os.unlink(partial)
                # Windows replaces no file that is open, as when another run has stored this result and is using it.
                other = self.verified(key) if isinstance(error, PermissionError) else None
                if other is None or other.files != provenance.files:
                    raise

    def read(self, key: str) -> Any:
        try:
            _, pickled, *buffers = _parts(_content(self.path(key)))
        except OSError as error:
            raise CacheError(
                f"Cannot read {error.filename or self.path(key)} in the cache: {error.strerror}. "
                "The same command finishes what is missing."
            ) from error
        return pickle.loads(pickled, buffers=buffers)

    def verified(self, key: str) -> Provenance | None:
        """The provenance of an entry that is present and whole, which now counts as recently used."""
        try:
            os.utime(path := self.path(key))
            content = _content(path)
        except OSError:
            return None
        if zlib.crc32(content[:-_CHECKSUM], zlib.crc32(key.encode())) != int.from_bytes(content[-_CHECKSUM:]):
            return None
        start, end = _spans(content)[0]
        return Provenance(*pickle.loads(content[start:end]))


def short(key: str) -> str:
    """Enough to tell apart the stages that one result rests on."""
    return key[:16]


def allow_many_maps() -> None:
    """Raise this process's limit on open files, which on macOS starts at 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < _DESCRIPTORS:
            allowed = _DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, _DESCRIPTORS)
            resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))


def _write_parts(path: str, key: str, parts: list[bytes | memoryview]) -> None:
    if not os.path.isdir(folder := os.path.dirname(path)):
        os.makedirs(folder, exist_ok=True)
    with open(path, "wb", buffering=_SMALL) as file:
        checksum, spans, end = zlib.crc32(key.encode()), [], 0
        for part in parts:
            spans.append((end, end + len(part)))
            for piece in (part, bytes(-len(part) % _ALIGNMENT)):
                end += file.write(piece)
                checksum = zlib.crc32(piece, checksum)
        index = pickle.dumps(spans) + end.to_bytes(_START)
        file.write(index + zlib.crc32(index, checksum).to_bytes(_CHECKSUM))


def _content(path: str) -> memoryview:
    file = os.open(path, _READING)
    try:
        size = os.fstat(file).st_size
        return memoryview(
            os.read(file, size) if size < _SMALL else mmap.mmap(file, 0, access=mmap.ACCESS_READ)
        )
    finally:
        os.close(file)


def _spans(content: memoryview) -> list[tuple[int, int]]:
    start = int.from_bytes(content[-_START - _CHECKSUM : -_CHECKSUM])
    spans: list[tuple[int, int]] = pickle.loads(content[start:])
    return spans


def _parts(content: memoryview) -> list[memoryview]:
    return [content[start:end] for start, end in _spans(content)]
