"""The decorators that mark a function or class as a plugin.

A decorator leaves a mark on its target and returns it unchanged. Nothing is registered until the harness
looks through the module, as pytest looks for fixtures.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar, overload

from patchbench.errors import PluginError, unknown_name

Target = TypeVar("Target", bound=Callable[..., Any])
MARK = "__patchbench__"


@dataclass(frozen=True)
class Declaration:
    kind: str
    name: str
    traits: Mapping[str, Any]


class Kind:
    """The decorator for one kind of plugin. `traits` are what it accepts, with their defaults.

    Every kind also accepts ``requires``: for each optional module that the plugin imports, what pip must install.
    """

    def __init__(self, kind: str, **traits: Any) -> None:
        self.kind = kind
        self.traits: dict[str, Any] = traits | {"requires": {}}
        KINDS[kind] = self

    @overload
    def __call__(self, target: Target, /) -> Target: ...
    @overload
    def __call__(self, /, *, name: str | None = None, **traits: Any) -> Callable[[Target], Target]: ...
    def __call__(self, target: Any = None, /, *, name: str | None = None, **traits: Any) -> Any:
        for trait in traits.keys() - self.traits.keys():
            raise unknown_name(f"argument of @patchbench.{self.kind}", trait, ["name", *self.traits])

        if name is not None and not re.fullmatch(r"\w[\w.+-]*", str(name)):
            raise PluginError(
                f"A {self.kind} cannot be named {name!r}. Use letters, digits and - _ . + alone."
            )

        def mark(target: Target) -> Target:
            if not callable(target) or not hasattr(target, "__dict__"):
                raise PluginError(
                    f"@patchbench.{self.kind} goes on a function or a class, not on {target!r}. "
                    f"To name the plugin, write @patchbench.{self.kind}(name=...)."
                )
            setattr(target, MARK, Declaration(self.kind, name or name_of(target), self.traits | traits))
            return target

        return mark if target is None else mark(target)


def name_of(target: Callable[..., Any]) -> str:
    """A function keeps its name; the class ``NaiveBayes`` becomes ``naive-bayes``."""
    if isinstance(target, type):
        return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", target.__name__).lower()
    return getattr(target, "__name__", type(target).__name__).strip("<>")


KINDS: dict[str, Kind] = {}

similarity = Kind("similarity", colour=False, stride=1, cells=None, pointwise=False)
model = Kind("model", tasks=())
selector = Kind("selector")
classifier = Kind("classifier", reads="scores")
baseline = Kind("baseline", tasks=(), colour=False)
dataset = Kind("dataset", fetch=None)
task = Kind("task", automatic=True)
metric = Kind("metric", title=None, higher_is_better=True, reads="samples", chance=None)
section = Kind("section", title=None, order=100)
preset = Kind("preset")
