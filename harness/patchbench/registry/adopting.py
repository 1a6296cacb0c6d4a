"""Taking whatever object a user puts on an axis as a plugin of that axis's kind."""

import inspect
import re
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np

from patchbench.errors import UsageError
from patchbench.registry.declare import KINDS, name_of
from patchbench.registry.plugin import Choice, Plugin
from patchbench.registry.scanning import declared


def adopt(kind: str, wanted: Any) -> Choice:
    """`wanted` is a function or a class, decorated or not; a `functools.partial` of one; or an instance."""
    if isinstance(wanted, Choice):
        _of_kind(kind, wanted.plugin)
        return wanted
    if plugin := declared(wanted):
        return _of_kind(kind, plugin).choose()
    if isinstance(wanted, partial) and not wanted.args:
        return adopt(kind, wanted.func).plugin.choose(**wanted.keywords)
    if callable(wanted) and hasattr(wanted, "__name__"):
        return Plugin(kind, name_of(wanted), wanted, KINDS[kind].traits).choose()
    if kind == "classifier" and hasattr(wanted, "fit") and not declared(type(wanted)):
        return Plugin(kind, _estimator_name(wanted), Prototype(wanted), KINDS[kind].traits).choose()
    if type(wanted).__module__.partition(".")[0] in ("builtins", "functools", "numpy", "pathlib"):
        raise UsageError(f"A {kind} is a name, a function, a class or an instance, not {wanted!r:.80}.")
    return _rebuilt(adopt(kind, type(wanted)).plugin, wanted)


def spelling(wanted: Any) -> str:
    """What a run's record calls such an object, before its kind is known."""
    plugin = declared(wanted) or declared(type(wanted)) or declared(getattr(wanted, "func", None))
    try:
        return adopt(plugin.kind if plugin else "classifier", wanted).label
    except UsageError:
        return str(wanted)


class Prototype:
    """An estimator that the user has made. Every cell gets an unfitted copy."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def __call__(self) -> Any:
        from sklearn.base import clone

        return clone(self.estimator) if hasattr(self.estimator, "get_params") else deepcopy(self.estimator)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Prototype) and other.estimator is self.estimator

    def __hash__(self) -> int:
        return id(self.estimator)


def _of_kind(kind: str, plugin: Plugin) -> Plugin:
    if plugin.kind != kind:
        raise UsageError(f"{plugin.name} is a {plugin.kind}, not a {kind}.")
    return plugin


def _rebuilt(plugin: Plugin, instance: Any) -> Choice:
    """The harness builds a new instance for each use, so it needs to read the arguments back from this one."""
    for name, argument in inspect.signature(plugin.target).parameters.items():
        if argument.default is argument.empty or not hasattr(instance, name):
            raise UsageError(
                f"An instance of {type(instance).__name__} cannot serve as a {plugin.kind}, because every argument "
                f"needs a default and an attribute of its name, and {name!r} has not. Pass the class or a function."
            )
    values = {name: getattr(instance, name) for name in plugin.parameters}
    changed = [
        name for name, default in plugin.parameters.items() if not np.array_equal(values[name], default)
    ]
    return plugin.choose(**{name: values[name] for name in changed})


def _estimator_name(estimator: Any) -> str:
    """``SVC(C=10)``, or ``StandardScaler+SVC(C=10)`` for a pipeline."""
    if hasattr(estimator, "steps"):
        return "+".join(_estimator_name(step) for _, step in estimator.steps)
    if repr(estimator) == object.__repr__(estimator):
        return name_of(type(estimator))
    return re.sub(r" at 0x\w+|\s+|\(\)", "", repr(estimator))
