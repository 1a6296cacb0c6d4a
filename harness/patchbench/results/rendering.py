"""Asking the reports package, through its hooks, to draw a run."""

from typing import TYPE_CHECKING

from patchbench.errors import PluginError, unknown_name
from patchbench.results.records import Run
from patchbench.results.scrubbing import portable

if TYPE_CHECKING:
    from patchbench.registry.catalogue import Catalogue


def render(run: Run, catalogue: "Catalogue | None" = None, **options: object) -> str:
    """The HTML report. `options` are ``metric``, which decides where a task has it, and ``photographs``."""
    catalogue = catalogue or _installed()
    sections = catalogue.of_kind("section")
    page = catalogue.hook.patchbench_render(
        run=portable(run), sections=sections, options=_checked(run, options)
    )
    if page is None:
        raise _nothing_draws("a report", catalogue)
    return str(page)


def figures(run: Run, catalogue: "Catalogue | None" = None, **options: object) -> dict[str, str]:
    """Each figure as SVG, under its name. The options are those of `render`."""
    catalogue = catalogue or _installed()
    drawn = catalogue.hook.patchbench_figures(
        run=portable(run), sections=catalogue.of_kind("section"), options=_checked(run, options)
    )
    if not drawn:
        raise _nothing_draws("figures", catalogue)
    return {name: svg for some in drawn for name, svg in some.items()}


def check_metric(run: Run, metric: str | None) -> None:
    known = {each.name for problem in run.problems for each in problem.metrics}
    if metric is not None and metric not in known:
        raise unknown_name("metric of this run", metric, known)


def _checked(run: Run, options: dict[str, object]) -> dict[str, object]:
    check_metric(run, None if options.get("metric") is None else str(options["metric"]))
    return {"metric": None, "photographs": True} | options


def _installed() -> "Catalogue":
    from patchbench.registry.catalogue import installed

    return installed()


def _nothing_draws(what: str, catalogue: "Catalogue") -> PluginError:
    broken = "".join(f" {each.source} failed to load: {each.error}" for each in catalogue.broken)
    return PluginError(f"No installed plugin draws {what}.{broken}")
