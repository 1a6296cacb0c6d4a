"""The ``patchbench`` command."""

import gc
import sys

import typer

from patchbench.cli import authoring, cache, data, listing, results, running
from patchbench.errors import PatchbenchError

app = typer.Typer(
    help="Compare similarity measures, selection criteria and classifiers for patch-based vision.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command("run")(running.run)
app.command("list")(listing.list_plugins)
app.command("report")(results.report)
app.command("compare")(results.compare)
app.command("export")(results.export)
app.command("import-scores")(results.import_scores)
app.command("new-plugin")(authoring.new_plugin)
app.command("check-plugin")(authoring.check_plugin)
app.add_typer(data.app, name="data")
app.add_typer(cache.app, name="cache")


def main() -> None:
    # A command makes many objects and frees few. Collecting would take a fifth of a cached run, much of it on exit.
    gc.set_threshold(500_000)
    try:
        app()
    except PatchbenchError as error:
        if "--debug" in sys.argv:
            raise
        from patchbench.terminal import Terminal

        Terminal(errors=True).say(f"Error: {error}")
        sys.exit(2)
    finally:
        gc.freeze()
