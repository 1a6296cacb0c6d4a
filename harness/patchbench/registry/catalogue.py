"""The plugins that a run can use: those of installed packages and of ``--plugin`` files."""

import pkgutil
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

import pluggy

from patchbench.errors import PluginError, UsageError, unknown_name
from patchbench.registry import hookspecs, scanning
from patchbench.registry.declare import classifier
from patchbench.registry.files import import_file
from patchbench.registry.names import parse_name
from patchbench.registry.plugin import Choice, Plugin


@dataclass(frozen=True)
class Broken:
    """A plugin module that could not be imported."""

    source: str
    error: str


class Catalogue:
    """Loads every entry point of the group ``patchbench``, then `files`."""

    def __init__(self, files: Iterable[str | Path] = ()) -> None:
        self.plugins: list[Plugin] = []
        self.from_files: list[Plugin] = []
        self.broken: list[Broken] = []
        self._manager = pluggy.PluginManager("patchbench")
        self._manager.add_hookspecs(hookspecs)
        self._manager.register(scanning)
        self.hook = self._manager.hook
        for entry in sorted(entry_points(group="patchbench"), key=lambda entry: entry.value):
            self._load(entry.load, entry.dist.name if entry.dist else entry.value)
        for file in map(Path, files):
            self.from_files += self._load(partial(import_file, file), file.name)

    def of_kind(self, kind: str) -> list[Plugin]:
        return sorted((each for each in self.plugins if each.kind == kind), key=lambda each: each.name)

    def choose(self, kind: str, wanted: Any, task: str | None = None) -> Choice:
        """Resolve a name such as ``dncc[sigma=2]``, or a decorated object.

        Where several tasks each have a plugin of that name, `task` says which is meant.
        """
        if isinstance(wanted, Choice):
            return wanted
        if not isinstance(wanted, str):
            plugin = scanning.declared(wanted)
            if plugin is None or plugin.kind != kind:
                raise UsageError(f"{wanted!r} is not a {kind}. Decorate it with @patchbench.{kind}.")
            return plugin.choose()
        name, parameters = parse_name(wanted)
        found = [plugin for plugin in self.of_kind(kind) if plugin.name == name]
        if not found and kind == "classifier" and "." in name:
            found = [_estimator(name)]
        if not found:
            error = unknown_name(kind, name, (plugin.name for plugin in self.of_kind(kind)))
            raise UsageError(
                " ".join([str(error), *(f"{each.source} failed to load." for each in self.broken)])
            )
        return max(found, key=lambda plugin: task is not None and plugin.serves(task)).choose(**parameters)

    def _load(self, load: Callable[[], Any], source: str) -> list[Plugin]:
        try:
            loaded = load()
        except UsageError:
            raise
        except (Exception, SystemExit) as error:
            self.broken.append(Broken(source, _describe(error)))
            return []
        if isinstance(loaded, ModuleType):
            self._register_hooks(loaded, source)
            found = [plugin for some in self.hook.patchbench_collect(module=loaded) for plugin in some]
        else:
            found = [plugin] if (plugin := scanning.declared(loaded)) else []
        return [added for plugin in found if (added := self._add(replace(plugin, source=source)))]

    def _register_hooks(self, module: ModuleType, source: str) -> None:
        if self._manager.is_registered(module):
            return
        try:
            self._manager.register(module)
        except pluggy.PluginValidationError as error:
            raise PluginError(f"{source}: {error}") from None
        known = [name for name in vars(hookspecs) if name.startswith("patchbench_")]
        for caller in self._manager.get_hookcallers(module) or ():
            if caller.name not in known:
                raise PluginError(f"{source}: {unknown_name('hook', caller.name, known)}")

    def _add(self, plugin: Plugin) -> Plugin | None:
        for other in self.plugins:
            if (other.kind, other.name) != (plugin.kind, plugin.name):
                continue
            if other.target is plugin.target:
                return None  # Imported by a second module.
            tasks = plugin.traits.get("tasks")
            if not tasks or any(map(other.serves, [tasks] if isinstance(tasks, str) else tasks)):
                raise PluginError(
                    f"Both {other.source} and {plugin.source} define the {plugin.kind} {plugin.name!r}. "
                    f"Rename one, for example with @patchbench.{plugin.kind}(name=...)."
                )
        self.plugins.append(plugin)
        return plugin


@cache
def _estimator(path: str) -> Plugin:
    """A scikit-learn classifier, named by its dotted path."""
    try:
        target = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(f"Cannot import the classifier {path}: {error}.") from None
    if not isinstance(target, type) or not hasattr(target, "fit"):
        raise UsageError(f"{path} is not a scikit-learn classifier: it is no class with a fit method.")
    return Plugin("classifier", path, target, classifier.traits, path.partition(".")[0])


def _describe(error: BaseException) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"


@cache
def installed() -> Catalogue:
    """The catalogue without any plugin files. Entry points do not change while a process lives."""
    return Catalogue()


def load_plugin(kind: str, wanted: Any) -> Choice:
    """An installed plugin by name, such as ``dncc[sigma=2]``, or a decorated function or class."""
    return installed().choose(kind, wanted)
