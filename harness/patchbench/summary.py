"""What a run tells the terminal, before and after its work."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from patchbench.data import counted
from patchbench.planning.explaining import Ingredients
from patchbench.planning.keys import Keys
from patchbench.planning.problems import PlannedCell, PlannedProblem
from patchbench.registry.names import format_name
from patchbench.results import FAULTS, Leaderboard, Run, Written, duration, portable
from patchbench.running.scheduler import Schedule
from patchbench.terminal import Terminal

_LEADERS = 10


def announce_problems(terminal: Terminal, problems: Sequence[PlannedProblem]) -> None:
    for dataset in dict.fromkeys(problem.dataset for problem in problems):
        terminal.say(dataset.name + (" (generated data)" if dataset.generated else ""), "bold")
        for note in dataset.notes:
            terminal.say(f"  {note}")
        for warning in dataset.warnings:
            terminal.say(f"  Warning: {warning}", "yellow")
        own = [problem for problem in problems if problem.dataset is dataset]
        for line in dict.fromkeys(
            format_name(each.task.plugin.name, each.plan.settings) for each in own if each.plan
        ):
            terminal.say(f"  {line}")


def announce_work(
    terminal: Terminal, problems: Sequence[PlannedProblem], schedule: Schedule, keys: Keys
) -> None:
    states = Counter(_state(cell, schedule, keys) for problem in problems for cell in problem.cells)
    parts = ", ".join(f"{count:,} {state}" for state, count in sorted(states.items()))
    terminal.say(
        f"{counted(states.total(), 'cell')}: {parts}. {counted(len(schedule.missing), 'stage')} to compute."
    )


def announce_dry_run(
    terminal: Terminal,
    problems: Sequence[PlannedProblem],
    schedule: Schedule,
    keys: Keys,
    ingredients: Ingredients,
) -> None:
    tables: dict[str, dict[tuple[str, str, str], list[int]]] = defaultdict(lambda: defaultdict(list))
    for problem in problems:
        for cell in problem.cells:
            state, why = _state(cell, schedule, keys), cell.skipped
            if state == "to run":
                files = [
                    file for stage in cell.stages if (file := schedule.changed_files.get(keys.of(stage)))
                ]
                why = f"the file {files[0]} changed" if files else ingredients.why_missing(problem, cell)
            title = f"{problem.task.label} on {problem.dataset.name} ({problem.name})"
            tables[title][str(cell.entry.combination), state, why].append(problem.number)
    for title, rows in tables.items():
        terminal.say(f"\n{title}", "bold")
        lines = [
            (name, ",".join(map(str, splits)), state, why) for (name, state, why), splits in rows.items()
        ]
        terminal.table(("combination", "splits", "state", "why"), lines)
    if stages := Counter(stage.name for stage in schedule.missing.values()):
        terminal.say("\nStages to compute", "bold")
        terminal.table(("stage", "count"), [(name, f"{count:,}") for name, count in stages.items()])
    terminal.say()


def announce_differences(terminal: Terminal, differences: Sequence[str]) -> None:
    terminal.say(
        f"\nAgainst the run whose splits were reused:{'' if differences else ' no difference.'}", "bold"
    )
    for difference in differences:
        terminal.say(f"  {difference}")


def announce_results(
    terminal: Terminal, run: Run, metric: str | None, written: Written, seconds: float
) -> None:
    for board in portable(run).leaderboards:
        _announce_ranking(terminal, board, metric)
    _announce_troubles(terminal, run)
    terminal.say()
    for note in written.notes:
        terminal.say(note)
    terminal.say(f"Done in {seconds:.1f} s. Report: {written.report}", "bold")


def _announce_ranking(terminal: Terminal, board: Leaderboard, metric: str | None) -> None:
    """The leading combinations and every baseline."""
    ranking = board.ranking(board.deciding(metric).name)
    scored = [each for each in ranking.standings if each.score]
    rows = [
        (
            f"{each.rank or '-'}{'*' * each.tied}",
            each.name + " (baseline)" * each.entry.baseline,
            str(each.score),
            duration(each.entry.train_seconds),
            duration(each.entry.query_seconds),
        )
        for place, each in enumerate(scored)
        if place < _LEADERS or each.entry.baseline
    ]
    terminal.say(f"\n{board.title}", "bold")
    if rows:
        terminal.table(("rank", "combination", f"{ranking.metric.name} [95%]", "training", "query"), rows)
        tied = f"{len(ranking.tied)} of {len(scored)}, or {len(ranking.close)} when compared one at a time"
        terminal.say(f"  * The best, and those that cannot be told from it: {tied}.", "dim")


def _announce_troubles(terminal: Terminal, run: Run) -> None:
    cells = [cell for problem in run.problems for cell in problem.cells if cell.status != "ok"]
    tracebacks = {cell.reason: cell.traceback for cell in cells}
    for (status, reason), count in Counter((cell.status, cell.reason) for cell in cells).items():
        terminal.say(
            f"\n{counted(count, 'cell')} {FAULTS[status]}: {reason}",
            "yellow" if status == "skipped" else "red",
        )
        if tracebacks[reason]:
            terminal.say(tracebacks[reason].rstrip(), "dim")


def _state(cell: PlannedCell, schedule: Schedule, keys: Keys) -> str:
    if not cell.stages:
        return "skipped"
    return "to run" if any(keys.of(stage) in schedule.missing for stage in cell.stages) else "cached"
