"""A plugin as the harness holds it, and a plugin with its parameters chosen."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, get_type_hints

from patchbench.errors import UsageError, unknown_name
from patchbench.registry.names import format_name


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
        return (inspect.getdoc(self.target) or "").partition("\n")[0]

    @property
    def parameters(self) -> dict[str, Any]:
        """What users may set, with the defaults: every argument of the target that has one."""
        arguments = inspect.signature(self.target).parameters.values()
        return {each.name: each.default for each in arguments if each.default is not each.empty}

    def serves(self, task: str) -> bool:
        tasks = self.traits.get("tasks") or task
        return task == tasks if isinstance(tasks, str) else task in tasks

    def choose(self, /, **parameters: Any) -> "Choice":
        """Fix some parameters, refusing unknown names and values of the wrong type."""
        for name in parameters.keys() - self.parameters.keys():
            raise unknown_name(f"parameter of the {self.kind} {self.name}", name, self.parameters)
        return Choice(self, {name: self._checked(name, parameters[name]) for name in sorted(parameters)})

    def takes_list(self, name: str) -> bool:
        """Whether the parameter's own value is a sequence, going by its default or its annotation."""
        annotated = re.search(r"\b(tuple|list|Sequence)\b", str(self._annotation(name)))
        return isinstance(self.parameters.get(name), list | tuple) or annotated is not None

    def _annotation(self, name: str) -> Any:
        annotated = self.target.__init__ if isinstance(self.target, type) else self.target  # type: ignore[misc]
        try:
            return get_type_hints(annotated, include_extras=True).get(name, Any)
        except NameError:
            return Any  # An annotation that cannot be evaluated promises nothing.

    def _checked(self, name: str, value: Any) -> Any:
        from pydantic import ConfigDict, TypeAdapter, ValidationError

        config = ConfigDict(coerce_numbers_to_str=True, arbitrary_types_allowed=True, allow_inf_nan=False)
        try:
            return TypeAdapter(tuple[self._annotation(name)], config=config).validate_python([value])[0]  # type: ignore[misc]
        except ValidationError as error:
            problem = error.errors()[0]["msg"]
            raise UsageError(f"The {self.kind} {self.name} got {name}={value!r}. {problem}.") from None


@dataclass(frozen=True, eq=False)
class Choice:
    """One value on an axis: a plugin, and the parameters that differ from its defaults."""

    plugin: Plugin
    parameters: Mapping[str, Any] = field(default_factory=dict)

    @property
    def label(self) -> str:
        """The name in results and on the command line, such as ``dncc[sigma=2]``."""
        return format_name(self.plugin.name, self.parameters)

    def trait(self, name: str) -> Any:
        return self.plugin.traits[name]

    def build(self) -> Any:
        """A new instance of a class plugin, or a function plugin with its parameters bound."""
        target = self.plugin.target
        return target(**self.parameters) if isinstance(target, type) else partial(target, **self.parameters)

    def __str__(self) -> str:
        return f"{self.plugin.kind} {self.label}"
