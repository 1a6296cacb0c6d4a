"""A sample's source as bytes or an array, and the checksum by which it is recognised."""

import hashlib
import stat
from pathlib import Path

import numpy as np

from patchbench.arrays import Pixels
from patchbench.data.dataset import Sample
from patchbench.data.limits import MOST_FILE_BYTES
from patchbench.errors import DataError


def load(sample: Sample) -> tuple[bytes | Pixels, str]:
    """The content of the source, and its checksum."""
    if isinstance(sample.source, np.ndarray):
        return sample.source, array_digest(sample.source)
    data = read_file(Path(sample.source))
    return data, hashlib.sha256(data).hexdigest()[:32]


def read_file(path: Path) -> bytes:
    """The bytes of an ordinary file within the limit. The error gives the cause alone."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise DataError("it is not a file")
        if status.st_size > MOST_FILE_BYTES:
            raise DataError(f"its {status.st_size:,} bytes are past the limit of {MOST_FILE_BYTES:,}")
        return path.read_bytes()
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
