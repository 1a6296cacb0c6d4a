"""The report as one HTML file."""

import traceback
import zlib
from base64 import b64encode
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

from jinja2 import Environment, FileSystemBytecodeCache, PackageLoader, StrictUndefined
from markupsafe import Markup

from patchbench import Plugin
from patchbench.data import counted
from patchbench.errors import PluginError, Skip
from patchbench.results import AXES, FAULTS, FORMULA, NEEDS_QUOTES, STYLES, Leaderboard, Run, scrub, slug
from patchbench.sections import call, is_for_leaderboards, needs
from patchbench_reports._album import Album
from patchbench_reports._drawing import Pen
from patchbench_reports._embedding import embedded
from patchbench_reports.charts import COLOURS
from patchbench_reports.naming import dataset_of, in_order, title_of

_SCRIPTS = (
    "data",
    "state",
    "tables",
    "charts",
    "blocks",
    "leaderboard",
    "curves",
    "versus",
    "predictions",
    "page",
)
_CSS = ("page", "blocks", "widgets", "print")
_MENUS, _SMALLEST_MENU = 480_000, 20_000
"""Bytes for the alternatives of one menu on every leaderboard together, and at least on each."""
_IMAGES, _FEWEST_IMAGES = 2_700_000, 300_000
_LARGE = 9_000_000
"""Past this size, the time that it takes to compress Plotly's script is well spent."""


@dataclass(frozen=True)
class _Section:
    name: str
    title: str
    content: Markup


@dataclass(frozen=True)
class _Sheet:
    """The part of the page that belongs to one leaderboard."""

    name: str
    board: Leaderboard
    metric: str
    generated: bool
    sections: list[_Section]
    data: Mapping[str, object]


def page(run: Run, sections: list[Plugin], options: Mapping[str, object]) -> str:
    templates = Environment(
        loader=PackageLoader("patchbench_reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        bytecode_cache=FileSystemBytecodeCache(pattern="patchbench-%s.cache"),
    )
    templates.filters |= {"embedded": embedded, "counted": counted}
    album, boards = Album() if options.get("photographs", True) else None, max(len(run.leaderboards), 1)
    room, sections = max(_IMAGES // boards, _FEWEST_IMAGES), in_order(sections)
    pen = Pen(templates, album, None, max(_MENUS // boards, _SMALLEST_MENU), room // 4)
    sheets: dict[str, _Sheet] = {}
    for number, board in enumerate(run.leaderboards, 1):
        if album:
            album.limit = number * room
        metric, name = board.deciding(str(options.get("metric"))).name, slug(board.title, sheets)
        drawn = _sections(
            [each for each in sections if is_for_leaderboards(each.target)],
            replace(pen, samples=board.problems[0].images),
            run,
            board,
            metric,
        )
        sheets[name] = _Sheet(
            name, board, metric, dataset_of(run, board).generated, drawn, _facts(board, metric)
        )
    if album:
        album.limit += _FEWEST_IMAGES
    closing = _sections([each for each in sections if not is_for_leaderboards(each.target)], pen, run)
    html = templates.get_template("page.html").render(
        run=run,
        sheets=list(sheets.values()),
        closing=closing,
        statuses=Counter(cell.status for problem in run.problems for cell in problem.cells),
        album=album,
        colours=COLOURS,
        faults=FAULTS,
        rules={"formula": FORMULA, "needs_quotes": NEEDS_QUOTES, "styles": STYLES},
        styles=_static(_CSS, "css"),
        scripts=_static(_SCRIPTS, "js"),
    )
    before, _, after = html.rpartition("<!-- plotly -->")
    return "".join([before, *_plotly(_LARGE - len(html)), after])


def _sections(
    sections: list[Plugin], pen: Pen, run: Run, board: Leaderboard | None = None, metric: str = ""
) -> list[_Section]:
    def draw(section: Plugin, by: str | None = None) -> Markup:
        try:
            ranking = board.ranking(by) if board and by else None
            return pen.draw(
                partial(
                    call, section.target, {"run": run, "board": board, "metric": metric, "ranking": ranking}
                )
            )
        except Skip:
            return Markup()
        except (Exception, SystemExit) as error:
            said, trace = f"{type(error).__name__}: {error}", traceback.format_exc()
            return pen.macro("broken", section=section, error=scrub(said), trace=scrub(trace))

    drawn: dict[str, _Section] = {}
    for section in sections:
        if board and "ranking" in needs(section.target):
            variants = {each.name: draw(section, each.name) for each in board.metrics}
            content = (
                pen.macro("by_metric", variants=variants, metric=metric)
                if any(variants.values())
                else Markup()
            )
        else:
            content = draw(section)
        if content:
            name = slug(section.name, drawn)
            drawn[name] = _Section(name, title_of(section), content)
    return list(drawn.values())


def _facts(board: Leaderboard, metric: str) -> dict[str, object]:
    """What every script knows of its leaderboard."""
    labels = {axis: [getattr(each.combination, axis) for each in board.entries] for axis in AXES}
    return {
        **{name: getattr(board, name) for name in ("task", "dataset", "target", "title", "metrics")},
        "metric": metric,
        "labels": labels,
        "baselines": [index for index, each in enumerate(board.entries) if each.baseline],
    }


def _static(names: tuple[str, ...], suffix: str) -> Markup:
    folder = files("patchbench_reports") / "static"
    return Markup("\n".join((folder / f"{name}.{suffix}").read_text("utf-8") for name in names))


def _plotly(room: int) -> tuple[str, ...]:
    """Plotly's script, from its package, which is slow to import and need not be."""
    spec = find_spec("plotly")
    if spec is None or spec.origin is None:
        raise PluginError("The report needs the package plotly, which is not installed.")
    script = (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_bytes()
    if len(script) <= room:
        return '<script type="text/plain" id="plotly">', script.decode(), "</script>"
    return (
        '<script type="application/zlib" id="plotly">',
        b64encode(zlib.compress(script, 4)).decode(),
        "</script>",
    )
