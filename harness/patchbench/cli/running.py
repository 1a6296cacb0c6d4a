"""``patchbench run``."""

import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer


def _names(help: str) -> Any:
    return typer.Option(help=help, metavar="A,B", show_default=False)


def run(
    config: Annotated[
        Path | None, typer.Argument(help="An experiment in TOML.", metavar="[CONFIG.toml]")
    ] = None,
    task: Annotated[list[str] | None, _names("Default: those that the data supports.")] = None,
    dataset: Annotated[
        list[str] | None, typer.Option(help="May be repeated. Default: the demo.", metavar="NAME_OR_PATH")
    ] = None,
    similarity: Annotated[list[str] | None, _names("A name may carry parameters: 'dncc[sigma=2]'.")] = None,
    model: Annotated[list[str] | None, _names("How matches become evidence.")] = None,
    selector: Annotated[list[str] | None, _names("How candidates are ordered.")] = None,
    classifier: Annotated[list[str] | None, _names("Plugins, or dotted paths into scikit-learn.")] = None,
    baseline: Annotated[list[str] | None, _names("Whole-image methods, or 'none'.")] = None,
    budget: Annotated[list[str] | None, _names("Numbers of features, or 'all'.")] = None,
    metric: Annotated[list[str] | None, _names("Further metrics. The first decides the ranking.")] = None,
    preset: Annotated[str | None, typer.Option(help="A ready-made experiment.", metavar="NAME")] = None,
    splits: Annotated[
        int | None, typer.Option(help="Random splits to repeat over. Default: 3.", metavar="N")
    ] = None,
    splits_from: Annotated[
        Path | None, typer.Option(help="Reuse an earlier run's splits.", metavar="DIR")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Default: 0.", metavar="N")] = None,
    jobs: Annotated[
        int | None, typer.Option(help="Worker processes. Default: all cores.", metavar="N")
    ] = None,
    timeout: Annotated[float | None, typer.Option(help="A bound on each stage.", metavar="SECONDS")] = None,
    memory: Annotated[
        float | None, typer.Option(help="A bound on each worker. Default: its share of 80%.", metavar="GIB")
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(help="A Dask scheduler to run on.", metavar="ADDRESS")
    ] = None,
    plugin: Annotated[
        list[Path] | None, typer.Option(help="A file of plugins. May be repeated.", metavar="FILE.py")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Default: runs/<data set>.", metavar="DIR")] = None,
    photographs: Annotated[
        bool | None,
        typer.Option(help="Whether the run folder holds the data set's images.", show_default=False),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List what would run, and what is cached.")
    ] = False,
    debug: Annotated[
        bool, typer.Option("--debug", help="Run in this process, uncached, and stop at the first error.")
    ] = False,
) -> None:
    """Run every combination, and write a report. An axis left out takes the task's default list."""
    settings = {name: value for name, value in locals().items() if name not in ("dry_run", "debug")}
    from patchbench import api

    if dry_run:
        api.dry_run(**settings)
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        results = api.run(debug=debug, **settings)
    except KeyboardInterrupt:
        print("\nInterrupted. The same command finishes what is missing.", file=sys.stderr)
        raise typer.Exit(130) from None
    raise typer.Exit(1 if results.failed else 0)
