"""``patchbench report``."""

from pathlib import Path
from typing import Annotated

import typer

from patchbench import results
from patchbench.cli.results.common import (
    Folder,
    Metric,
    Photographs,
    Plugins,
    load_catalogue,
    new_terminal,
    write_folder,
)
from patchbench.errors import UsageError


def report(
    folder: Folder,
    metric: Metric = None,
    photographs: Photographs = True,
    plugin: Plugins = None,
    out: Annotated[
        Path | None, typer.Option(help="A new file. Default: DIR/report.html.", metavar="FILE.html")
    ] = None,
) -> None:
    """Render a run's report again, without its data or its plugins.

    With --no-photographs and no --out, all of DIR becomes fit to share: what held images moves to DIR-with-photographs.
    """
    run, terminal = results.read_run(folder), new_terminal()
    if out and out.exists():
        raise UsageError(f"{out} exists. Name a new file with --out.")
    if not out and not photographs:
        write_folder(terminal, run, folder, load_catalogue(plugin), metric, photographs)
        return
    page = results.render(run, load_catalogue(plugin), metric=metric, photographs=photographs)
    if out:
        try:
            with results.open_text(out) as file:
                file.write(page)
        except OSError as error:
            raise UsageError(f"Cannot write {out}: {error.strerror or error}.") from error
    terminal.say(f"Report: {out or results.write_report(page, folder)}")
    if not photographs and any(len(problem.images) for problem in run.problems):
        terminal.say(f"That page has no photograph, but {folder} still holds them.", "yellow")
