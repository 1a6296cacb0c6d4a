"""Cache keys. A stage's key is a digest of its code and of every argument, other stages standing as their keys."""

import copyreg
import dis
import sys
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from patchbench.planning.code import Code, CodeReader, digest_of
from patchbench.registry.plugin import Choice
from patchbench.running.sources import Scope, file_digest
from patchbench.stages.graph import Inline, Keyed, Later, Stage

_PLAIN = frozenset({type(None), bool, int, float, complex, str, bytes, range, slice})
_BOOKKEEPING = {"__dict__", "__weakref__", "__doc__", "_abc_impl", "__firstlineno__", "__slotnames__"}
_ITSELF = "itself"


class Keys:
    def __init__(self, reader: CodeReader) -> None:
        self.reader = reader
        # Each value is kept with its digest, so that its id is not reused.
        self._known: dict[int, tuple[Any, str, frozenset[Code]]] = {}
        self._gathering: list[set[Code]] = [set()]
        self._modules: dict[frozenset[Code], frozenset[Scope]] = {}
        # A digest that was made inside a circle of references lacks the rest of it, so it is kept no longer.
        self._circles: set[int] = set()
        self._in_circles: list[int] = []

    def of(self, value: Any) -> str:
        if type(value) in _PLAIN:
            return repr(value)
        known = self._known.get(id(value))
        if known is None:
            if type(value) in (list, tuple) and _PLAIN.issuperset(map(type, value)):
                return repr(value)
            self._known[id(value)] = value, _ITSELF, frozenset()
            self._gathering.append(set())
            digest = digest_of(type(value).__qualname__, *self._parts(value))
            known = self._known[id(value)] = value, digest, frozenset(self._gathering.pop())
            self._circles.discard(id(value))
            if self._circles:
                self._in_circles.append(id(value))
            while self._in_circles and not self._circles:
                del self._known[self._in_circles.pop()]
        elif known[1] == _ITSELF:
            self._circles.add(id(value))
        if len(self._gathering) > 1:
            self._gathering[-1] |= known[2]
        return known[1]

    def code(self, value: Any) -> Code:
        """All the code that went into the key of `value`."""
        total = Code()
        for code in self._codes(value):
            total |= code
        return total

    def modules(self, stage: Stage) -> frozenset[Scope]:
        codes = self._codes(stage)
        if codes not in self._modules:
            self._modules[codes] = frozenset(scope for code in codes for scope in code.modules)
        return self._modules[codes]

    def _codes(self, value: Any) -> frozenset[Code]:
        self.of(value)
        return self._known[id(value)][2]

    def _use(self, code: Code) -> str:
        self._gathering[-1].add(code)
        return code.digest

    def _parts(self, value: Any) -> Iterator[str | bytes]:
        if isinstance(value, list | tuple | set | Mapping) and type(value).__module__ != "builtins":
            yield from map(self.of, (type(value), getattr(value, "default_factory", None)))
        match value:
            case Stage() | Inline():
                yield from (self._use(self.reader.harness), self.of(value.function), *value.arguments)
                yield from map(self.of, value.arguments.values())
            case Later():
                yield self.of(value.value)
            case Keyed():
                yield self.of(value.key)
            case Choice():
                yield from map(self.of, (value.plugin.target, value.plugin.traits, value.parameters))
            case np.ndarray() | np.generic() if not value.dtype.hasobject:
                yield from (repr((value.dtype.str, value.shape)), value.tobytes())
            case list() | tuple():
                yield from map(self.of, value)
            case set() | frozenset():
                yield from sorted(map(self.of, value))
            case Mapping():
                yield from (self.of(part) for item in value.items() for part in item)
            case Path():
                yield from (str(value), file_digest(str(value)))
            case ModuleType():
                yield from (value.__name__, self._use(self.reader.of_imported(value.__name__)))
            case MethodType():
                yield from map(self.of, (value.__func__, value.__self__))
            case CodeType():
                yield from self._code_parts(value)
            case _ if name := _importable_name(value):
                yield from (
                    name,
                    self._use(self.reader.of_definition(value.__module__, name.partition(".")[0])),
                )
            case _:
                yield from self._object_parts(value)

    def _object_parts(self, value: Any) -> Iterator[str | bytes]:
        """For what no file describes: a definition in a notebook or a script, or an instance."""
        if isinstance(value, FunctionType | type):
            yield self._use(Code(frozenset([Scope(value.__module__, "")])))
        if isinstance(value, FunctionType):
            yield from self._function_parts(value)
        elif isinstance(value, type):
            members = {name: member for name, member in vars(value).items() if name not in _BOOKKEEPING}
            yield from (value.__qualname__, self.of(value.__bases__), self.of(members))
        elif isinstance(value, property):
            yield from map(self.of, (value.fget, value.fset))
        elif hasattr(value, "__wrapped__") and not self.reader.is_local(type(value).__module__):
            yield self.of(
                value.__wrapped__
            )  # A library's wrapper holds caches, which differ from run to run.
        else:
            try:
                reduce = copyreg.dispatch_table.get(type(value))
                recipe = reduce(value) if reduce else value.__reduce_ex__(4)
            except Exception:
                yield uuid.uuid4().hex  # What cannot be described is never taken to be unchanged.
            else:
                parts = [recipe] if isinstance(recipe, str) else recipe
                yield from (self.of(list(part) if isinstance(part, Iterator) else part) for part in parts)

    def _function_parts(self, function: FunctionType) -> Iterator[str | bytes]:
        code, namespace = function.__code__, function.__globals__
        if _is_importable(
            module := namespace.get("__name__")
        ):  # Made in a file, by a factory or a decorator.
            yield self._use(self.reader.of_definition(str(module), code.co_qualname.partition(".")[0]))
        used = {name: namespace[name] for name in _globals(code) if name in namespace}
        enclosed = {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # Never assigned.
                enclosed[name] = cell.cell_contents
        parts = code, function.__defaults__, function.__kwdefaults__, vars(function), enclosed, used
        yield from map(self.of, parts)

    def _code_parts(self, code: CodeType) -> Iterator[str | bytes]:
        yield from (code.co_code, code.co_exceptiontable, repr((code.co_names, code.co_varnames)))
        yield self.of(code.co_consts)
        module = ""
        for instruction in dis.get_instructions(code):
            if instruction.opname == "IMPORT_NAME":
                yield self._use(self.reader.of_module(module := instruction.argval))
            elif (
                instruction.opname == "IMPORT_FROM" and module
            ):  # Not ``from . import``, which its file covers.
                yield self._use(self.reader.of_module(f"{module}.{instruction.argval}"))


def _importable_name(value: Any) -> str | None:
    """The name by which a worker would import `value`, if it would."""
    module, name = getattr(value, "__module__", None), getattr(value, "__qualname__", None)
    if not isinstance(name, str) or not _is_importable(module):
        return None
    found: Any = sys.modules[str(module)]
    for part in name.split("."):
        found = getattr(found, part, None)
    return name if found is value else None


def _is_importable(module: object) -> bool:
    return module != "__main__" and getattr(sys.modules.get(str(module)), "__spec__", None) is not None


def _globals(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield instruction.argval
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _globals(constant)
