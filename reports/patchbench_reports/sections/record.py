"""What a reviewer needs to check the run and to repeat it."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import patchbench
from patchbench.data import counted
from patchbench.evaluation import FOLDS
from patchbench.exhibits import Table
from patchbench.results import FAULTS
from patchbench.sections import Block, Caution, Folded, Verbatim

if TYPE_CHECKING:
    from patchbench.results import Cell, Leaderboard, Problem, Run, Status

_REASONS, _EXAMPLES, _TRACEBACK = 40, 10, 10_000


@patchbench.section(title="Protocol", order=80)
def protocol(board: "Leaderboard") -> Iterator[Block]:
    """How the task ran and how it was judged."""
    first, splits = board.problems[0], len(board.problems)
    means = "Scores are from one split." if splits == 1 else f"Scores are means over {splits} splits."
    training = "" if splits == 1 else ", plus the spread between splits, widened for their overlap"
    yield (
        f"{first.protocol} {means} Intervals are at 95%, from a jackknife over up to {FOLDS} folds of the tested "
        f"identities, groups or images{training}. Comparisons are paired on the same samples, and ties with the "
        "best allow for the number of combinations."
    )
    metrics = tuple(
        (each.title, each.name, "higher" if each.higher_is_better else "lower", each.summary)
        for each in board.metrics
    )
    tables = [Table("Metrics", "", ("Metric", "Name", "Better", "Definition"), metrics)]
    if first.settings:
        tables.append(_pairs("Settings of the task", "Setting", first.settings))
    yield Folded("Metrics and settings", tables)


@patchbench.section(title="Cells that did not run", order=82)
def faults(run: "Run") -> Iterator[Block]:
    """Failed and skipped cells, by their reasons."""
    groups: dict[tuple[Status, str], list[tuple[Problem, Cell]]] = defaultdict(list)
    for problem in run.problems:
        for cell in problem.cells:
            if cell.status != "ok":
                groups[cell.status, cell.reason].append((problem, cell))
    keys = sorted(groups, key=lambda key: (list(FAULTS).index(key[0]), -len(groups[key])))
    for status, reason in keys[:_REASONS]:
        cells = groups[status, reason]
        lines = [
            f"{problem.task} on {problem.dataset}, {problem.name}, split {problem.number}: {cell.combination}"
            for problem, cell in cells[:_EXAMPLES]
        ]
        if len(cells) > _EXAMPLES:
            lines.append(f"and {len(cells) - _EXAMPLES:,} more")
        texts = filter(None, ("\n".join(lines), cells[0][1].traceback[-_TRACEBACK:]))
        yield Folded(f"{counted(len(cells), 'cell')} {FAULTS[status]}: {reason}", map(Verbatim, texts))
    if len(keys) > _REASONS:
        yield f"The other {counted(len(keys) - _REASONS, 'reason')} can be found in results.csv."


@patchbench.section(title="Data", order=85)
def data(run: "Run") -> Iterator[Block]:
    """Each data set's credit, contents and warnings."""
    for each in run.datasets:
        credit = f"Credit: {each.credit.rstrip('.')}." if each.credit else ""
        yield " ".join([f"{each.name}{' (generated)' if each.generated else ''}:", *each.notes, credit])
        yield from map(Caution, each.warnings)


@patchbench.section(title="Reproduce", order=90)
def reproduce(run: "Run") -> Iterator[Block]:
    """The command, the configuration and the environment."""
    yield "This command repeats the run:"
    yield Verbatim(run.command)
    yield Folded("The configuration, with every default", [Verbatim(json.dumps(run.configuration, indent=2))])
    parts = {**run.environment, "digests of the plugins' code": run.plugins}
    tables = [
        _pairs(name.capitalize(), "Name", part) for name, part in parts.items() if isinstance(part, Mapping)
    ]
    yield Folded("Hardware, versions and plugins", tables)


def _pairs(title: str, heading: str, values: Mapping[str, object]) -> Table:
    return Table(title, "", (heading, "Value"), tuple((name, str(value)) for name, value in values.items()))
