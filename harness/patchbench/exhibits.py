"""Tables, curves and annotated images that tasks and models leave in a run folder for the report to draw.

Exhibits hold numbers and text only, so a report needs neither the data nor the plugins that made them.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from patchbench.arrays import Floats, Pixels


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    columns: tuple[str, ...]
    rows: tuple[tuple[str | int | float | None, ...], ...]


@dataclass(frozen=True, eq=False)
class Series:
    name: str
    x: Floats
    y: Floats
    style: Literal["line", "dashed", "points"] = "line"


@dataclass(frozen=True, eq=False)
class Curves:
    title: str
    caption: str
    x_label: str
    y_label: str
    series: tuple[Series, ...]


@dataclass(frozen=True, eq=False)
class Heatmap:
    """`values` is ``(len(y), len(x))``. `series` are drawn over it. Numbers in falling order reverse their axis."""

    title: str
    caption: str
    x_label: str
    y_label: str
    x: tuple[float | str, ...]
    y: tuple[float | str, ...]
    values: Floats
    series: tuple[Series, ...] = ()


@dataclass(frozen=True)
class Mark:
    """A shape on a panel's image, in its pixels. A point has no height or width."""

    shape: Literal["box", "region", "point"]
    top: float
    left: float
    height: float = 0
    width: float = 0
    value: float | None = None
    """From -1 (against) to 1 (for), which sets the colour."""
    label: str = ""


@dataclass(frozen=True, eq=False)
class Panel:
    """One image with marks: a sample, by its index in the data set, or pixels of its own."""

    image: int | Pixels
    label: str = ""
    marks: tuple[Mark, ...] = ()
    crop: tuple[int, int, int, int] | None = None
    """Show only this ``(top, left, height, width)``."""
    joined: bool = False
    """Draw it beside the panel before it, with a line from each mark there to the same mark here."""


@dataclass(frozen=True, eq=False)
class Panels:
    """Rows of annotated images."""

    title: str
    caption: str
    rows: tuple[tuple[Panel, ...], ...]


Exhibit: TypeAlias = Table | Curves | Heatmap | Panels


def exhibits_of(model: object) -> list[Exhibit]:
    """What a model's optional ``exhibits()`` returns."""
    return list(getattr(model, "exhibits", list)())
