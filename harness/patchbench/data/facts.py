"""What the check learns from an image, and the cache that saves it from decoding the image again."""

import json
import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass

from patchbench.data.dataset import Box, Sample
from patchbench.folders import cache_folder

THUMBNAIL = 24
"""The side of `Facts.thumbnail`."""

VERSION = 1
"""Raise this when a change to decoding or inspection alters any fact."""


@dataclass(frozen=True, slots=True)
class Facts:
    digest: str
    crop: Box
    """The part of the source that is used."""
    whole: bool
    """Whether that is all of it."""
    depth: int | None
    border: tuple[int, ...]
    """The mean and the spread of the grey values along each edge."""
    thumbnail: bytes
    """Grey, and stretched to the full range."""


def key_of(sample: Sample, checksum: str) -> str:
    """Everything that the facts depend on."""
    return f"{checksum} {sample.crop} {sample.trim:d} {sample.mirror:d} {sample.depth}"


def recall(keys: list[str]) -> dict[str, Facts]:
    """The facts that are known and undamaged."""
    found = {}
    with suppress(sqlite3.Error, OSError), _database() as database:
        query = f"SELECT key, CAST(record AS BLOB) FROM facts WHERE key IN ({','.join('?' * len(keys))})"
        for key, record in database.execute(query, keys):
            if record and record[:4] == _seal(key, record[4:]):
                text, _, thumbnail = record[4:].partition(b"\n")
                digest, crop, whole, depth, border = json.loads(text)
                found[key] = Facts(digest, tuple(crop), whole, depth, tuple(border), thumbnail)
    return found


def remember(learned: Mapping[str, Facts]) -> None:
    """Store facts if the cache can be written. A run needs nothing from it."""
    rows = []
    for key, facts in learned.items():
        text = json.dumps([facts.digest, facts.crop, facts.whole, facts.depth, facts.border])
        record = text.encode() + b"\n" + facts.thumbnail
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
