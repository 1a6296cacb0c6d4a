"""A plugin's time beside that of the built-in of its kind, on the same work."""

import time
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from patchbench.checks.plans import PlanRig
from patchbench.checks.promises import as_in_a_run
from patchbench.checks.rig import Rig
from patchbench.checks.subjects import resolve, rigs
from patchbench.registry.catalogue import Catalogue

_ENOUGH_SECONDS, _MOST_ROUNDS = 0.3, 10


def workloads(
    plugin: Any, *, kind: str | None = None, dataset: Any = None
) -> dict[str, Callable[[], object]]:
    """For pytest-benchmark: the work that ``check-plugin`` times, by the plugin and by the built-in beside it.

    The first call of each makes its inputs, and may compile.
    """
    choices, catalogue = resolve(plugin, kind)
    own = [rig for choice in choices for rig in rigs(choice, catalogue, dataset)]
    return {
        each.title: workload(each) for rig in own for each in (rig, beside(rig, catalogue, dataset)) if each
    }


def workload(rig: Rig) -> Callable[[], object]:
    inputs = cache(partial(rig.inputs, "ordinary"))
    return lambda: rig.output(inputs())


def beside(rig: Rig, catalogue: Catalogue, dataset: Any = None) -> Rig | None:
    """The same rig around the built-in, unless that is the plugin itself."""
    if rig.reference in (None, rig.choice.label):
        return None
    if isinstance(rig, PlanRig):
        other = catalogue.choose(rig.choice.plugin.kind, rig.reference, rig.task.plugin.name)
        return PlanRig(other, rig.task, catalogue, dataset)
    return next(rigs(catalogue.choose(rig.choice.plugin.kind, rig.reference), catalogue))


def seconds(rig: Rig) -> float:
    """The least time of a few rounds, after a warm-up. Windows counts a processor's time too coarsely for this."""
    work, rounds = workload(rig), list[float]()
    with as_in_a_run():
        work()
        while sum(rounds) < _ENOUGH_SECONDS and len(rounds) < _MOST_ROUNDS:
            start = time.perf_counter()
            work()
            rounds.append(time.perf_counter() - start)
    return min(rounds)
