"""Cache keys. A stage's key is a digest of its code and of every argument, other stages standing as their keys."""

import copyreg
import dis
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, reduce
from operator import or_
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from patchbench.planning.code import Code, CodeReader, digest_of
from patchbench.registry.plugin import Choice
from patchbench.running.sources import Reach, Scope, file_digest, reach_of
from patchbench.stages.graph import Inline, Keyed, Later, Stage

_PLAIN = frozenset({type(None), bool, int, float, complex, str, bytes, range, slice})
_BOOKKEEPING = {"__dict__", "__weakref__", "__doc__", "_abc_impl", "__firstlineno__", "__slotnames__"}
_ITSELF = "itself"


class Keys:
    """Each piece of code that a key covers is given one bit, so that a set of them is an integer."""

    def __init__(self, reader: CodeReader) -> None:
        self.reader = reader
        # Each value is kept with its digest and its code, so that its id is not reused.
        self._known: dict[int, tuple[Any, str, int]] = {}
        self._bits: dict[int, tuple[Code, int]] = {}
        self._used = 0
        self._reach = cache(lambda bits: reach_of(scope for code in self._in(bits) for scope in code.modules))
        self._code = cache(lambda bits: reduce(or_, self._in(bits), Code()))
        # A digest that was made inside a circle of references lacks the rest of it, so it is kept no longer.
        self._circles: set[int] = set()
        self._in_circles: list[int] = []

    def of(self, value: Any) -> str:
        if type(value) in _PLAIN:
            return repr(value)
        _, digest, used = self._known.get(id(value)) or self._describe(value)
        if digest is _ITSELF:
            self._circles.add(id(value))
        self._used |= used
        return digest

    def code(self, value: Any) -> Code:
        """All the code that went into the key of `value`."""
        self.of(value)
        return self._code(self._known[id(value)][2])

    def reach(self, stage: Stage) -> Reach:
        self.of(stage)
        return self._reach(self._known[id(stage)][2])

    def _describe(self, value: Any) -> tuple[Any, str, int]:
        kind, known, identity, of = type(value), self._known, id(value), self.of
        if (kind is list or kind is tuple) and _PLAIN.issuperset(map(type, value)):
            return value, repr(value), 0
        known[identity] = value, _ITSELF, 0
        outer, self._used = self._used, 0
        # Most of a graph is of these few types.
        if kind is Stage or kind is Inline:
            arguments = value.arguments
            parts = of(self.reader.harness), of(value.function), *arguments, *map(of, arguments.values())
        elif kind is list or kind is tuple:
            parts = tuple(map(of, value))
        elif kind is dict:
            parts = *map(of, value), *map(of, value.values())
        elif kind is Later:
            parts = (of(value.value),)
        else:
            parts = tuple(self._parts(value))
        found = known[identity] = value, digest_of(kind.__qualname__, *parts), self._used
        self._used = outer
        if self._circles:
            self._circles.discard(identity)
            self._in_circles.append(identity)
            while self._in_circles and not self._circles:
                if (inner := self._in_circles.pop()) != identity:
                    del known[inner]
        return found

    def _use(self, code: Code) -> str:
        if id(code) not in self._bits:
            self._bits[id(code)] = code, 1 << len(self._bits)
        self._used |= self._bits[id(code)][1]
        return code.digest

    def _in(self, bits: int) -> list[Code]:
        return [code for code, bit in self._bits.values() if bit & bits]

    def _parts(self, value: Any) -> Iterator[str | bytes]:
        if isinstance(value, (list, tuple, set, Mapping)) and type(value).__module__ != "builtins":
            yield from map(self.of, (type(value), getattr(value, "default_factory", None)))
        match value:
            case Code():
                yield self._use(value)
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
            yield self._use(_unread(value.__module__))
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
                reducer = copyreg.dispatch_table.get(type(value))
                recipe = reducer(value) if reducer else value.__reduce_ex__(4)
            except Exception:
                yield os.urandom(16)  # What cannot be described is never taken to be unchanged.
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


@cache
def _unread(module: str) -> Code:
    return Code(frozenset([Scope(module, "")]))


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
