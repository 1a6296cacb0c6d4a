"""Keeping the cache folder under its size cap without taking anything from a run in progress."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from patchbench.errors import PatchbenchError, UsageError

GIB = 1 << 30
DEFAULT_LIMIT = 20 * GIB
_LIVE = "live"


class CacheError(PatchbenchError):
    """The cache cannot be written or read, which is no plugin's fault."""


class Entry(NamedTuple):
    used: float
    size: int
    path: str


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        advice = "Free some space" if full else "Set PATCHBENCH_CACHE to a folder that you can write to"
        raise CacheError(
            f"Cannot write to the cache {folder}: {error.strerror}. "
            f"{advice}; the same command then finishes what is missing."
        ) from error


def size_limit() -> int:
    """The cap in bytes. ``PATCHBENCH_CACHE_LIMIT`` gives it in GiB."""
    text = os.environ.get("PATCHBENCH_CACHE_LIMIT")
    try:
        return max(int(float(text) * GIB), 0) if text else DEFAULT_LIMIT
    except (ValueError, OverflowError):
        raise UsageError(f"PATCHBENCH_CACHE_LIMIT must be a number of GiB, not {text!r}.") from None


@contextmanager
def lease(cache: Path) -> Iterator[Path]:
    """A scratch folder. While it is held, no entry that was written or used since it began is pruned.

    It is held by a file lock, which the system releases however the process ends.
    """
    folder = cache / _LIVE / os.urandom(16).hex()
    lock = FileLock(folder / "lock")
    with writing_to(cache), FileLock(cache / _LIVE / "lock"):
        lock.acquire()
        (folder / "began").touch()
    try:
        yield folder
    finally:
        lock.release()
        shutil.rmtree(folder, ignore_errors=True)


def is_held(folder: Path) -> bool:
    """Whether the run that took the lease `folder` is still in progress."""
    if not folder.exists():
        return False
    try:
        with FileLock(folder / "lock", timeout=0):
            return False
    except Timeout:
        return True


def entries(cache: Path) -> list[Entry]:
    found = []
    for parent, folders, names in os.walk(cache):
        folders[:] = [name for name in folders if name != _LIVE]
        for name in names:
            with suppress(FileNotFoundError):
                status = os.lstat(path := f"{parent}{os.sep}{name}")
                found.append(Entry(status.st_mtime, status.st_size, path))
    return found


def prune(cache: Path, limit: int) -> list[Entry]:
    """Remove the least recently used entries until `limit` bytes are left, and return them."""
    present = entries(cache)
    excess = sum(entry.size for entry in present) - limit
    protected_from = _oldest_lease(cache)
    removed = []
    for entry in sorted(present) if excess > 0 else ():
        if excess <= 0 or entry.used >= protected_from:
            break
        with suppress(OSError):  # Windows deletes no file that is mapped.
            if os.lstat(entry.path).st_mtime == entry.used:  # A run may have begun since the listing.
                os.unlink(entry.path)
                excess -= entry.size
                removed.append(entry)
    return removed


def _oldest_lease(cache: Path) -> float:
    """When the oldest run still in progress began. The leases of dead runs are cleared."""
    oldest = float("inf")
    with writing_to(cache), FileLock(cache / _LIVE / "lock"):
        for began in (cache / _LIVE).glob("*/began"):
            if is_held(began.parent):
                with suppress(FileNotFoundError):
                    oldest = min(oldest, began.stat().st_mtime)
            else:
                shutil.rmtree(began.parent, ignore_errors=True)
    return oldest
