"""From what the user named to the plugins that it means, each in the rig for its kind."""

import os
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from patchbench.checks.declarations import DatasetRig, PresetRig
from patchbench.checks.metrics import MetricRig
from patchbench.checks.parts import ClassifierRig, SelectorRig, SimilarityRig
from patchbench.checks.plans import PlanRig
from patchbench.checks.rig import Rig
from patchbench.checks.sections import SectionRig
from patchbench.errors import PluginError, UsageError, unknown_name
from patchbench.registry.catalogue import Catalogue, installed
from patchbench.registry.declare import KINDS
from patchbench.registry.names import parse_name
from patchbench.registry.plugin import Choice, Plugin
from patchbench.registry.scanning import declared, search


def resolve(wanted: Any, kind: str | None = None) -> tuple[list[Choice], Catalogue]:
    """`wanted` is a name, a file, a package's folder, a module or an object. `kind` narrows it down."""
    if kind is not None and kind not in KINDS:
        raise unknown_name("kind of plugin", kind, KINDS)
    catalogue, parameters = installed(), dict[str, Any]()
    if files := _files(wanted, catalogue):
        catalogue = Catalogue(files)
        for broken in (each for each in catalogue.broken if each not in installed().broken):
            raise PluginError(f"{broken.source} failed to load. {broken.error}")
        plugins = catalogue.from_files
    elif isinstance(wanted, ModuleType):
        plugins = search(wanted)
    elif isinstance(wanted, str):
        name, parameters = parse_name(wanted)
        plugins = [each for each in catalogue.plugins if each.name == name]
        if not plugins and (kind or "." in name):
            return [catalogue.choose(kind or "classifier", wanted)], catalogue
        if not plugins:
            failed = "".join(f" {each.source} failed to load: {each.error}" for each in catalogue.broken)
            raise UsageError(
                f"{unknown_name('plugin', name, (each.name for each in catalogue.plugins))}{failed}"
            )
    elif isinstance(wanted, Plugin):
        plugins = [wanted]
    else:
        plugin = wanted.plugin if isinstance(wanted, Choice) else declared(wanted) or declared(type(wanted))
        if not (kind := kind or (plugin.kind if plugin else None)):
            raise UsageError(f"{wanted!r:.80} is not decorated, so say what it is, as in kind='similarity'.")
        return [catalogue.choose(kind, wanted)], catalogue
    choices = [each.choose(**parameters) for each in plugins if kind in (None, each.kind)]
    if not choices:
        raise UsageError(
            f"{wanted} holds no {kind or 'plugin'}. Decorate one, as with @patchbench.similarity."
        )
    return [catalogue.choose(each.plugin.kind, each) for each in choices], catalogue


def rigs(choice: Choice, catalogue: Catalogue, dataset: Any = None) -> Iterator[Rig]:
    """One for each task that the plugin belongs to. A model or baseline that names none is for the automatic ones."""
    plugin, tasks = choice.plugin, catalogue.of_kind("task")
    automatic = [each.name for each in tasks if each.traits["automatic"]]
    match plugin.kind:
        case "task":
            yield PlanRig(choice, choice, catalogue, dataset)
        case "model" | "baseline":
            for task in plugin.tasks or automatic:
                yield PlanRig(choice, catalogue.choose("task", task), catalogue, dataset)
        case "metric":
            # One that reads a whole outcome may need the extras of the task that reports it.
            own = [each for each in tasks if plugin.name in getattr(each.target, "metrics", ())]
            own.sort(key=lambda each: each.name not in automatic)
            special = own and plugin.traits["reads"] == "outcome"
            yield PlanRig(choice, own[0].choose(), catalogue, dataset) if special else MetricRig(choice)
        case "dataset":
            yield DatasetRig(choice, catalogue)
        case "preset":
            yield PresetRig(choice, catalogue)
        case "similarity":
            yield SimilarityRig(choice)
        case "selector":
            yield SelectorRig(choice)
        case "classifier":
            yield ClassifierRig(choice)
        case "section":
            yield SectionRig(choice)


def _files(wanted: Any, catalogue: Catalogue) -> list[Path]:
    """An installed plugin's name comes before a folder's."""
    if not isinstance(wanted, str | os.PathLike) or any(wanted == each.name for each in catalogue.plugins):
        return []
    path = Path(wanted)
    if os.path.isdir(path):  # noqa: PTH112 (unlike Path.is_dir, it never raises)
        if modules := sorted([*path.glob("patchbench_*.py"), *path.glob("patchbench_*/__init__.py")]):
            return modules
        raise UsageError(f"The folder {path} holds no patchbench_*.py. Name the plugin's file.")
    return [path] if path.suffix == ".py" or not isinstance(wanted, str) else []
