"""``patchbench new-plugin`` and ``patchbench check-plugin``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from patchbench.checks.rig import Rig


def new_plugin(
    kind: Annotated[str, typer.Argument(help="Such as similarity, selector or classifier.")],
    name: Annotated[str, typer.Argument(help="Of the plugin, and of the folder to write.")],
) -> None:
    """Write ./NAME: an installable package with a working plugin, its tests and a benchmark."""
    from patchbench.scaffold import scaffold
    from patchbench.terminal import Terminal

    terminal, package = Terminal(), scaffold(kind, name, Path())
    terminal.say(f"Wrote {name}/. The {kind} is in {name}/{package.module}.py. Next:\n")
    for command in (f'pip install -e "./{name}[test]"', f"patchbench check-plugin {name}", package.command):
        terminal.say(f"  {command}")


def check_plugin(
    plugin: Annotated[
        str, typer.Argument(help="An installed plugin, or a file of them.", metavar="NAME_OR_FILE")
    ],
    kind: Annotated[str | None, typer.Option(help="Only plugins of this kind.")] = None,
    dataset: Annotated[
        str | None,
        typer.Option(help="For a model, baseline or task. Default: generated data.", metavar="NAME_OR_PATH"),
    ] = None,
) -> None:
    """Hold a plugin to its contract, and time it beside the built-in of its kind."""
    from patchbench.checks.checking import checks_in
    from patchbench.checks.subjects import resolve, rigs
    from patchbench.checks.timing import beside
    from patchbench.data import counted
    from patchbench.terminal import Terminal

    terminal, (choices, catalogue), failed = Terminal(), resolve(plugin, kind), 0
    for rig in (rig for choice in choices for rig in rigs(choice, catalogue, dataset)):
        terminal.say(rig.title, "bold")
        statuses = []
        for finding in (check.finding() for check in checks_in(rig)):
            statuses.append(finding.status)
            word, style = _STYLES[finding.status]
            terminal.say(f"  {word:<9}  {finding.promise:<21}  {finding.message}".rstrip(), style)
        failed += statuses.count("failed")
        if "failed" not in statuses:
            terminal.say(f"  {_timed(rig, beside(rig, catalogue, dataset))}")
        terminal.say()
    terminal.say(f"{counted(failed, 'check')} failed." if failed else "All checks passed.", "bold")
    raise typer.Exit(1 if failed else 0)


_STYLES = {"ok": ("ok", ""), "failed": ("FAILED", "red"), "unchecked": ("unchecked", "dim")}


def _timed(rig: "Rig", other: "Rig | None") -> str:
    from patchbench.checks.timing import seconds
    from patchbench.results import duration

    own = seconds(rig)
    sentence = f"It takes {duration(own)} to {rig.work}"
    if other:
        theirs = seconds(other)
        sentence += f": {own / theirs:.2f} times the {duration(theirs)} of {other.choice.label}"
    return f"{sentence}."
