"""The options and steps that these commands share. They import what they need late, for the sake of ``--help``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from patchbench import results

if TYPE_CHECKING:
    from patchbench.registry.catalogue import Catalogue
    from patchbench.terminal import Terminal

Folder = Annotated[Path, typer.Argument(help="A run folder.", metavar="DIR")]
Metric = Annotated[
    str | None, typer.Option(help="The deciding metric. Default: each task's first.", metavar="NAME")
]
Photographs = Annotated[bool, typer.Option(help="Whether what is written holds the data set's images.")]
Plugins = Annotated[
    list[Path] | None, typer.Option(help="A file of report sections or metrics.", metavar="FILE.py")
]


def say_verdicts(terminal: "Terminal", run: "results.Run", metric: str | None) -> None:
    for board in run.leaderboards:
        terminal.say(f"\n{board.title}", "bold")
        for topic, sentence in board.ranking(board.deciding(metric).name).verdict.items():
            if topic in ("best", "ties", "baseline", "faults"):
                terminal.say(f"  {sentence}")


def write_folder(
    terminal: "Terminal",
    run: "results.Run",
    out: Path,
    catalogue: "Catalogue",
    metric: str | None,
    photographs: bool,
) -> None:
    page = results.render(run, catalogue, metric=metric, photographs=photographs)
    written = results.write_run(run, out, page, photographs=photographs)
    for line in (*written.notes, f"Report: {written.report}"):
        terminal.say(line)


def load_catalogue(files: list[Path] | None) -> "Catalogue":
    from patchbench.registry.catalogue import Catalogue, installed

    catalogue = Catalogue(files) if files else installed()
    for broken in catalogue.broken:
        new_terminal().say(f"Warning: {broken.source} failed to load. {broken.error}", "yellow")
    return catalogue


def new_terminal() -> "Terminal":
    from patchbench.terminal import Terminal

    return Terminal()
