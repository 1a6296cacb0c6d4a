"""``patchbench compare``."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from patchbench import results
from patchbench.cli.results.common import (
    Metric,
    Photographs,
    Plugins,
    load_catalogue,
    new_terminal,
    say_verdicts,
    write_folder,
)
from patchbench.errors import UsageError

if TYPE_CHECKING:
    from patchbench.terminal import Terminal

_MOST_CHANGES = 20


def compare(
    folders: Annotated[
        list[Path], typer.Argument(help="Run folders, the reference first.", metavar="DIR DIR...")
    ],
    metric: Metric = None,
    fail_on_regression: Annotated[
        bool,
        typer.Option(
            "--fail-on-regression", help="Exit with 1 if a combination got significantly worse, or broke."
        ),
    ] = False,
    out: Annotated[
        Path | None, typer.Option(help="Write the joined run and its report.", metavar="DIR")
    ] = None,
    photographs: Photographs = True,
    plugin: Plugins = None,
) -> None:
    """Join runs. They are paired where their data and splits are the same."""
    if len(folders) < 2:
        raise UsageError("Name at least two run folders to compare.")
    if out:
        results.check_destination(out)
    runs = dict(zip(_labels(folders), map(results.read_run, folders), strict=True))
    joined, terminal = results.join(runs, metric), new_terminal()
    results.check_metric(joined.run, metric)
    first, *later = runs
    for label in later:
        found = results.differences(runs[first], runs[label])
        terminal.say(
            f"From {first} to {label}:{'' if found else ' the same data, plugins and settings.'}", "bold"
        )
        for difference in found:
            terminal.say(f"  {difference}")
    for note in joined.notes:
        terminal.say(note, "yellow")
    say_verdicts(terminal, joined.run, metric)
    _say_changes(terminal, joined.changes)
    if out:
        write_folder(terminal, joined.run, out, load_catalogue(plugin), metric, photographs)
    if fail_on_regression and not any(each.comparison or each.broke for each in joined.changes):
        raise UsageError(
            "No combination ran on the same data and splits in both runs, so no regression could be seen."
        )
    if fail_on_regression and any(each.regression for each in joined.changes):
        raise typer.Exit(1)


def _labels(folders: list[Path]) -> list[str]:
    """The shortest endings of the paths that tell them apart."""
    paths = [folder.resolve() for folder in folders]
    for length in (1, 2):
        labels = ["/".join(path.parts[1:][-length:]) for path in paths]
        if len(set(labels)) == len(labels):
            return labels
    return [f"{path.name} ({place})" for place, path in enumerate(paths, 1)]


def _finding(change: "results.Change") -> str:
    if change.regression:
        return "now fails" if change.broke else "worse"
    return "better" if change.comparison and change.comparison.significant else "within noise"


def _say_changes(terminal: "Terminal", changes: "Iterable[results.Change]") -> None:
    """Every regression, then the clearest of the other changes."""
    changes = sorted(
        changes, key=lambda each: (not each.regression, each.comparison.p_value if each.comparison else 1)
    )
    regressions, rows = sum(each.regression for each in changes), []
    for each in changes:
        found = each.comparison
        if each.broke or (found and found.first != found.second):
            change = f"{each.metric} {found.difference:+.3f}" if found else ""
            rows.append((each.where, str(each.combination), each.later, change, _finding(each)))
    terminal.say(
        f"\nPaired results: {len(changes):,}. Changed: {len(rows):,}. Regressions: {regressions:,}.", "bold"
    )
    if rows:
        terminal.table(
            ("where", "combination", "run", "change [95%]", ""), rows[: max(regressions, _MOST_CHANGES)]
        )
