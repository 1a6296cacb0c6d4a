"""The figures of a run as SVG files, with no browser."""

import warnings
from collections.abc import Iterator, Mapping
from functools import partial

from markupsafe import escape

from patchbench import Plugin
from patchbench.errors import Skip
from patchbench.exhibits import Curves, Heatmap, Panels
from patchbench.results import Leaderboard, Run, slug
from patchbench.sections import Folded, Menu, blocks_in, call, is_for_leaderboards
from patchbench_reports._album import Album
from patchbench_reports._panels import GAP, lacks_images, strips
from patchbench_reports._plotting import chart_svg, printable
from patchbench_reports.charts import Chart, chart_of
from patchbench_reports.naming import in_order
from patchbench_reports.widgets import Widget

_LABEL = 24
"""The height of the line under a panel."""


def figures(run: Run, sections: list[Plugin], options: Mapping[str, object]) -> dict[str, str]:
    """The figures that the page opens with. A section that raises costs only its own, with a warning."""
    drawn: dict[str, str] = {}
    for board in (*run.leaderboards, None):
        available: dict[str, object] = {"run": run}
        if board:
            metric = board.deciding(str(options.get("metric"))).name
            available |= {"board": board, "metric": metric, "ranking": board.ranking(metric)}
        for section in in_order(each for each in sections if is_for_leaderboards(each.target) == bool(board)):
            try:
                for figure in _figures_in(partial(call, section.target, available)):
                    name = slug(f"{board.title[:70] if board else ''} {figure.title}", drawn)
                    if isinstance(figure, Chart):
                        drawn[name] = chart_svg(figure)
                    elif options.get("photographs", True) and (svg := _panels_svg(figure, board)):
                        drawn[name] = svg
            except Skip:
                continue
            except Exception as error:
                warnings.warn(f"The section {section.name} could not be drawn: {error!r}", stacklevel=1)
    return drawn


def _figures_in(blocks: object) -> Iterator[Chart | Panels]:
    for block in blocks_in(blocks):
        match block:
            case Chart() | Panels():
                yield block
            case Curves() | Heatmap():
                yield chart_of(block)
            case Widget():
                yield from block.charts
            case Folded():
                yield from _figures_in(block.blocks)
            case Menu():
                yield from _figures_in(next(iter(block.options.values()), None))


def _panels_svg(panels: Panels, board: Leaderboard | None) -> str:
    if board and lacks_images(panels, board.problems[0].images):
        return ""
    album, parts, right, top = Album(), [], 0, 0
    for row in strips(panels, album, board.problems[0].images if board else ()):
        left = 0
        for strip in row:
            labels = "".join(
                f'<text x="{strip.width * (at + 0.5) / len(strip.labels):.0f}" y="{strip.height + 13}" '
                f'text-anchor="middle">{escape(label)}</text>'
                for at, label in enumerate(strip.labels)
            )
            parts.append(f'<g transform="translate({left} {top})">{strip.content}{labels}</g>')
            left += strip.width + GAP
        right, top = max(right, left), top + row[0].height + _LABEL
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{right}" height="{top}" font-family="sans-serif" '
        f'font-size="10"><title>{escape(panels.title)}</title><desc>{escape(panels.caption)}</desc>'
        f"{album.definitions()}{''.join(parts)}</svg>"
    )
    return printable(svg) if parts else ""
