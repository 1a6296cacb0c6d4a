"""Stages: calls that are described now, and made later in a worker, once for all who ask for them.

A stage's arguments may hold other stages, alone or in lists, tuples and dictionaries. The function receives
their results. It must depend on nothing but its arguments, because they and its code are its cache key.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from patchbench.registry.plugin import Choice


@dataclass(frozen=True, eq=False)
class Stage:
    function: Callable[..., Any]
    arguments: Mapping[str, Any]
    blame: Choice | None = None
    share: float = 0

    @property
    def name(self) -> str:
        return self.function.__name__.strip("_").replace("_", " ")

    @cached_property
    def needs(self) -> tuple["Stage", ...]:
        return tuple(dict.fromkeys(_stages_in(self.arguments.values())))

    @cached_property
    def lineage(self) -> frozenset["Stage"]:
        """This stage and all that it rests on."""
        return frozenset([self]).union(*(need.lineage for need in self.needs))


@dataclass(frozen=True, eq=False)
class Inline:
    function: Callable[..., Any]
    arguments: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Later:
    value: Any


@dataclass(frozen=True, eq=False)
class Keyed:
    value: Any
    key: Any


def stage(
    function: Callable[..., Any], /, *, blame: Choice | None = None, share: float = 0, **arguments: Any
) -> Stage:
    """Describe ``function(**arguments)``.

    `blame` is the plugin to name if it fails and the traceback points to no other.
    `share` is the fraction of its time that a cell would spend on training if it ran alone.
    """
    return Stage(function, arguments, blame, share)


def inline(function: Callable[..., Any], /, **arguments: Any) -> Inline:
    """An argument that is too cheap to cache: the stage that takes it makes the call first."""
    return Inline(function, arguments)


def later(value: Stage | Inline) -> Later:
    """An argument that arrives as a function to call, so that blocks can be loaded one at a time."""
    return Later(value)


def keyed(value: Any, *, by: Any) -> Keyed:
    """An argument that enters the cache key as `by`, which must determine all that the stage uses of it."""
    return Keyed(value, by)


def _stages_in(values: Iterable[Any]) -> list[Stage]:
    found = []
    for value in values:
        kind = type(value)
        if kind is Stage:
            found.append(value)
        elif kind is Inline:
            found += _stages_in(value.arguments.values())
        elif kind is Later:
            found += _stages_in([value.value])
        elif kind is list or kind is tuple or kind is dict:
            found += _stages_in(value.values() if kind is dict else value)
    return found


def replace_stages(value: Any, replace: Callable[[Stage], Any]) -> Any:
    """A copy of an argument with ``replace(stage)`` for each stage in it."""
    kind = type(value)
    if kind is Stage:
        return replace(value)
    if kind is Inline:
        return Inline(value.function, replace_stages(value.arguments, replace))
    if kind is Later:
        return Later(replace_stages(value.value, replace))
    if kind is list or kind is tuple:
        return kind([replace_stages(item, replace) for item in value])
    if kind is dict:
        return {name: replace_stages(item, replace) for name, item in value.items()}
    return value
