"""A sample's source as bytes or an array, and the checksum by which it is recognised."""

import hashlib
import os
import stat
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from patchbench.arrays import Pixels
from patchbench.data.dataset import Sample
from patchbench.data.limits import MOST_FILE_BYTES
from patchbench.errors import DataError


def by_source(numbered: Iterable[tuple[int, Sample]]) -> list[list[int]]:
    """The numbers of the samples of each file or array, so that it is decoded once for all its crops."""
    found = defaultdict(list)
    for number, each in numbered:
        found[id(each.source) if isinstance(each.source, np.ndarray) else str(each.source)].append(number)
    return list(found.values())


def load(source: Path | Pixels) -> tuple[bytes | Pixels, str]:
    """The content of a source, and its checksum."""
    if isinstance(source, np.ndarray):
        return source, array_digest(source)
    data = read_file(source)
    return data, hashlib.sha256(data).hexdigest()[:32]


def read_file(path: Path) -> bytes:
    """The bytes of an ordinary file within the limit. The error gives the cause alone."""
    try:
        status = os.stat(path)  # noqa: PTH116 (a loader may give its paths as text)
        if not stat.S_ISREG(status.st_mode):  # A pipe, or Windows' CON, would wait for ever.
            raise DataError("it is not a file")
        if status.st_size > MOST_FILE_BYTES:
            raise DataError(f"its {status.st_size:,} bytes are past the limit of {MOST_FILE_BYTES:,}")
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return file.readall()
    except OSError as error:
        raise DataError((error.strerror or str(error)).lower()) from None
    except ValueError as error:  # Also a name that no file can have.
        raise DataError(str(error)) from None


def array_digest(array: Pixels) -> str:
    digest = hashlib.sha256(repr((array.shape, array.dtype.str)).encode())
    digest.update(np.ascontiguousarray(array).data if array.size else b"")
    return digest.hexdigest()[:32]


def describe(sample: Sample) -> str:
    """The sample as an error names it."""
    return f"{sample.name} ({sample.origin})" if sample.origin else sample.name
