"""Arrays that are dear to make, kept in the cache. One that is absent or damaged costs only time."""

import hashlib
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from patchbench.arrays import Floats
from patchbench.folders import cache_folder


def kept_arrays(key: str) -> Sequence[Floats] | None:
    """What was kept under `key`, which now counts as recently used."""
    path = _path(key)
    # The archive's checksums find damage, which zipfile and NumPy then report in a dozen ways.
    with suppress(Exception), path.open("rb") as file, np.load(file) as stored:
        with suppress(OSError):
            path.touch()
        return list(stored.values())
    return None


def keep_arrays(key: str, arrays: Sequence[Floats]) -> Sequence[Floats]:
    """Keep `arrays` if the cache can be written, and return them. `key` holds all that they depend on."""
    path = _path(key)
    partial = path.with_name(f"{uuid.uuid4().hex}.npz")
    with suppress(OSError):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            np.savez(partial, *arrays)
            partial.replace(path)  # Windows refuses while another run reads it, and then it is there already.
        finally:
            partial.unlink(missing_ok=True)
    return arrays


def _path(key: str) -> Path:
    name = hashlib.sha256(key.encode()).hexdigest()
    return cache_folder().joinpath("images", name[:2], f"{name[:32]}.npz")
