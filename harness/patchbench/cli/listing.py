"""``patchbench list``."""

from pathlib import Path
from typing import Annotated

import typer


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
    from patchbench.registry.names import format_name
    from patchbench.terminal import Terminal

    if kind is not None and kind not in KINDS:
        raise unknown_name("kind of plugin", kind, KINDS)
    catalogue, terminal = Catalogue(plugin or ()), Terminal()
    for name in [kind] if kind else KINDS:
        rows = []
        for each in catalogue.of_kind(name):
            rows.append((each.name, each.source, each.summary))
            tasks = each.traits.get("tasks") or ()
            if tasks:
                rows.append(("", "", f"  for {tasks if isinstance(tasks, str) else ', '.join(tasks)}"))
            if each.parameters:
                rows.append(("", "", f"  {format_name('', each.parameters)}"))
        if rows:
            terminal.table((name, "package", "summary and parameters"), rows, indent=0)
            terminal.say()
    for broken in catalogue.broken:
        terminal.say(f"{broken.source} failed to load. {broken.error}", "red")
