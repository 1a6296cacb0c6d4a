"""From what the user wrote after ``--dataset`` to a checked data set."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from patchbench.data.checking import check
from patchbench.data.dataset import Dataset
from patchbench.data.options import OPTIONS, apply_options, one_of
from patchbench.errors import DataError, PluginError, UsageError, unknown_name
from patchbench.folders import cache_folder, data_folder
from patchbench.registry.catalogue import Catalogue, installed
from patchbench.registry.names import parse_name
from patchbench.registry.plugin import Choice


def open_dataset(
    wanted: str | os.PathLike[str] | Dataset | Choice | Callable[..., Dataset],
    catalogue: Catalogue | None = None,
    *,
    options: Mapping[str, Any] | None = None,
) -> Dataset:
    """Load and check a data set.

    `wanted` is a name or the path of a folder or manifest, either with options in brackets; a decorated
    function; or a `Dataset`. A plugin's name comes before a folder's: write ``./vehicles`` for the folder.
    The samples come back in the order of their digests, which nothing but their pixels affects.
    """
    given = dict(options or {})
    if isinstance(wanted, Dataset):
        dataset = wanted
        for name in given.keys() - set(OPTIONS):
            raise unknown_name("data option", name, OPTIONS)
    else:
        catalogue = catalogue or installed()
        source: Path | Choice
        if isinstance(wanted, str | os.PathLike):
            source, bracketed = locate(wanted, catalogue)
            given |= bracketed
        elif isinstance(wanted, Choice) or callable(wanted):
            source = catalogue.choose("dataset", wanted)
        else:
            raise UsageError(f"A data set is a name, a path, a function or a Dataset, not {wanted!r}.")
        dataset = (
            _from_path(source, given, catalogue) if isinstance(source, Path) else _from_plugin(source, given)
        )
    near = one_of(given, "duplicates", ("near", "exact")) == "near"
    return check(apply_options(dataset, given), near)


def locate(wanted: str | os.PathLike[str], catalogue: Catalogue) -> tuple[Path | Choice, dict[str, Any]]:
    """The plugin or path that `wanted` means, and the options in its brackets."""
    text = os.fspath(wanted)
    plugins = [plugin.name for plugin in catalogue.of_kind("dataset")]
    # A path may hold brackets of its own, so the longest reading that exists wins.
    cuts = [match.start() for match in re.finditer(r"\[", text)] if text.endswith("]") else []
    for cut in [len(text), *reversed(cuts)]:
        name = text[:cut]
        source: Path | Choice | None
        if name in plugins and isinstance(wanted, str):
            source = catalogue.choose("dataset", name)
        else:
            places = (Path(os.path.expanduser(name)), data_folder() / name)  # noqa: PTH111 (never raises)
            source = next((place for place in places if name and os.path.exists(place)), None)  # noqa: PTH110
        if source is not None and (cut == len(text) or "=" in text[cut:]):
            return source, parse_name("data" + text[cut:])[1]
    name = re.sub(r"\[\w+=.*\]$", "", text)
    if re.search(r"[/\\.]", name) or not isinstance(wanted, str):
        raise UsageError(f"There is no folder or manifest at {name}.")
    error = unknown_name("data set", name, [*plugins, *local_sets()])
    failed = "".join(f" {each.source} failed to load." for each in catalogue.broken)
    raise UsageError(f"{error} Nor is there a folder of that name.{failed}")


def local_sets() -> list[str]:
    """The folders in the data folder, each of which opens by its bare name."""
    folders = (each for each in data_folder().glob("[!.]*") if each.is_dir())
    # On Windows the platform's cache folder is inside its data folder.
    return sorted(each.name for each in folders if not cache_folder().is_relative_to(each))


def _from_path(path: Path, options: dict[str, Any], catalogue: Catalogue) -> Dataset:
    own = {name: value for name, value in options.items() if name not in OPTIONS}
    dataset: Dataset | None = catalogue.hook.patchbench_open_dataset(path=path, options=own)
    if dataset is None:
        raise DataError(f"{path} is neither a folder of images nor a manifest (.csv, .tsv or .txt).")
    return dataset


def _from_plugin(choice: Choice, options: dict[str, Any]) -> Dataset:
    """Takes the plugin's own parameters out of `options`."""
    plugin = choice.plugin
    own = {name: options.pop(name) for name in plugin.parameters if name in options}
    for name in options.keys() - set(OPTIONS):
        raise unknown_name(f"option of the data set {plugin.name}", name, [*plugin.parameters, *OPTIONS])
    choice = plugin.choose(**{**choice.parameters, **own})
    dataset = choice.build()()
    if not isinstance(dataset, Dataset):
        raise PluginError(
            f"The {choice} must return a patchbench.data.Dataset, not {type(dataset).__name__}."
        )
    return replace(dataset, name=choice.label, samples=tuple(dataset.samples))
