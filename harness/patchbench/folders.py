"""Where patchbench keeps data sets and cached work."""

import os
from collections.abc import Callable
from pathlib import Path

import platformdirs

from patchbench.errors import UsageError


def data_folder() -> Path:
    """Where named data sets are looked for, then downloaded to."""
    return _folder("PATCHBENCH_DATA", lambda: platformdirs.user_data_dir("patchbench"))


def cache_folder() -> Path:
    """Where everything that can be computed again is kept.

    It is a folder of our own inside the one named, so that pruning it can never touch a user's files.
    """
    # With an author, Windows would put it inside the data folder, where it would pass for a data set.
    named = _folder("PATCHBENCH_CACHE", lambda: platformdirs.user_cache_dir("patchbench", appauthor=False))
    return named / "patchbench-cache"


def _folder(variable: str, default: Callable[[], str]) -> Path:
    try:
        return Path(os.environ.get(variable) or default()).expanduser().absolute()
    except RuntimeError:
        raise UsageError(f"The home folder cannot be found. Set {variable} to a full path.") from None
