"""``patchbench report``, ``compare``, ``export`` and ``import-scores``: the commands that read run folders."""

from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from patchbench import results
from patchbench.errors import UsageError

if TYPE_CHECKING:
    from patchbench.registry.catalogue import Catalogue
    from patchbench.terminal import Terminal

Folder = Annotated[Path, typer.Argument(help="A run folder.", metavar="DIR")]
Metric = Annotated[
    str | None, typer.Option(help="The deciding metric. Default: each task's first.", metavar="NAME")
]
Photographs = Annotated[bool, typer.Option(help="Whether the report shows the data set's images.")]
Plugins = Annotated[
    list[Path] | None, typer.Option(help="A file of report sections or metrics.", metavar="FILE.py")
]

_MOST_CHANGES = 20


class Export(StrEnum):
    tables = "tables"
    predictions = "predictions"
    splits = "splits"
    figures = "figures"


class Style(StrEnum):
    csv = "csv"
    markdown = "markdown"
    latex = "latex"


def report(
    folder: Folder,
    metric: Metric = None,
    photographs: Photographs = True,
    plugin: Plugins = None,
    out: Annotated[
        Path | None, typer.Option(help="A new file. Default: DIR/report.html.", metavar="FILE.html")
    ] = None,
) -> None:
    """Render a run's report again, without its data or its plugins."""
    run = results.read_run(folder)
    if out and out.exists():
        raise UsageError(f"{out} exists. Name a new file with --out.")
    page = results.render(run, _catalogue(plugin), metric=metric, photographs=photographs)
    if out:
        try:
            out.write_text(page, encoding="utf-8", errors="backslashreplace")
        except OSError as error:
            raise UsageError(f"Cannot write {out}: {error.strerror or error}.") from error
    _terminal().say(f"Report: {out or results.write_report(page, folder)}")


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
    joined, terminal = results.join(runs, metric), _terminal()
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
    _say_verdicts(terminal, joined.run, metric)
    _say_changes(terminal, joined.changes)
    if out:
        _write(terminal, joined.run, out, _catalogue(plugin), metric, photographs)
    if fail_on_regression and not any(each.comparison or each.broke for each in joined.changes):
        raise UsageError(
            "No combination ran on the same data and splits in both runs, so no regression could be seen."
        )
    if fail_on_regression and any(each.regression for each in joined.changes):
        raise typer.Exit(1)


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
    force: Annotated[bool, typer.Option("--force", help="Replace files that are in the way.")] = False,
) -> None:
    """Write a run's tables, each sample's prediction, its splits, or its figures as SVG."""
    run, wanted = results.read_run(folder), what or list(Export)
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
        files += [(name, "svg", [svg]) for name, svg in results.figures(run, metric=metric).items()]
    for path in results.write_exports(files, out or folder / "export", force):
        _terminal().say(str(path))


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
    run, catalogue, terminal = results.read_run(folder), _catalogue(plugin), _terminal()
    results.check_metric(run, metric)
    joined = results.import_scores(run, scores, name=name, distances=distances, catalogue=catalogue)
    _say_verdicts(terminal, joined, metric)
    terminal.say()
    for old, new in zip(run.leaderboards, joined.leaderboards, strict=True):
        for entry in new.entries[len(old.entries) :]:
            standing = (ranking := new.ranking(new.deciding(metric).name))[entry.combination]
            place = f"rank {standing.rank}" if standing.rank else "not ranked"
            terminal.say(
                f"{entry.name} in {new.title}: {ranking.metric.name} {standing.score or 'not measured'}, {place}."
            )
    _write(terminal, joined, out, catalogue, metric, photographs)


def _chosen(
    run: "results.Run", names: list[str], metric: str | None
) -> "dict[results.Leaderboard, list[results.Combination]]":
    chosen, used = {}, {"every"}
    for board in run.leaderboards:
        shape, labels = board.truths[0].score_shape, board.truths[0].labels
        if shape is not None and shape[: labels.ndim] != labels.shape:
            _terminal().say(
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


def _labels(folders: list[Path]) -> list[str]:
    """The shortest endings of the paths that tell them apart."""
    paths = [folder.resolve() for folder in folders]
    for length in (1, 2):
        labels = ["/".join(path.parts[1:][-length:]) for path in paths]
        if len(set(labels)) == len(labels):
            return labels
    return [f"{path.name} ({place})" for place, path in enumerate(paths, 1)]


def _say_verdicts(terminal: "Terminal", run: "results.Run", metric: str | None) -> None:
    for board in run.leaderboards:
        terminal.say(f"\n{board.title}", "bold")
        for topic, sentence in board.ranking(board.deciding(metric).name).verdict.items():
            if topic in ("best", "ties", "baseline", "faults"):
                terminal.say(f"  {sentence}")


def _say_changes(terminal: "Terminal", changes: "Iterable[results.Change]") -> None:
    """Every regression, then the clearest of the other changes."""
    changes = sorted(
        changes, key=lambda each: (not each.regression, each.comparison.p_value if each.comparison else 1)
    )
    regressions, rows = sum(each.regression for each in changes), []
    for each in changes:
        found = each.comparison
        if each.broke or (found and found.first != found.second):
            better = found and found.significant and found.first_is_ahead
            finding = (
                "now fails"
                if each.broke
                else "worse"
                if each.regression
                else "better"
                if better
                else "within noise"
            )
            change = f"{each.metric} {found.difference:+.3f}" if found else ""
            rows.append((each.where, str(each.combination), each.later, change, finding))
    terminal.say(
        f"\nPaired results: {len(changes):,}. Changed: {len(rows):,}. Regressions: {regressions:,}.", "bold"
    )
    if rows:
        terminal.table(
            ("where", "combination", "run", "change [95%]", ""), rows[: max(regressions, _MOST_CHANGES)]
        )


def _write(
    terminal: "Terminal",
    run: "results.Run",
    out: Path,
    catalogue: "Catalogue",
    metric: str | None,
    photographs: bool,
) -> None:
    written = results.write_run(
        run, out, results.render(run, catalogue, metric=metric, photographs=photographs)
    )
    for line in (*written.notes, f"Report: {written.report}"):
        terminal.say(line)


def _catalogue(files: list[Path] | None) -> "Catalogue":
    from patchbench.registry.catalogue import Catalogue, installed

    catalogue = Catalogue(files) if files else installed()
    for broken in catalogue.broken:
        _terminal().say(f"Warning: {broken.source} failed to load. {broken.error}", "yellow")
    return catalogue


def _terminal() -> "Terminal":
    from patchbench.terminal import Terminal

    return Terminal()
