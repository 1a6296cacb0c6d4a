"""The hook through which the harness opens a user's folder or manifest."""

from pathlib import Path
from typing import TYPE_CHECKING

import patchbench
from patchbench.errors import DataError, UsageError, unknown_name

if TYPE_CHECKING:
    from patchbench.data import Dataset


@patchbench.hookimpl(trylast=True)
def patchbench_open_dataset(path: Path, options: dict[str, object]) -> "Dataset | None":
    """Folders and manifests. Last, so that a plugin for a particular layout is asked first."""
    from patchbench.data import OPTIONS
    from patchbench_datasets._folders import read_folder
    from patchbench_datasets._manifest import read_manifest

    own = ("layout", "pattern") if path.is_dir() else ()
    for name in options.keys() - set(own):
        raise unknown_name(f"option of {path}", name, [*own, *OPTIONS])
    if len(options) > 1:
        raise UsageError(f"Give {path} a layout or a pattern, not both.")
    if path.is_dir():
        return read_folder(path, **options)
    if path.suffix.casefold() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise DataError(f"{path} is a workbook. Save its sheet as 'CSV UTF-8', and name that file.")
    return read_manifest(path) if path.suffix.casefold() in (".csv", ".tsv", ".txt", ".tab") else None
