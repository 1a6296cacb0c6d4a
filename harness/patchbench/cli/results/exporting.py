"""``patchbench export``."""

from collections.abc import Iterable
from enum import StrEnum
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
)
from patchbench.errors import UsageError


class Export(StrEnum):
    tables = "tables"
    predictions = "predictions"
    splits = "splits"
    figures = "figures"


class Style(StrEnum):
    csv = "csv"
    markdown = "markdown"
    latex = "latex"


def export(
    folder: Folder,
    what: Annotated[
        list[Export] | None, typer.Argument(help="Default: all four.", show_default=False)
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Default: DIR/export.", metavar="DIR")] = None,
    style: Annotated[
        list[Style] | None, typer.Option("--format", help="Of tables. Default: all three.")
    ] = None,
    metric: Metric = None,
    combination: Annotated[
        list[str] | None,
        typer.Option(
            help="Whose predictions: 'dncc cmi logistic 10', or 'every'. Default: the best.", metavar="LABELS"
        ),
    ] = None,
    photographs: Photographs = True,
    plugin: Plugins = None,
    force: Annotated[bool, typer.Option("--force", help="Replace files that are in the way.")] = False,
) -> None:
    """Write a run's tables, each sample's prediction, its splits, or its figures as SVG."""
    run, wanted, terminal = results.read_run(folder), what or list(Export), new_terminal()
    results.check_metric(run, metric)
    files: list[tuple[str, str, Iterable[str]]] = []
    if Export.tables in wanted:
        files += [
            (
                board.title,
                results.TABLE_SUFFIXES[each],
                [results.table(board, each, board.deciding(metric).name)],
            )
            for board in run.leaderboards
            for each in dict.fromkeys(style or Style)
        ]
    if Export.predictions in wanted:
        files += [
            (f"predictions {board.title}", "csv", results.prediction_lines(run, board, chosen))
            for board, chosen in _chosen(run, combination or [], metric).items()
        ]
    if Export.splits in wanted:
        files.append(("splits", "csv", results.split_lines(run)))
    if Export.figures in wanted:
        figures = results.figures(run, load_catalogue(plugin), metric=metric, photographs=photographs)
        files += [(name, "svg", [svg]) for name, svg in figures.items()]
    for path in results.write_exports(files, out or folder / results.EXPORT, force):
        terminal.say(str(path))


def _chosen(
    run: "results.Run", names: list[str], metric: str | None
) -> "dict[results.Leaderboard, list[results.Combination]]":
    chosen, used = {}, {"every"}
    for board in run.leaderboards:
        shape, labels = board.truths[0].score_shape, board.truths[0].labels
        if shape is not None and shape[: labels.ndim] != labels.shape:
            new_terminal().say(
                f"{board.title} has no score for each sample. Read its predictions with read_run."
            )
            continue
        if "every" in names:
            entries = list(board.entries)
        elif names:
            used |= set(fitting := [name for name in names if board.find(name)])
            entries = [board.entries[board.index(name)] for name in fitting]
        else:
            entries = [each.entry for each in board.ranking(board.deciding(metric).name).tied[:1]]
        if entries:
            chosen[board] = [each.combination for each in entries]
    for name in sorted(set(names) - used):
        raise UsageError(f"{name!r} names no combination of this run. The tables list them.")
    return chosen
