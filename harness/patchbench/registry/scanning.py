"""Finding decorated functions and classes in modules."""

import importlib
import pkgutil
from types import ModuleType

from patchbench.registry.declare import MARK, Declaration
from patchbench.registry.hookspecs import hookimpl
from patchbench.registry.plugin import Plugin


def declared(target: object) -> Plugin | None:
    """The plugin that a decorator made of `target`. A subclass does not inherit the mark."""
    mark = getattr(target, "__dict__", {}).get(MARK)
    if isinstance(mark, Declaration) and callable(target):
        return Plugin(mark.kind, mark.name, target, mark.traits)
    return None


@hookimpl
def patchbench_collect(module: ModuleType) -> list[Plugin]:
    return [plugin for value in list(vars(module).values()) if (plugin := declared(value))]


def plugins_in(package: str) -> list[Plugin]:
    """The plugins in every module of a package, for a `patchbench_collect` hook to return.

    Modules whose names start with an underscore are not imported: keep slow imports there.
    """
    module = importlib.import_module(package)
    plugins = patchbench_collect(module)
    for child in pkgutil.iter_modules(getattr(module, "__path__", [])):
        if not child.name.startswith("_"):
            plugins += plugins_in(f"{package}.{child.name}")
    return plugins
