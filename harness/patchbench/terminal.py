"""Everything that patchbench prints goes through here, so that users' text is never read as markup."""

import os
import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, TextIO, TypeAlias

import typer

if TYPE_CHECKING:
    from patchbench.running.jobs import Outcome
    from patchbench.stages import Stage

Finished: TypeAlias = Callable[["Stage", "Outcome | None"], None]
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_LOG_SECONDS = 30


class Terminal:
    """It prints through Typer, which is loaded already. Rich is imported only to draw bars."""

    def __init__(self, quiet: bool = False, errors: bool = False) -> None:
        self._quiet, self._errors = quiet, errors
        self._encoding = getattr(self._stream, "encoding", None) or "utf-8"

    @property
    def _stream(self) -> TextIO:
        """Looked up each time, because the bars replace it while they show."""
        return sys.stderr if self._errors else sys.stdout

    def say(self, text: str = "", style: str = "") -> None:
        """`style` is ``bold``, ``dim`` or a colour."""
        if self._quiet:
            return
        text = _CONTROL.sub("?", text).encode(self._encoding, "backslashreplace").decode(self._encoding)
        if style and not os.environ.get("NO_COLOR"):
            text = typer.style(text, **({style: True} if style in ("bold", "dim") else {"fg": style}))
        typer.echo(text, self._stream)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[str]], indent: int = 2) -> None:
        """Columns as wide as their contents: no name is ever cut short or wrapped."""
        lines = [header, *rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        first, *rest = (" " * indent + "  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        self.say(first, "bold")
        if rest:
            self.say("\n".join(rest))

    @contextmanager
    def progress(self, stages: Sequence["Stage"], live: bool = True) -> Iterator[Finished]:
        """A bar for each kind of stage or, where output is piped, a line now and then."""
        live = live and not self._quiet and sys.stdout is not None and sys.stdout.isatty()
        with _bars(stages) if live else nullcontext(lambda _: None) as advance:
            done, logged = 0, time.monotonic()

            def finished(stage: "Stage", outcome: "Outcome | None") -> None:
                nonlocal done, logged
                advance(stage)
                done += 1
                if outcome and outcome.output:
                    self.say(outcome.output.rstrip(), "dim")
                if not live and time.monotonic() - logged > _LOG_SECONDS:
                    self.say(f"  {done:,} of {len(stages):,} stages")
                    logged = time.monotonic()

            yield finished


@contextmanager
def _bars(stages: Sequence["Stage"]) -> Iterator[Callable[["Stage"], None]]:
    """What is printed meanwhile appears above them."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("  {task.description}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    console = Console(soft_wrap=True, highlight=False)
    with Progress(*columns, console=console, transient=True, refresh_per_second=4) as bars:
        tasks = {name: bars.add_task(name, total=n) for name, n in Counter(s.name for s in stages).items()}
        yield lambda stage: bars.advance(tasks[stage.name])
