"""Naming the plugin behind a failure."""

import inspect
import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import Any

from patchbench.registry.plugin import Choice, Plugin
from patchbench.running.scheduler import Failure
from patchbench.stages.graph import Inline, Keyed, Later, Stage


def reason(failure: Failure, suspects: Iterable[Choice]) -> str:
    """One sentence with the plugin, the stage and the cause.

    Plugins call one another, as a model calls a similarity's own score map, so the deepest of `suspects` in
    the traceback comes before the plugin that the stage belongs to.
    """
    outcome, stage = failure.outcome, failure.stage
    if outcome.status == "skipped":
        return outcome.cause
    given = _given(stage)
    present = [suspect for suspect in suspects if suspect.plugin in given]
    culprit = outcome.culprit or _deepest(outcome.traceback, present) or stage.blame
    subject = f"The {culprit}" if culprit else "The cell"
    return f"{subject} failed in the stage '{stage.name}'. {outcome.cause}"


@lru_cache
def _given(stage: Stage) -> set[Plugin]:
    """The plugins that can have reached a stage."""
    return {choice.plugin for each in stage.lineage for choice in _choices([each.blame, each.arguments])}


def _choices(value: Any) -> Iterator[Choice]:
    match value:
        case Choice():
            yield value
        case Inline():
            yield from _choices(value.arguments)
        case Later() | Keyed():
            yield from _choices(value.value)
        case list() | tuple() | dict():
            for item in value.values() if isinstance(value, dict) else value:
                yield from _choices(item)


def _deepest(traceback: str, suspects: list[Choice]) -> Choice | None:
    frames = re.findall(r'File "(.+?)", line (\d+)', traceback)
    for file, line in frames if "most recent call first" in traceback else reversed(frames):
        found = [
            suspect
            for suspect in suspects
            if any(file == place and int(line) in lines for place, lines in _places(suspect.plugin.target))
        ]
        if len({suspect.plugin for suspect in found}) == 1:  # A shared decorator or base class tells nothing.
            return found[0]
    return None


@cache
def _places(target: Any) -> list[tuple[str, set[int | None]]]:
    """The file and lines of a function, or of each method of a class."""
    bases = target.__mro__ if isinstance(target, type) else ()
    members = [member for base in bases for member in vars(base).values()] or [target]
    functions = (inspect.unwrap(member) for member in members if callable(member))
    codes = [function.__code__ for function in functions if inspect.isfunction(function)]
    return [(code.co_filename, {line for *_, line in code.co_lines()}) for code in codes]
