"""``patchbench list``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from patchbench.registry.plugin import Plugin


def list_plugins(
    kind: Annotated[str | None, typer.Argument(help="Only this kind, such as similarity.")] = None,
    plugin: Annotated[
        list[Path] | None, typer.Option(help="A file of plugins to add.", metavar="FILE.py")
    ] = None,
) -> None:
    """List the plugins, with their summaries, parameters and packages."""
    from patchbench.errors import unknown_name
    from patchbench.registry.catalogue import Catalogue
    from patchbench.registry.declare import KINDS
    from patchbench.terminal import Terminal

    if kind is not None and kind not in KINDS:
        raise unknown_name("kind of plugin", kind, KINDS)
    catalogue, terminal = Catalogue(plugin or ()), Terminal()
    for name in [kind] if kind else KINDS:
        if rows := [row for each in catalogue.of_kind(name) for row in _rows(each)]:
            terminal.table((name, "package", "summary and parameters"), rows, indent=0)
            terminal.say()
    for broken in catalogue.broken:
        terminal.say(f"{broken.source} failed to load. {broken.error}", "red")


def _rows(plugin: "Plugin") -> list[tuple[str, str, str]]:
    from patchbench.registry.names import format_name

    details = [
        plugin.tasks and f"for {', '.join(plugin.tasks)}",
        format_name("", plugin.parameters),
        plugin.lacks and f"not usable until: {plugin.lacks}",
    ]
    return [
        (plugin.name, plugin.source, plugin.summary),
        *(("", "", f"  {each}") for each in details if each),
    ]
