"""Calling a section with the arguments that it names."""

import inspect
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from patchbench import Plugin
from patchbench.errors import unknown_name

_ARGUMENTS = ("run", "board", "ranking", "metric")


def in_order(sections: Iterable[Plugin]) -> list[Plugin]:
    def place(section: Plugin) -> tuple[float, str]:
        order = section.traits["order"]
        return order if isinstance(order, int | float) else 100, section.name

    return sorted(sections, key=place)


def title_of(section: Plugin) -> str:
    return str(section.traits["title"] or section.name.replace("_", " ").replace("-", " ").capitalize())


def needs(section: Plugin) -> list[str]:
    arguments = inspect.signature(section.target).parameters.values()
    return [each.name for each in arguments if each.name in _ARGUMENTS or each.default is each.empty]


def is_for_leaderboards(section: Plugin) -> bool:
    return bool({"board", "ranking", "metric"}.intersection(needs(section)))


def call(section: Plugin, available: Mapping[str, object]) -> Any:
    for name in needs(section):
        if name not in _ARGUMENTS:
            raise unknown_name("argument of a section", name, _ARGUMENTS)
    return section.target(**{name: available[name] for name in needs(section)})


def blocks_in(returned: Any) -> Iterator[object]:
    """Nothing, one block or several, or a function that returns any of those."""
    returned = returned() if callable(returned) else returned
    if isinstance(returned, Iterable) and not isinstance(returned, str):
        yield from returned
    elif returned is not None:
        yield returned
