"""Blocks as HTML."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isnan
from numbers import Integral, Real
from typing import Any

from jinja2 import Environment
from markupsafe import Markup

from patchbench.arrays import Pixels
from patchbench.errors import PluginError
from patchbench.exhibits import Curves, Heatmap, Panels, Table
from patchbench.sections import Caution, Folded, Menu, Verbatim, blocks_in
from patchbench_reports._album import Album
from patchbench_reports._panels import lacks_images, needs_key, strips
from patchbench_reports.charts import Chart, chart_of
from patchbench_reports.widgets import Widget

_ROWS = 2000
_SIGNS = {"holds": "✓", "fails": "✗", "undecided": "?"}


@dataclass(frozen=True)
class Pen:
    """Draws the blocks of one leaderboard, or of the run. With no `album`, it leaves pictures out."""

    templates: Environment
    album: Album | None
    samples: Sequence[Pixels] | None
    """None in a section of the whole run. Empty if the task kept no images."""
    markup_share: int
    image_share: int
    """The bytes after which a menu takes no more alternatives."""

    def macro(self, name: str, /, **context: Any) -> Markup:
        return Markup(getattr(self.templates.get_template("blocks.html").module, name)(**context))

    def draw(self, blocks: object) -> Markup:
        return Markup().join(map(self._block, blocks_in(blocks)))

    def _block(self, block: object) -> Markup:
        match block:
            case str():
                return self.macro("paragraph", text=str.__str__(block))
            case Caution():
                return self.macro("caution", text=block.text)
            case Verbatim():
                return self.macro("verbatim", text=block.text)
            case Folded():
                content = self.draw(block.blocks)
                return content and self.macro("folded", title=block.title, content=content)
            case Menu():
                return self._menu(block)
            case Table():
                return self._table(block)
            case Curves() | Heatmap():
                return self._block(chart_of(block))
            case Chart():
                return self.macro("chart", chart=block)
            case Panels():
                return self._panels(block)
            case Widget():
                inside = getattr(self.templates.get_template("widgets.html").module, block.name)(
                    **block.context
                )
                return self.macro("widget", name=block.name, content=inside, data=block.data)
        raise PluginError(
            f"A section returns text, exhibits or the blocks of patchbench.sections, not {block!r:.80}."
        )

    def _menu(self, menu: Menu) -> Markup:
        options, markup, left_out = {}, 0, len(menu.options)
        images = self.album.size if self.album else 0
        for name, blocks in menu.options.items():
            if markup > self.markup_share or (self.album and self.album.size - images > self.image_share):
                break
            left_out -= 1
            if content := self.draw(blocks):
                options[name], markup = content, markup + len(content)
        return (
            self.macro("menu", label=menu.label, options=options, left_out=left_out) if options else Markup()
        )

    def _panels(self, panels: Panels) -> Markup:
        if self.album is None or (self.samples is not None and lacks_images(panels, self.samples)):
            return Markup()
        rows = strips(panels, self.album, () if self.samples is None else self.samples)
        return self.macro("panels", panels=panels, rows=rows, voted=needs_key(panels)) if rows else Markup()

    def _table(self, table: Table) -> Markup:
        for row in table.rows:
            if len(row) != len(table.columns):
                raise PluginError(
                    f"{table.title!r} has {len(table.columns)} columns, but the row {row!r:.80}."
                )
        rows = [[_cell(value) for value in row] for row in table.rows[:_ROWS]]
        numeric = [any(row[column]["exact"] for row in rows) for column in range(len(table.columns))]
        return self.macro(
            "table", table=table, rows=rows, numeric=numeric, left_out=len(table.rows) - len(rows)
        )


def _cell(value: object) -> dict[str, str]:
    """Its text, a number's every digit for export, and the sign of a claim's outcome."""
    if value is None or (isinstance(value, Real) and isnan(value)):
        return {"text": "", "exact": "", "sign": ""}
    if isinstance(value, bool) or not isinstance(value, Real):
        return {"text": str(value), "exact": "", "sign": _SIGNS.get(str(value), "")}
    number = float(value)
    text = f"{value:,}" if isinstance(value, Integral) else f"{number:z,.3f}"
    return {"text": f"{number:.2e}" if 0 < abs(number) < 1e-3 else text, "exact": str(value), "sign": ""}
