"""The plugins that a run can use: those of installed packages and of ``--plugin`` files."""

import pkgutil
from collections.abc import Callable, Iterable
from dataclasses import replace
from difflib import get_close_matches
from functools import cache, partial
from importlib.metadata import entry_points
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import pluggy

from patchbench.errors import PluginError, UsageError, unknown_name
from patchbench.registry import hookspecs, scanning
from patchbench.registry.adopting import adopt
from patchbench.registry.declare import KINDS, classifier
from patchbench.registry.files import import_afresh, module_name
from patchbench.registry.names import parse_name
from patchbench.registry.plugin import Broken, Choice, Plugin

_HOOKS = [name for name in vars(hookspecs) if name.startswith("patchbench_")]


class Catalogue:
    """Loads every entry point of the group ``patchbench``, then `files`."""

    def __init__(self, files: Iterable[str | Path] = ()) -> None:
        self.plugins: list[Plugin] = []
        self.from_files: list[Plugin] = []
        self.broken: list[Broken] = []
        self._hooks: set[FunctionType] = set()
        self._manager = pluggy.PluginManager("patchbench")
        self._manager.add_hookspecs(hookspecs)
        self.hook = self._manager.hook
        for entry in sorted(entry_points(group="patchbench"), key=lambda entry: entry.value):
            self._load(entry.load, entry.dist.name if entry.dist else entry.value)
        for file in map(Path, files):
            name = module_name(file)
            known = set(self.plugins)
            found = self._load(partial(import_afresh, name, file), file.name)
            # A built-in that the file merely imports is not its own. One that is installed as well still is.
            own = [
                each for each in found if each not in known or each.target.__module__.split(".")[0] == name
            ]
            self.from_files += [each for each in dict.fromkeys(own) if each not in self.from_files]

    def of_kind(self, kind: str) -> list[Plugin]:
        return sorted((each for each in self.plugins if each.kind == kind), key=lambda each: each.name)

    def choose(self, kind: str, wanted: Any, task: str | None = None) -> Choice:
        """Resolve a name such as ``dncc[sigma=2]``, or an object.

        Where several tasks each have a plugin of that name, `task` says which is meant.
        """
        if kind not in KINDS:
            raise unknown_name("kind of plugin", kind, KINDS)
        choice = self._named(kind, wanted, task) if isinstance(wanted, str) else adopt(kind, wanted)
        if command := choice.plugin.lacks:
            raise UsageError(
                f"The {kind} {choice.plugin.name} needs packages that are not installed: {command}"
            )
        return choice

    def _named(self, kind: str, wanted: str, task: str | None) -> Choice:
        name, parameters = parse_name(wanted)
        found = [plugin for plugin in self.of_kind(kind) if plugin.name == name]
        if not found and kind == "classifier" and "." in name:
            found = [_estimator(name)]
        if not found:
            hints = [
                *dict.fromkeys(
                    f"There is a {each.kind} of that name." for each in self.plugins if each.name == name
                ),
                *(f"{each.source} failed to load: {each.error}" for each in self.broken),
            ]
            error = unknown_name(kind, name, (plugin.name for plugin in self.of_kind(kind)))
            raise UsageError(" ".join([str(error), *hints]))
        return max(found, key=lambda plugin: task is not None and plugin.serves(task)).choose(**parameters)

    def _load(self, load: Callable[[], Any], source: str) -> list[Plugin]:
        try:
            loaded = load()
        except (Exception, SystemExit) as error:
            self.broken.append(Broken.of(source, error))
            return []
        if isinstance(loaded, ModuleType):
            found = self._collect(loaded, source)
        elif plugin := scanning.declared(loaded):
            found = [plugin]
        else:
            self.broken.append(
                Broken(source, f"Its entry point {loaded!r:.80} is no module, and is not decorated.")
            )
            found = []
        return [self._add(replace(plugin, source=source)) for plugin in found]

    def _collect(self, module: ModuleType, source: str) -> list[Plugin]:
        found = scanning.search(module)
        hooked = [holder for each in found.modules if (holder := self._register_hooks(each, source))]
        try:
            answers = [found, *self.hook.patchbench_collect(module=module)]
            self.broken += [each for some in answers for each in getattr(some, "broken", ())]
            return [plugin for some in answers for plugin in some]
        except (Exception, SystemExit) as error:
            for each in hooked:  # Or its hook would fail again for every later module.
                self._manager.unregister(each)
            self.broken.append(Broken.of(source, error))
            return []

    def _register_hooks(self, module: ModuleType, source: str) -> ModuleType | None:
        """Its new hooks, as pluggy holds them. Given the module, it would touch every lazy attribute of a package."""
        functions = {name: value for name, value in vars(module).items() if isinstance(value, FunctionType)}
        marked = partial(self._manager.parse_hookimpl_opts, module)
        hooks = {name: each for name, each in functions.items() if marked(name) is not None}
        for name in functions.keys() - hooks.keys():
            if meant := name.startswith("patchb") and get_close_matches(name, _HOOKS, n=1, cutoff=0.9):
                raise PluginError(
                    f"{source}: {name} would never be called. A hook is named {meant[0]}, "
                    "and decorated with @patchbench.hookimpl."
                )
        hooks = {name: each for name, each in hooks.items() if each not in self._hooks}
        if not hooks:
            return None
        self._hooks.update(hooks.values())
        vars(holder := ModuleType(module.__name__)).update(hooks)
        try:
            self._manager.register(holder)
        except pluggy.PluginValidationError as error:
            raise PluginError(f"{source}: {error}") from None
        for caller in self._manager.get_hookcallers(holder) or ():
            if caller.name not in _HOOKS:
                raise PluginError(f"{source}: {unknown_name('hook', caller.name, _HOOKS)}")
        return holder

    def _add(self, plugin: Plugin) -> Plugin:
        """`plugin` as the catalogue holds it."""
        for other in self.plugins:
            if (other.kind, other.name) != (plugin.kind, plugin.name):
                continue
            if other.target is plugin.target:
                return other  # Imported by a second module.
            if not plugin.tasks or any(map(other.serves, plugin.tasks)):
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
    if not hasattr(target, "decision_function") and not hasattr(target, "predict_proba"):
        raise UsageError(f"{path} cannot rank samples: it has neither decision_function nor predict_proba.")
    return Plugin("classifier", path, target, classifier.traits, path.partition(".")[0])


@cache
def installed() -> Catalogue:
    """The catalogue without any plugin files. Entry points do not change while a process lives."""
    return Catalogue()


def load_plugin(kind: str, wanted: Any, task: str | None = None) -> Choice:
    """An installed plugin by name, such as ``dncc[sigma=2]``, or a function, a class or an instance.

    With `task`, it must be one that serves that task.
    """
    choice = installed().choose(kind, wanted, task)
    if task and not choice.plugin.serves(task):
        raise UsageError(f"The {choice} does not belong to {task}.")
    return choice
