"""Every pluggy hook. Most plugins need none: a decorated function in a plugin module is enough."""

from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import pluggy

from patchbench.registry.plugin import Plugin

if TYPE_CHECKING:
    from patchbench.data import Dataset
    from patchbench.results import Run

hookspec = pluggy.HookspecMarker("patchbench")
hookimpl = pluggy.HookimplMarker("patchbench")


@hookspec
def patchbench_collect(module: ModuleType) -> Iterable[Plugin] | None:
    """Return more plugins for `module`, which an entry point or ``--plugin`` named.

    Called for the module that brought the hook, and for each that is loaded later. What is decorated there or,
    for a package, in any of its modules is found without it.
    """


@hookspec(firstresult=True)
def patchbench_open_dataset(path: Path, options: dict[str, object]) -> "Dataset | None":
    """Read the folder or manifest at `path`, or return None to leave it to another plugin.

    `options` are the user's, as in ``--dataset 'photos[layout=cameras]'``.
    """


@hookspec(firstresult=True)
def patchbench_render(run: "Run", sections: list[Plugin], options: dict[str, object]) -> str | None:
    """Return the HTML report of `run`, drawn by `sections`."""


@hookspec
def patchbench_figures(
    run: "Run", sections: list[Plugin], options: dict[str, object]
) -> dict[str, str] | None:
    """Return figures of `run` as SVG, each under a name for its file, without the suffix."""
