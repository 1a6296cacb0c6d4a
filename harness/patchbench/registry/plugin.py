"""A plugin as the harness holds it, and a plugin with its parameters chosen."""

import importlib.util
import inspect
import re
import shlex
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from pathlib import Path
from types import GenericAlias
from typing import Any, get_type_hints

from patchbench.errors import UsageError, unknown_name
from patchbench.registry.declare import MARK
from patchbench.registry.names import format_name


@dataclass(frozen=True)
class Broken:
    """A plugin module that could not be imported."""

    source: str
    error: str

    @classmethod
    def of(cls, source: str, error: BaseException) -> "Broken":
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
        place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
        return cls(source, f"{type(error).__name__}: {error}{place}")


@dataclass(frozen=True, eq=False)
class Plugin:
    """A decorated function or class. `source` is the package or file that it came from."""

    kind: str
    name: str
    target: Callable[..., Any]
    traits: Mapping[str, Any]
    source: str = ""

    @property
    def summary(self) -> str:
        line = inspect.cleandoc(self.target.__doc__ or "").partition("\n")[0]
        # A dataclass without a docstring is given its signature as one.
        return "" if line.startswith(f"{getattr(self.target, '__name__', '')}(") else line

    @property
    def parameters(self) -> dict[str, Any]:
        """What users may set, with the defaults: every argument of the target that has one."""
        return {each.name: each.default for each in _arguments(self) if each.default is not each.empty}

    @property
    def lacks(self) -> str:
        """The command that installs what it requires, or nothing if all is there."""
        required = self.traits.get("requires", {}).items()
        missing = dict.fromkeys(
            package for module, package in required if not importlib.util.find_spec(module)
        )
        return shlex.join(["pip", "install", *missing]) if missing else ""

    @cached_property
    def tasks(self) -> tuple[str, ...]:
        """The tasks that it belongs to; none if it serves any."""
        tasks = self.traits.get("tasks") or ()
        return (tasks,) if isinstance(tasks, str) else tuple(tasks)

    @cached_property
    def family(self) -> str:
        """For a task, the one whose models and baselines it uses: its parent, if it inherits that one's `plan`."""
        planner = next(
            (each for each in getattr(self.target, "__mro__", ()) if "plan" in vars(each)), self.target
        )
        mark = getattr(planner, "__dict__", {}).get(MARK)
        return mark.name if mark and planner is not self.target else self.name

    def serves_task(self, task: "Plugin") -> bool:
        return self.serves(task.name) or self.serves(task.family)

    def serves(self, task: str) -> bool:
        return not self.tasks or task in self.tasks

    def choose(self, /, **parameters: Any) -> "Choice":
        """Fix some parameters, refusing unknown names and values of the wrong type."""
        open_ended = any(each.kind is each.VAR_KEYWORD for each in _arguments(self))
        for name in () if open_ended else parameters.keys() - self.parameters.keys():
            raise unknown_name(f"parameter of the {self.kind} {self.name}", name, self.parameters)
        return Choice(self, {name: self._checked(name, parameters[name]) for name in sorted(parameters)})

    def takes_list(self, name: str) -> bool:
        """Whether the parameter's own value is a sequence, going by its default or its annotation."""
        annotated = re.search(r"\b(tuple|list|Sequence)\b", str(_annotation(self, name)))
        return isinstance(self.parameters.get(name), list | tuple) or annotated is not None

    def _checked(self, name: str, value: Any) -> Any:
        from pydantic import ValidationError

        try:
            return _validator(self, name)([value])[0]
        except ValidationError as error:
            problem = error.errors()[0]["msg"]
            raise UsageError(f"The {self.kind} {self.name} got {name}={value!r}. {problem}.") from None


@dataclass(frozen=True, eq=False)
class Choice:
    """One value on an axis: a plugin, and the parameters that differ from its defaults."""

    plugin: Plugin
    parameters: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def label(self) -> str:
        """The name in results and on the command line, such as ``dncc[sigma=2]``."""
        # To scikit-learn, for one, max_features=1.0 is every feature and 1 is one.
        untyped = [name for name in self.parameters if _annotation(self.plugin, name) is Any]
        return format_name(self.plugin.name, self.parameters, untyped)

    def trait(self, name: str) -> Any:
        return self.plugin.traits[name]

    def build(self) -> Any:
        """A new instance of a class plugin, or a function plugin with its parameters bound."""
        target = self.plugin.target
        built = target(**self.parameters) if isinstance(target, type) else partial(target, **self.parameters)
        if self.plugin.kind == "baseline" and (isinstance(built, partial) or hasattr(built, "encode")):
            from patchbench.contracts.embedding import Embedding

            return Embedding(getattr(built, "encode", built), self.trait("colour"))
        return built

    def __str__(self) -> str:
        return f"{self.plugin.kind} {self.label}"


# A sweep asks these of one plugin for every value. They are not kept on the plugin, which travels to workers.


@lru_cache
def _arguments(plugin: Plugin) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(plugin.target).parameters.values())
    except ValueError:  # Written in C.
        return []


@lru_cache
def _annotation(plugin: Plugin, name: str) -> Any:
    annotated = plugin.target.__init__ if isinstance(plugin.target, type) else plugin.target  # type: ignore[misc]
    try:
        return get_type_hints(annotated, include_extras=True).get(name, Any)
    except (NameError, TypeError):
        return Any  # An annotation that cannot be evaluated promises nothing.


@lru_cache
def _validator(plugin: Plugin, name: str) -> Callable[[list[Any]], Any]:
    """It takes the value in a list, because a bare dataclass would refuse the configuration."""
    from pydantic import ConfigDict, TypeAdapter

    config = ConfigDict(coerce_numbers_to_str=True, arbitrary_types_allowed=True, allow_inf_nan=False)
    wrapped: Any = GenericAlias(tuple, _annotation(plugin, name))
    return TypeAdapter(wrapped, config=config).validate_python
