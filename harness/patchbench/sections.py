"""What a section of the report is given, and what it may return.

A section is a function. It names what it needs, as a test names its fixtures, and returns or yields blocks::

    @patchbench.section(title="Podium", order=25)
    def podium(ranking):
        rows = tuple((each.name, str(each.score)) for each in ranking.standings[:3])
        yield Table("The first three", "With 95% intervals.", ("Combination", ranking.metric.title), rows)

``run``
    The whole `Run`. A section that takes nothing else is drawn once, below the leaderboards.
``board``
    A `Leaderboard`. The section is drawn for each task, data set and target.
``ranking``
    A `Ranking` of that leaderboard. The section is drawn for each metric, and the reader sees the one that decides.
``metric``
    The name of the metric that the leaderboard opens with, for a section that is too large to draw for each.

A block is an exhibit of `patchbench.exhibits`, a string for a paragraph, or one of the classes below. The report
draws it, and all its text stays text. A panel's image may be a sample's index only in a section that is
drawn for a leaderboard. In a table, the cells ``holds``, ``fails`` and ``undecided`` are set off by a sign.

A section that returns nothing, or raises `patchbench.Skip`, is left out, heading and all. Any other error costs only
that section, and the page says so. Sections are drawn by rising `order`: the built-in ones run from 10 to 90, and the
default is 100.
"""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from patchbench.errors import PluginError, unknown_name
from patchbench.exhibits import Exhibit

_ARGUMENTS = ("run", "board", "ranking", "metric")


@dataclass(frozen=True)
class Caution:
    """A paragraph that the reader must not miss."""

    text: str


@dataclass(frozen=True)
class Verbatim:
    """A command or a traceback, with its spaces and lines kept."""

    text: str


@dataclass(frozen=True, eq=False)
class Folded:
    """Blocks that stay closed under `title` until the reader opens them."""

    title: str
    blocks: "Iterable[Block]"


@dataclass(frozen=True, eq=False)
class Menu:
    """Alternatives, of which the reader sees one at a time.

    Put the most useful first. They are drawn in order until the menu has had its share of the page, which then says
    how many it left out, so give a function for an alternative that is slow to make.
    """

    label: str
    options: "Mapping[str, Iterable[Block] | Callable[[], Iterable[Block]]]"


class Native:
    """The base of blocks that the report's own package adds for its own sections, such as the sortable table."""


Block: TypeAlias = str | Exhibit | Caution | Verbatim | Folded | Menu | Native


def needs(section: Callable[..., Any]) -> list[str]:
    """The arguments that it must be given."""
    arguments = inspect.signature(section).parameters.values()
    return [each.name for each in arguments if each.name in _ARGUMENTS or each.default is each.empty]


def is_for_leaderboards(section: Callable[..., Any]) -> bool:
    return bool({"board", "ranking", "metric"}.intersection(needs(section)))


def call(section: Callable[..., Any], available: Mapping[str, object]) -> Any:
    """Call it with what it `needs`."""
    for name in needs(section):
        if name not in _ARGUMENTS:
            raise PluginError(str(unknown_name("argument of a section", name, _ARGUMENTS)))
    return section(**{name: available[name] for name in needs(section)})


def blocks_in(returned: Any) -> Iterator[object]:
    """Nothing, one block or several, or a function that returns any of those."""
    returned = returned() if callable(returned) else returned
    if isinstance(returned, Iterable) and not isinstance(returned, str):
        yield from returned
    elif returned is not None:
        yield returned
