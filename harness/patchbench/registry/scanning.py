"""Finding decorated functions and classes in modules."""

import importlib
import pkgutil
from collections.abc import Collection
from types import ModuleType

from patchbench.registry.declare import MARK, Declaration
from patchbench.registry.plugin import Broken, Plugin


def declared(target: object) -> Plugin | None:
    """The plugin that a decorator made of `target`. A subclass does not inherit the mark."""
    mark = getattr(target, "__dict__", {}).get(MARK)
    if isinstance(mark, Declaration) and callable(target):
        return Plugin(mark.kind, mark.name, target, mark.traits)
    return None


class Found(list[Plugin]):
    """Plugins, the modules that were searched for them, and those that could not be imported."""

    def __init__(self) -> None:
        self.modules: list[ModuleType] = []
        self.broken: list[Broken] = []


def search(root: ModuleType, skip: Collection[str] = ()) -> Found:
    """What is decorated in a module or, for a package, in its modules.

    It passes over those whose names start with an underscore, and over the inside of a subpackage that loads lazily.
    """
    found = Found()
    found.modules.append(root)
    for module in found.modules:
        found += [plugin for value in list(vars(module).values()) if (plugin := declared(value))]
        if module is not root and "__getattr__" in vars(module):
            continue
        for child in pkgutil.iter_modules(vars(module).get("__path__", [])):
            name = f"{module.__name__}.{child.name}"
            if not child.name.startswith("_") and name.removeprefix(f"{root.__name__}.") not in skip:
                try:
                    found.modules.append(importlib.import_module(name))
                except (Exception, SystemExit) as error:
                    found.broken.append(Broken.of(name, error))
    return found


def plugins_in(package: str, skip: Collection[str] = ()) -> Found:
    """The plugins in every module of a package, for a `patchbench_collect` hook to return.

    Modules whose names start with an underscore are not imported: keep slow imports there. Nor are those in `skip`.
    A module that fails to import costs only its own plugins.
    """
    return search(importlib.import_module(package), skip)
