"""Finding decorated functions and classes in modules."""

import importlib
import pkgutil
from collections.abc import Collection
from types import ModuleType

from patchbench.registry.declare import MARK, Declaration
from patchbench.registry.hookspecs import hookimpl
from patchbench.registry.plugin import Broken, Plugin


def declared(target: object) -> Plugin | None:
    """The plugin that a decorator made of `target`. A subclass does not inherit the mark."""
    mark = getattr(target, "__dict__", {}).get(MARK)
    if isinstance(mark, Declaration) and callable(target):
        return Plugin(mark.kind, mark.name, target, mark.traits)
    return None


@hookimpl
def patchbench_collect(module: ModuleType) -> list[Plugin]:
    return plugins_in(module.__name__) if hasattr(module, "__path__") else _decorated(module)


def _decorated(module: ModuleType) -> list[Plugin]:
    return [plugin for value in list(vars(module).values()) if (plugin := declared(value))]


class Found(list[Plugin]):
    """Plugins, and the modules among theirs that could not be imported."""

    def __init__(self) -> None:
        self.broken: list[Broken] = []


def plugins_in(package: str, skip: Collection[str] = ()) -> Found:
    """The plugins in every module of a package, for a `patchbench_collect` hook to return.

    Modules whose names start with an underscore are not imported: keep slow imports there. Nor are those in `skip`.
    A module that fails to import costs only its own plugins.
    """
    found, pending = Found(), [package]
    while pending:
        name = pending.pop(0)
        if name.removeprefix(f"{package}.") in skip:
            continue
        try:
            module = importlib.import_module(name)
        except (Exception, SystemExit) as error:
            found.broken.append(Broken.of(name, error))
            continue
        found += _decorated(module)
        children = pkgutil.iter_modules(getattr(module, "__path__", []))
        pending += [f"{name}.{child.name}" for child in children if not child.name.startswith("_")]
    return found
