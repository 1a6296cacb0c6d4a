"""Reading a module's source for the part that one definition uses, and for what that part imports."""

import ast
import hashlib
import importlib.util
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

_DYNAMIC = frozenset({"globals", "locals", "vars", "eval", "exec", "modules", "__subclasses__"})


class Statement(NamedTuple):
    """A top-level statement."""

    digest: str
    """Free of comments and line numbers."""
    names: frozenset[str]
    imports: frozenset[str]
    defines: str | None
    """The function or class, if it is one."""
    plain_function: bool


def statements(source: bytes, package: str) -> list[Statement]:
    """`package` anchors relative imports."""
    found = []
    for node in ast.parse(source).body:
        inside = list(ast.walk(node))
        found.append(
            Statement(
                digest=hashlib.sha256(ast.dump(node).encode()).hexdigest(),
                names=frozenset(
                    each.id if isinstance(each, ast.Name) else each.attr
                    for each in inside
                    if isinstance(each, ast.Name | ast.Attribute)
                ),
                imports=frozenset(name for each in inside for name in _imports(each, package)),
                defines=node.name if isinstance(node, ast.FunctionDef | ast.ClassDef) else None,
                plain_function=isinstance(node, ast.FunctionDef) and not node.decorator_list,
            )
        )
    return found


def used_by(name: str, module: list[Statement], plugins: Collection[str]) -> list[Statement]:
    """The statements that can affect the definition `name`.

    That is all of them, except other `plugins` and plain functions that nothing kept refers to. So two plugins can
    share a file, and an edit to one leaves the other's results in the cache.
    """
    unused = [
        each for each in module if each.defines != name and (each.plain_function or each.defines in plugins)
    ]
    while True:
        kept = [each for each in module if each not in unused]
        mentioned = frozenset().union(*(each.names for each in kept))
        if mentioned & _DYNAMIC:
            return module
        if not any(each.defines in mentioned for each in unused):
            return kept
        unused = [each for each in unused if each.defines not in mentioned]


def _imports(node: ast.AST, package: str) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        with suppress(ImportError):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)
    elif (
        isinstance(node, ast.Call)
        and getattr(node.func, "attr", getattr(node.func, "id", "")) == "import_module"
    ):
        yield from (str(name.value) for name in node.args[:1] if isinstance(name, ast.Constant))
