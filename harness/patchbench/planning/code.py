"""The code that a function or class relies on: local modules by their content, installed ones by their build."""

import hashlib
import importlib.util
import inspect
import marshal
import sys
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

from patchbench.planning.packages import Installed, Package
from patchbench.planning.syntax import Statement, statements, used_by
from patchbench.registry.scanning import declared
from patchbench.running.cache import CacheError
from patchbench.running.sources import Scope, Source, harness_digest
from patchbench.running.store import Provenance, Store

HARNESS = "patchbench"
_STANDARD_LIBRARY = Path(inspect.__file__).parent


def digest_of(*parts: str | bytes) -> str:
    """Version 2 of marshal's format writes equal values alike, whether or not they are one object."""
    return hashlib.sha256(marshal.dumps(parts, 2)).hexdigest()


@dataclass(frozen=True)
class Code:
    modules: frozenset[Scope] = frozenset()
    packages: frozenset[Package] = frozenset()

    @cached_property
    def digest(self) -> str:
        own = sorted(scope.module + scope.digest + scope.path for scope in self.modules)
        return digest_of(*own, *sorted(package.digest for package in self.packages))

    def __or__(self, other: "Code") -> "Code":
        return Code(self.modules | other.modules, self.packages | other.packages)


class CodeReader:
    """Reads each file once, so a run sees one version of it. `sources` is that version, for the workers.

    The top-level packages in `own` hold plugins, and are read by content even where they are installed.
    `notes` keeps each text's statements and each package's modules, which take longer to find than to read back.
    """

    def __init__(self, own: Collection[str], notes: Store | None = None) -> None:
        self.sources: dict[str, Source] = {}
        self.harness_digest = harness_digest()
        self._own, self._notes = own, notes
        self._installed = Installed(self._remembered)
        self.of_module = cache(self._of_module)
        self.of_definition = cache(self._of_definition)
        self.is_local = cache(self._is_local)
        self._statements = cache(self._read_statements)
        self._spec = cache(self._find_spec)
        self._providers = cache(self._find_providers)

    @cached_property
    def harness(self) -> Code:
        """The harness counts as one module, and every stage relies on it."""
        libraries = self._installed.with_requirements(["numpy", "numba", "opencv-python-headless", "scipy"])
        return Code(frozenset([Scope(HARNESS, digest_of(sys.version, self.harness_digest))]), libraries)

    def _of_module(self, name: str) -> Code:
        return self._closure([name])

    def of_imported(self, name: str) -> Code:
        """Of a module object, through which ``import name.inner`` has made `inner` reachable too."""
        inner = [each for each in list(sys.modules) if each.startswith(f"{name}.")]
        return self._closure([name, *inner]) if self.is_local(name) else self.of_module(name)

    def _of_definition(self, module: str, name: str) -> Code:
        whole = self._statements(module) if self.is_local(module) else None
        if whole is None:
            return self.of_module(module)
        plugins = [key for key, value in vars(sys.modules[module]).items() if declared(value)]
        kept = used_by(name, whole, plugins)
        imports = [module.rpartition(".")[0], *(imported for each in kept for imported in each.imports)]
        unused = frozenset(each.defines for each in whole if each.defines and each not in kept)
        scope = Scope(module, digest_of(*(each.digest for each in kept)), self.sources[module].path, unused)
        return Code(frozenset([scope])) | self._closure(imports)

    def _closure(self, names: Iterable[str]) -> Code:
        modules: set[Scope] = set()
        packages: set[str] = set()
        pending, seen = list(names), {""}
        while pending:
            name = pending.pop()
            top = name.partition(".")[0]
            if name in seen or top == HARNESS or self._is_standard(top):
                continue
            seen.add(name)
            if not self.is_local(name):
                packages.update(self._providers(top))
                continue
            pending.append(name.rpartition(".")[0])
            if (found := self._statements(name)) is not None:
                modules.add(Scope(name, digest_of(*(each.digest for each in found)), self.sources[name].path))
                pending.extend(imported for each in found for imported in each.imports)
            elif (spec := self._spec(name)) and spec.origin and spec.has_location:
                modules.add(Scope(name, digest_of(Path(spec.origin).read_bytes()), spec.origin))
        return Code(frozenset(modules), self._installed.with_requirements(packages))

    def _is_local(self, name: str) -> bool:
        top = name.partition(".")[0]
        return (
            top != HARNESS and not self._is_standard(top) and (top in self._own or not self._providers(top))
        )

    def _is_standard(self, top: str) -> bool:
        """Not by name alone: a ``statistics.py`` beside a script takes the place of Python's."""
        if top not in sys.stdlib_module_names:
            return False
        origin = Path(getattr(self._spec(top), "origin", None) or "")
        return origin.suffix != ".py" or origin.is_relative_to(_STANDARD_LIBRARY)

    def _find_providers(self, top: str) -> list[str]:
        spec = self._spec(top)
        places = [] if spec is None else spec.submodule_search_locations or [spec.origin or ""]
        return [name for place in places for name in self._installed.providers(Path(place))]

    def _find_spec(self, name: str) -> ModuleSpec | None:
        """Find a module without importing it or its parents."""
        if name in sys.modules:
            return getattr(sys.modules[name], "__spec__", None)
        parent = name.rpartition(".")[0]
        if not parent:
            return importlib.util.find_spec(name)
        spec = self._spec(parent)
        if spec is None or not spec.submodule_search_locations:
            return None
        # The last part alone, because a nested namespace package would look its parent up in sys.modules.
        return PathFinder.find_spec(name.rpartition(".")[2], list(spec.submodule_search_locations))

    def _read_statements(self, name: str) -> list[Statement] | None:
        """None for what is not Python source, or does not parse."""
        spec = self._spec(name)
        if spec is None or not (spec.origin or "").endswith(".py"):
            return None
        source = self.sources[name] = Source(str(spec.origin), Path(str(spec.origin)).read_bytes())
        package = name if spec.submodule_search_locations else name.rpartition(".")[0]
        try:
            found: list[Statement] = self._remembered(
                partial(statements, source.text, package), package, source.text
            )
        except (SyntaxError, ValueError):
            return None
        return found

    def _remembered(self, compute: Callable[[], Any], *parts: str | bytes) -> Any:
        if self._notes is None:
            return compute()
        key = digest_of(sys.version, self.harness_digest, *parts)
        with suppress(CacheError):
            if self._notes.verified(key):
                return self._notes.read(key)
        found = compute()
        with suppress(CacheError):
            self._notes.write(key, found, Provenance())
        return found
