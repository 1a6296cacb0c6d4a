"""Making a worker run exactly the code that the cache keys describe.

Local modules are imported from the text that was hashed, not from disk, so neither an edit during the run nor
stale bytecode can put one version's result under another's key. Files that those modules open for reading, such
as weights, and folders that they list cannot be known beforehand; they are noted here and stored with the result.
"""

import hashlib
import importlib.abc
import importlib.util
import os
import re
import site
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, TypeAlias

from patchbench.stages.seeds import global_generators_kept, seed_global_generators

_HARNESS = Path(__file__).parents[1]
_BYTECODE = re.compile(r"__pycache__[/\\]([^./\\]+)\.[^/\\]*pyc$")
_IMPORTERS = "importlib._bootstrap", "_frozen_importlib"
_HOUSEKEEPERS = "importlib.metadata", "numba.", "patchbench.matching.jit"
"""What they read decides where machine code is kept, or which packages exist, and no result."""
_files_read: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
"""For each module and top-level definition in it."""


@dataclass(frozen=True)
class Source:
    path: str
    text: bytes

    @property
    def is_package(self) -> bool:
        return os.path.basename(self.path) == "__init__.py"


@dataclass(frozen=True)
class Scope:
    """A local module that a stage may run, less the definitions that it cannot reach."""

    module: str
    digest: str
    path: str = ""
    """Part of a key, because a copy of the module would find other files beside it."""
    unused: frozenset[str] = field(default=frozenset(), compare=False)


Reach: TypeAlias = Mapping[str, frozenset[str]]
"""The local modules that a stage may run, each with the definitions in it that the stage cannot reach."""


def reach_of(scopes: Iterable[Scope]) -> Reach:
    reach: dict[str, frozenset[str]] = {}
    for scope in scopes:
        reach[scope.module] = reach.get(scope.module, scope.unused) & scope.unused
    return reach


class Snapshot(importlib.abc.MetaPathFinder, importlib.abc.SourceLoader):  # type: ignore[misc]
    def __init__(self, sources: Mapping[str, Source]) -> None:
        self._sources = sources
        self._texts = {source.path: source.text for source in sources.values()}

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        if name not in self._sources:
            return None
        return importlib.util.spec_from_file_location(name, self._sources[name].path, loader=self)

    def exec_module(self, module: ModuleType) -> None:
        # What it draws on import must be the same in every worker, and what it sets must not depend on the stage.
        with global_generators_kept(), warnings.catch_warnings():
            seed_global_generators(0)
            super().exec_module(module)

    def get_filename(self, name: str | None = None) -> str:
        return self._sources[name or ""].path

    def get_data(self, path: str) -> bytes:
        return self._texts[path] if path in self._texts else Path(path).read_bytes()


def note_files_read(sources: Mapping[str, Source], cache: Path) -> None:
    """From now on, note each file that is opened for reading on behalf of one of `sources`.

    A library's files are covered by its build. A package of plugins is keyed by its source alone, so its data counts.
    """
    libraries = _inside([os.path.dirname(os.__file__), *site.getsitepackages(), site.getusersitepackages()])
    packages = _inside(os.path.dirname(each.path) for each in sources.values() if each.is_package)
    ignored = _inside([cache, _HARNESS, "/proc", "/sys", "/dev", "/etc"])
    snapshot = {source.path for source in sources.values()}

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        listing = event in ("os.listdir", "os.scandir")
        if not listing and (event != "open" or arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            return
        if isinstance(arguments[0], int):
            return
        given = _BYTECODE.sub(r"\1.py", os.fsdecode(arguments[0] or ".")) + os.sep * listing
        plain = os.path.abspath(given) + os.sep * listing
        if plain.startswith(ignored) or plain in snapshot or "__pycache__" in plain:
            return
        if plain.startswith(libraries) and not plain.startswith(packages):
            return
        if reader := _reader(sys._getframe(1), sources, libraries, listing):
            # A relative name is kept too, for from another working folder it means another file.
            names = os.path.join(os.getcwd(), given), given
            if not _files_read[reader].keys() >= set(names):
                digest = file_digest(given)
                _files_read[reader] = dict.fromkeys(names, digest) | _files_read[reader]

    sys.addaudithook(audit)


def _reader(
    frame: FrameType, sources: Mapping[str, Source], libraries: tuple[str, ...], listing: bool
) -> tuple[str, str] | None:
    """The module and the definition in it that `frame` works for, unless it is housekeeping."""
    # The outermost frame is the worker's own program, which is called __main__ like the user's script.
    while frame.f_back and (code := frame.f_code) is not file_digest.__code__:
        module = frame.f_globals.get("__name__", "")
        if module in sources or module == "__main__":
            return module, code.co_qualname.partition(".")[0]
        if module.startswith(_HOUSEKEEPERS) or (listing and module.startswith(_IMPORTERS)):
            return None
        if code.co_name == "<module>" and code.co_filename.startswith(libraries):
            return None
        frame = frame.f_back
    return None


def _inside(folders: Iterable[str | Path]) -> tuple[str, ...]:
    return tuple(f"{os.path.abspath(folder)}{os.sep}" for folder in folders)


def files_read_by(reach: Reach) -> dict[str, str]:
    """All that this code has ever read in this process, for it may have kept what an earlier stage read."""
    return {
        path: digest
        for (module, definition), read in _files_read.items()
        if module in reach and definition not in reach[module]
        for path, digest in read.items()
    }


def harness_digest() -> str:
    """Of patchbench's own source, but for the command line, which computes nothing."""
    digest = hashlib.sha256()
    for folder, inner, names in os.walk(_HARNESS):
        inner[:] = sorted(set(inner) - {"cli", "__pycache__"})
        for name in sorted(name for name in names if name.endswith(".py") and not name.startswith(".")):
            with open(f"{folder}{os.sep}{name}", "rb", buffering=0) as file:
                digest.update(file.read())
    return digest.hexdigest()


def file_digest(path: str) -> str:
    """Empty for what is not a readable file. A path that ends in a separator stands for a folder's list of names."""
    try:
        if path.endswith(os.sep):
            names = sorted(set(os.listdir(path)) - {"__pycache__", ".DS_Store"})
            return hashlib.sha256(repr(names).encode()).hexdigest()
        if not Path(path).is_file():
            return ""
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""
