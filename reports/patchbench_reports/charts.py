"""One description of a chart, which Plotly draws on the page and Matplotlib draws for a command."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Literal

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.errors import PluginError
from patchbench.exhibits import Curves, Heatmap, Series
from patchbench.sections import Native

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b8860b", "#56b4e9", "#7a4fb3", "#444444")
"""After Okabe and Ito (2008), whose colours stay apart under colour blindness. Markers differ as well."""
MUTED = -1
_OVER_BLUE = 1, 7, 3, 4


@dataclass(frozen=True)
class Axis:
    label: str
    names: tuple[str, ...] = ()
    """Of the places 0, 1, 2 and so on. On a vertical axis they run downwards."""
    headings: tuple[int, ...] = ()
    """The places whose names head a group."""
    log: bool = False
    limits: tuple[float, float] | None = None


@dataclass(frozen=True, eq=False)
class Trace:
    """One with no name stays out of the legend."""

    name: str
    x: Floats
    y: Floats
    style: Literal["line", "dashed", "points", "marked", "steps", "cloud"] = "line"
    colour: int = 0
    """A place in `COLOURS`, or `MUTED`."""
    x_ends: Floats | None = None
    """``(2, points)``: the low and high ends of intervals."""
    y_ends: Floats | None = None
    entries: Ints | None = None
    """The place of each point in `Leaderboard.entries`, which names it under the pointer."""


@dataclass(frozen=True, eq=False)
class Shades:
    """A heat map. `values` is ``(len(y), len(x))``."""

    x: Floats
    y: Floats
    values: Floats
    numbered: bool
    """Whether each square shows its value, in place of a colour bar."""
    low_is_dark: bool = False


@dataclass(frozen=True, eq=False)
class Chart(Native):
    title: str
    caption: str
    x: Axis
    y: Axis
    traces: tuple[Trace, ...] = ()
    shades: Shades | None = None
    dashes: bool = False
    """Whether plain lines differ by their dashes as well as their colours."""


def floats(values: object) -> Floats:
    """As a chart holds them: a gap for whatever is not finite."""
    array = np.asarray(values, np.float32)
    return np.where(np.isfinite(array), array, np.float32("nan"))


def chart_of(exhibit: Curves | Heatmap) -> Chart:
    colours = cycle(range(len(COLOURS)) if isinstance(exhibit, Curves) else _OVER_BLUE)
    traces = tuple(map(_trace, exhibit.series, colours))
    if isinstance(exhibit, Curves):
        dashes = len(traces) > 2 and all(each.style != "dashed" for each in traces)
        axes = Axis(exhibit.x_label), Axis(exhibit.y_label)
        return Chart(exhibit.title, exhibit.caption, *axes, traces, dashes=dashes)
    (x_axis, x), (y_axis, y) = _places(exhibit.x_label, exhibit.x), _places(exhibit.y_label, exhibit.y)
    values = floats(exhibit.values)
    if values.shape != (len(y), len(x)):
        raise PluginError(
            f"The values of {exhibit.title!r} have the shape {values.shape}, but should have {(len(y), len(x))}."
        )
    shades = Shades(x, y, values, numbered=len(x) <= 8 and len(y) <= 16 and not traces)
    return Chart(exhibit.title, exhibit.caption, x_axis, y_axis, traces, shades)


def _trace(series: Series, colour: int) -> Trace:
    x, y = floats(series.x), floats(series.y)
    if x.ndim != 1 or x.shape != y.shape:
        raise PluginError(f"The series {series.name!r} has x of the shape {x.shape} and y of {y.shape}.")
    return Trace(str(series.name), x, y, series.style, colour)


def _places(label: str, places: Sequence[float | str]) -> tuple[Axis, Floats]:
    if any(isinstance(each, str) for each in places):
        return Axis(label, tuple(map(str, places))), floats(range(len(places)))
    at = floats(places)
    if len(at) > 1 and at[0] > at[-1]:
        return Axis(label, limits=(float(1.5 * at[0] - at[1] / 2), float(1.5 * at[-1] - at[-2] / 2))), at
    return Axis(label), at
