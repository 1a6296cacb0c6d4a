"""``patchbench import-scores``."""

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
    say_verdicts,
    write_folder,
)


def import_scores(
    folder: Folder,
    scores: Annotated[
        Path,
        typer.Argument(help="Columns: split, score, and name or query and gallery.", metavar="SCORES.csv"),
    ],
    out: Annotated[Path, typer.Option(help="For the joined run and its report.", metavar="DIR")],
    name: Annotated[str | None, typer.Option(help="Default: the column method, or the file's name.")] = None,
    distances: Annotated[bool, typer.Option("--distances", help="A low score means a match.")] = False,
    metric: Metric = None,
    photographs: Photographs = True,
    plugin: Plugins = None,
) -> None:
    """Set another program's scores beside a run. `export DIR splits` says what to train on and to score."""
    results.check_destination(out)
    run, catalogue, terminal = results.read_run(folder), load_catalogue(plugin), new_terminal()
    results.check_metric(run, metric)
    joined = results.import_scores(run, scores, name=name, distances=distances, catalogue=catalogue)
    joined = results.portable(joined)
    say_verdicts(terminal, joined, metric)
    terminal.say()
    for before, board in zip(run.leaderboards, joined.leaderboards, strict=True):
        ranking = board.ranking(board.deciding(metric).name)
        for standing in ranking.by_entry[len(before.entries) :]:
            place = f"rank {standing.rank}" if standing.rank else "not ranked"
            terminal.say(
                f"{standing.name} in {board.title}: {ranking.metric.name} {standing.score or 'not measured'}, {place}."
            )
    write_folder(terminal, joined, out, catalogue, metric, photographs)
