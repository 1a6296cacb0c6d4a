"""Where patchbench keeps data sets and cached work."""

import os
from pathlib import Path

import platformdirs


def data_folder() -> Path:
    """Where named data sets are looked for, then downloaded to."""
    return _folder("PATCHBENCH_DATA", platformdirs.user_data_path("patchbench"))


def cache_folder() -> Path:
    """Where everything that can be computed again is kept.

    It is a folder of our own inside the one named, so that pruning it can never touch a user's files.
    """
    return _folder("PATCHBENCH_CACHE", platformdirs.user_cache_path("patchbench")) / "patchbench-cache"


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()
