"""What the check learns from an image, and the cache that saves it from decoding the image again."""

import os
import sqlite3
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass

from patchbench.data.dataset import Box, Sample
from patchbench.folders import cache_folder

THUMBNAIL = 24
"""The side of `Facts.thumbnail`."""

VERSION = 2
"""Raise this when a change to decoding or inspection alters any fact or kept pixel."""

_RECORD = struct.Struct(f"<32s4I?b8s{THUMBNAIL**2}s")
_VARIABLES = 999
"""The most that every SQLite takes in one statement."""


@dataclass(frozen=True, slots=True)
class Facts:
    digest: str
    crop: Box
    """The part of the source that is used."""
    whole: bool
    """Whether that is all of it."""
    depth: int | None
    border: bytes
    """The mean and the spread of the grey values along each edge."""
    thumbnail: bytes
    """Grey, and stretched to the full range."""


def key_of(sample: Sample, checksum: str) -> str:
    """Everything that the used pixels depend on."""
    return f"{VERSION} {checksum} {sample.crop} {sample.trim:d} {sample.mirror:d} {sample.depth}"


def recall(keys: Sequence[str]) -> dict[str, Facts]:
    """The facts that are known and undamaged."""
    found = {}
    with suppress(sqlite3.Error, OSError), _database() as database:
        for start in range(0, len(keys), _VARIABLES):
            asked = keys[start : start + _VARIABLES]
            query = f"SELECT key, CAST(record AS BLOB) FROM facts WHERE key IN ({','.join('?' * len(asked))})"
            for key, record in database.execute(query, asked):
                if record and record[:4] == _seal(key, record[4:]):
                    digest, *crop, whole, depth, border, thumbnail = _RECORD.unpack(record[4:])
                    depth = None if depth < 0 else depth
                    found[key] = Facts(digest.decode(), tuple(crop), whole, depth, border, thumbnail)
    return found


def remember(learned: Mapping[str, Facts]) -> None:
    """Store facts if the cache can be written. A run needs nothing from it."""
    rows = []
    for key, facts in learned.items():
        depth = -1 if facts.depth is None else facts.depth
        record = _RECORD.pack(
            facts.digest.encode(), *facts.crop, facts.whole, depth, facts.border, facts.thumbnail
        )
        rows.append((key, _seal(key, record) + record))
    with suppress(sqlite3.Error, OSError), _database() as database:
        database.executemany("INSERT OR REPLACE INTO facts VALUES (?, ?)", rows)


def _seal(key: object, record: bytes) -> bytes:
    return zlib.crc32(record, zlib.crc32(str(key).encode())).to_bytes(4)


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    path = cache_folder() / "images" / f"facts-{VERSION}.sqlite"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=10)) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute("CREATE TABLE IF NOT EXISTS facts (key TEXT PRIMARY KEY, record BLOB)")
            yield database
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorname", "").startswith(
            ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")
        ):
            path.unlink(missing_ok=True)
        raise
    os.utime(path)
