"""Everything that patchbench prints goes through here, so that users' text is never read as markup."""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeAlias

from rich.console import Console
from rich.text import Text

if TYPE_CHECKING:
    from patchbench.running.jobs import Outcome
    from patchbench.stages import Stage

Finished: TypeAlias = Callable[["Stage", "Outcome | None"], None]
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_LOG_SECONDS = 30


class Terminal:
    def __init__(self, quiet: bool = False, errors: bool = False) -> None:
        self._console = Console(quiet=quiet, stderr=errors, soft_wrap=True, highlight=False)

    def say(self, text: str = "", style: str = "") -> None:
        encoding = self._console.encoding
        printable = _CONTROL.sub("?", text).encode(encoding, "backslashreplace").decode(encoding)
        self._console.print(Text(printable, style))

    def table(self, header: Sequence[str], rows: Iterable[Sequence[str]], indent: int = 2) -> None:
        """Columns as wide as their contents: no name is ever cut short or wrapped."""
        lines = [header, *rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        for line in lines:
            cells = (cell.ljust(width) for cell, width in zip(line, widths, strict=True))
            self.say(" " * indent + "  ".join(cells).rstrip(), "bold" if line is header else "")

    @contextmanager
    def progress(self, stages: Sequence["Stage"], live: bool = True) -> Iterator[Finished]:
        """A bar for each kind of stage or, where output is piped, a line now and then."""
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

        live = live and self._console.is_terminal
        columns = TextColumn("  {task.description}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
        with Progress(
            *columns, console=self._console, transient=True, disable=not live, refresh_per_second=4
        ) as bars:
            tasks = {
                name: bars.add_task(name, total=n) for name, n in Counter(s.name for s in stages).items()
            }
            done, logged = 0, time.monotonic()

            def finished(stage: "Stage", outcome: "Outcome | None") -> None:
                nonlocal done, logged
                bars.advance(tasks[stage.name])
                done += 1
                if outcome and outcome.output:
                    self.say(outcome.output.rstrip(), "dim")
                if not live and time.monotonic() - logged > _LOG_SECONDS:
                    self.say(f"  {done:,} of {len(stages):,} stages")
                    logged = time.monotonic()

            yield finished
