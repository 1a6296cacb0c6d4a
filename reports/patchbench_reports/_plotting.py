"""Hands a chart to Matplotlib, as ``charts.js`` hands it to Plotly."""

import io
import re
import warnings
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from patchbench_reports.charts import COLOURS, MUTED, Chart, Shades, Trace

_SETTINGS: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "patchbench",
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
}
_DASHES = "-", "--", ":", "-."
_MARKERS, _GREY, _LONGEST = "osD^vPX*", "#8d96a0", 64


def chart_svg(chart: Chart) -> str:
    """The text stays text, so it can be edited and searched."""
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The viewer's fonts draw it.
        height = 1.2 + len(chart.y.names) * (0.45 if chart.shades else 0.2) if chart.y.names else 4.2
        figure = Figure((7, height), layout="constrained")
        axes = figure.add_subplot()
        if chart.shades:
            _shade(figure, axes, chart.shades)
        handles = [(_draw(axes, trace, chart.dashes), _label(trace.name)) for trace in chart.traces]
        _label_axes(axes, chart)
        if named := [each for each in handles if each[1]]:
            columns = max(1, min(4, 90 // max(len(name) + 8 for _, name in named)))
            figure.legend(*zip(*named, strict=True), loc="outside upper left", ncols=columns, frameon=False)
        text = io.StringIO()
        about = {"Title": printable(chart.title), "Description": printable(chart.caption), "Date": None}
        figure.savefig(text, format="svg", metadata=about)
    return text.getvalue()


def printable(text: str) -> str:
    """Without the characters that XML forbids."""
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", "\ufffd", text)


def _label(text: str) -> str:
    half = _LONGEST // 2
    return printable(text if len(text) <= _LONGEST else f"{text[: half - 1]}…{text[-half:]}")


def _draw(axes: Axes, trace: Trace, dashes: bool) -> Any:
    colour = _GREY if trace.colour == MUTED else COLOURS[trace.colour % len(COLOURS)]
    if trace.x_ends is not None:
        axes.hlines(trace.y, trace.x_ends[0], trace.x_ends[1], color=colour, linewidth=1)
    if trace.y_ends is not None:
        axes.vlines(trace.x, trace.y_ends[0], trace.y_ends[1], color=colour, linewidth=1)
    cloud = trace.style == "cloud"
    return axes.plot(
        trace.x,
        trace.y,
        color=colour,
        alpha=0.6 if cloud else 1,
        linewidth=1 if trace.colour == MUTED else 1.5,
        linestyle={"dashed": "--", "points": "", "cloud": ""}.get(
            trace.style, _DASHES[trace.colour % 4 * dashes]
        ),
        drawstyle="steps-post" if trace.style == "steps" else "default",
        marker={"line": "", "dashed": "", "steps": "o"}.get(trace.style, _MARKERS[max(trace.colour, 0) % 8]),
        markersize={"cloud": 4, "steps": 8}.get(trace.style, 6),
        markerfacecolor="none" if trace.style == "steps" else colour,
        markeredgewidth=1 if trace.style == "steps" else 0,
    )[0]


def _shade(figure: Figure, axes: Axes, shades: Shades) -> None:
    blues = LinearSegmentedColormap.from_list(
        "blues", ["#f1f6fb", "#62aee0" if shades.numbered else "#0065a0"]
    )
    colours = blues.reversed() if shades.low_is_dark else blues
    mesh = axes.pcolormesh(shades.x, shades.y, shades.values, cmap=colours, rasterized=not shades.numbered)
    if not shades.numbered:
        figure.colorbar(mesh, ax=axes)
        return
    mesh.set(edgecolor="white", linewidth=1.5)
    for row, column in np.argwhere(~np.isnan(shades.values)):
        axes.text(
            shades.x[column], shades.y[row], f"{shades.values[row, column]:.3f}", ha="center", va="center"
        )


def _label_axes(axes: Axes, chart: Chart) -> None:
    for side, drawn, axis in (("x", axes.xaxis, chart.x), ("y", axes.yaxis, chart.y)):
        limits = axis.limits
        if axis.log:
            axes.set(**{f"{side}scale": "log"})
            drawn.set_major_formatter("{x:g}")
            drawn.set_minor_formatter("")
        if axis.names:
            limits = (-0.5, len(axis.names) - 0.5) if side == "x" else (len(axis.names) - 0.5, -0.5)
            drawn.set_ticks(range(len(axis.names)), [_label(name) for name in axis.names])
            drawn.set_tick_params(length=0)
            for place in axis.headings:
                drawn.get_ticklabels()[place].set_fontweight("bold")
        elif not chart.shades:
            drawn.grid(color="#e9ebee")
        axes.set(**{f"{side}label": _label(axis.label)}, **({f"{side}lim": limits} if limits else {}))
