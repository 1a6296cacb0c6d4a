"""Naming the plugin behind a failure."""

import inspect
import re
from collections.abc import Iterable
from functools import cache
from typing import Any

from patchbench.registry.plugin import Choice
from patchbench.running.scheduler import Failure


def reason(failure: Failure, suspects: Iterable[Choice]) -> str:
    """One sentence with the plugin, the stage and the cause.

    Plugins call one another, as a model calls a similarity's own score map, so the deepest of `suspects` in
    the traceback comes before the plugin that the stage belongs to.
    """
    outcome, stage = failure.outcome, failure.stage
    if outcome.status == "skipped":
        return outcome.cause
    culprit = outcome.culprit or _deepest(outcome.traceback, list(suspects)) or stage.blame
    subject = f"The {culprit}" if culprit else "The cell"
    return f"{subject} failed in the stage '{stage.name}'. {outcome.cause}"


def _deepest(traceback: str, suspects: list[Choice]) -> Choice | None:
    frames = re.findall(r'File "(.+?)", line (\d+)', traceback)
    for file, line in frames if "most recent call first" in traceback else reversed(frames):
        for suspect in suspects:
            if any(file == place and int(line) in lines for place, lines in _places(suspect.plugin.target)):
                return suspect
    return None


@cache
def _places(target: Any) -> list[tuple[str, set[int | None]]]:
    """The file and lines of a function, or of each method of a class."""
    members = vars(target).values() if isinstance(target, type) else [target]
    codes = [member.__code__ for member in members if inspect.isfunction(member)]
    return [(code.co_filename, {line for *_, line in code.co_lines()}) for code in codes]
