"""Cache keys. A stage's key is a digest of its code and of every argument, other stages standing as their keys."""

import dis
import sys
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from patchbench.planning.code import Code, CodeReader, digest_of
from patchbench.registry.plugin import Choice
from patchbench.running.sources import Scope, file_digest
from patchbench.stages.graph import Inline, Keyed, Later, Stage

_PLAIN = frozenset({type(None), bool, int, float, complex, str, bytes, range, slice})
_BOOKKEEPING = {"__dict__", "__weakref__", "__doc__", "_abc_impl", "__firstlineno__", "__slotnames__"}


class Keys:
    def __init__(self, reader: CodeReader) -> None:
        self.reader = reader
        # Each value is kept with its digest, so that its id is not reused.
        self._known: dict[int, tuple[Any, str, frozenset[Code]]] = {}
        self._gathering: list[set[Code]] = [set()]
        self._modules: dict[frozenset[Code], frozenset[Scope]] = {}

    def of(self, value: Any) -> str:
        if type(value) in _PLAIN:
            return repr(value)
        known = self._known.get(id(value))
        if known is None:
            if type(value) in (list, tuple) and _PLAIN.issuperset(map(type, value)):
                return repr(value)
            self._known[id(value)] = value, "itself", frozenset()  # For definitions that refer to themselves.
            self._gathering.append(set())
            digest = digest_of(type(value).__qualname__, *self._parts(value))
            known = self._known[id(value)] = value, digest, frozenset(self._gathering.pop())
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
                yield from (value.__name__, self._use(self.reader.of_module(value.__name__)))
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
            used = {
                name: value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__
            }
            enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
            yield from map(
                self.of, (value.__code__, value.__defaults__, value.__kwdefaults__, enclosed, used)
            )
        elif isinstance(value, type):
            members = {name: member for name, member in vars(value).items() if name not in _BOOKKEEPING}
            yield from (value.__qualname__, self.of(value.__bases__), self.of(members))
        elif isinstance(value, property):
            yield self.of(value.fget)
        elif hasattr(value, "__wrapped__"):
            yield self.of(value.__wrapped__)
        else:
            try:
                recipe = value.__reduce_ex__(4)
            except Exception:
                yield uuid.uuid4().hex  # What cannot be described is never taken to be unchanged.
            else:
                parts = [recipe] if isinstance(recipe, str) else recipe
                yield from (self.of(list(part) if isinstance(part, Iterator) else part) for part in parts)

    def _code_parts(self, code: CodeType) -> Iterator[str | bytes]:
        yield from (code.co_code, code.co_exceptiontable, repr((code.co_names, code.co_varnames)))
        yield self.of(code.co_consts)
        module = ""
        for instruction in dis.get_instructions(code):
            if instruction.opname == "IMPORT_NAME":
                yield self._use(self.reader.of_module(module := instruction.argval))
            elif instruction.opname == "IMPORT_FROM":
                yield self._use(self.reader.of_module(f"{module}.{instruction.argval}"))


def _importable_name(value: Any) -> str | None:
    """The name by which a worker would import `value`, if it would."""
    module, name = getattr(value, "__module__", None), getattr(value, "__qualname__", None)
    if not isinstance(name, str) or module in (None, "__main__"):
        return None
    found: Any = sys.modules.get(str(module))
    if getattr(found, "__spec__", None) is None:
        return None
    for part in name.split("."):
        found = getattr(found, part, None)
    return name if found is value else None


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
