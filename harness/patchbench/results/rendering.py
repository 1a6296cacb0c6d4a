"""Asking the reports package, through its hooks, to draw a run."""

from typing import TYPE_CHECKING

from patchbench.errors import PluginError, unknown_name
from patchbench.results.pictures import without_photographs
from patchbench.results.records import Run
from patchbench.results.scrubbing import portable

if TYPE_CHECKING:
    from patchbench.registry.catalogue import Catalogue


def render(
    run: Run, catalogue: "Catalogue | None" = None, *, metric: str | None = None, photographs: bool = True
) -> str:
    """The HTML report. `metric` decides where a task has it."""
    catalogue = catalogue or _installed()
    page = catalogue.hook.patchbench_render(**_arguments(run, catalogue, metric, photographs))
    if page is None:
        raise _nothing_draws("a report", catalogue)
    return str(page)


def figures(
    run: Run, catalogue: "Catalogue | None" = None, *, metric: str | None = None, photographs: bool = True
) -> dict[str, str]:
    """Each figure as SVG, under its name."""
    catalogue = catalogue or _installed()
    drawn = catalogue.hook.patchbench_figures(**_arguments(run, catalogue, metric, photographs))
    if not drawn:
        raise _nothing_draws("figures", catalogue)
    return {name: svg for some in drawn for name, svg in some.items()}


def check_metric(run: Run, metric: str | None) -> None:
    known = {each.name for problem in run.problems for each in problem.metrics}
    if metric is not None and metric not in known:
        raise unknown_name("metric of this run", metric, known)


def _arguments(run: Run, catalogue: "Catalogue", metric: str | None, photographs: bool) -> dict[str, object]:
    """A section that is handed no photograph cannot show one in some other guise."""
    check_metric(run, metric)
    return {
        "run": portable(run if photographs else without_photographs(run)),
        "sections": catalogue.of_kind("section"),
        "options": {"metric": metric, "photographs": photographs},
    }


def _installed() -> "Catalogue":
    from patchbench.registry.catalogue import installed

    return installed()


def _nothing_draws(what: str, catalogue: "Catalogue") -> PluginError:
    broken = "".join(f" {each.source} failed to load: {each.error}" for each in catalogue.broken)
    return PluginError(f"No installed plugin draws {what}.{broken}")
