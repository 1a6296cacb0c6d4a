"""The hooks through which the harness asks for a report or for figures."""

from typing import TYPE_CHECKING

import patchbench

if TYPE_CHECKING:
    from patchbench.results import Run


@patchbench.hookimpl
def patchbench_render(run: "Run", sections: list[patchbench.Plugin], options: dict[str, object]) -> str:
    from patchbench_reports._page import page

    return page(run, sections, options)


@patchbench.hookimpl
def patchbench_figures(
    run: "Run", sections: list[patchbench.Plugin], options: dict[str, object]
) -> dict[str, str]:
    from patchbench_reports._figures import figures

    return figures(run, sections, options)
