"""Importing a ``--plugin`` file so that it can import its neighbours, and workers can import it."""

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType

from patchbench.errors import UsageError


def import_file(file: Path) -> ModuleType:
    path = file.expanduser().resolve()
    if not path.is_file() or path.suffix != ".py":
        raise UsageError(
            f"The plugin file {file} {'is not a .py file' if path.exists() else 'does not exist'}."
        )
    if "." in path.stem:
        raise UsageError(f"Python cannot import {file}. Rename it without the extra dot.")
    if str(path.parent) not in sys.path:
        # Last, so that a neighbour called random.py cannot replace the standard library's.
        sys.path.append(str(path.parent))
    importlib.invalidate_caches()
    spec = importlib.util.find_spec(path.stem)
    if spec is None or Path(spec.origin or "").resolve() != path:
        other = spec.origin if spec and spec.origin else "another module"
        raise UsageError(f"The plugin file {file} has the module name of {other}. Rename the file.")
    # Python trusts bytecode whose source has the same size and second, so a quick edit would be missed.
    sys.dont_write_bytecode = True
    return importlib.import_module(path.stem)
