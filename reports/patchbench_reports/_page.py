"""The report as one HTML file."""

from jinja2 import Environment, PackageLoader

from patchbench import Plugin
from patchbench.results import Run


def page(run: Run, sections: list[Plugin], options: dict[str, object]) -> str:
    templates = Environment(loader=PackageLoader("patchbench_reports"), autoescape=True)
    rankings = [board.ranking(board.deciding(str(options["metric"])).name) for board in run.leaderboards]
    return templates.get_template("page.html").render(run=run, rankings=rankings)
