"""Importing a ``--plugin`` file so that it can import its neighbours, and workers can import it."""

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType

from patchbench.errors import UsageError

_TEXT = "__patchbench_text__"


def module_name(file: Path) -> str:
    """The name under which `file` can be imported from now on."""
    path = file.expanduser().resolve()
    if not path.is_file() or path.suffix != ".py":
        raise UsageError(
            f"The plugin file {file} {'is not a .py file' if path.exists() else 'does not exist'}."
        )
    top = path.parent if path.stem == "__init__" else path.with_suffix("")
    if "." in top.name or top.name == "__main__":
        raise UsageError(f"Python cannot import {file} as {top.name!r}. Rename it, without any extra dot.")
    if str(top.parent) not in sys.path:
        # Last, so that a neighbour called random.py cannot replace the standard library's.
        sys.path.append(str(top.parent))
    importlib.invalidate_caches()
    spec = importlib.util.find_spec(top.name)
    if spec is None or Path(spec.origin or "").resolve() != path:
        other = spec.origin if spec and spec.has_location else "a module of Python's own"
        raise UsageError(f"The plugin file {file} has the module name of {other}. Rename the file.")
    return top.name


def import_afresh(name: str, file: Path) -> ModuleType:
    """Import `name`, again if `file` has changed since: a notebook outlives many edits."""
    text = file.expanduser().read_bytes()
    if getattr(sys.modules.get(name), _TEXT, text) != text:
        del sys.modules[name]
    # Python trusts bytecode whose source has the same size and second, so a quick edit would be missed.
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        module = importlib.import_module(name)
    finally:
        sys.dont_write_bytecode = before
    setattr(module, _TEXT, text)
    return module
