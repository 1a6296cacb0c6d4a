"""Annotated images as SVG."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from math import copysign, isfinite
from numbers import Integral

from markupsafe import Markup, escape

from patchbench.arrays import Pixels
from patchbench.exhibits import Mark, Panel, Panels
from patchbench_reports._album import Album, Print

GAP = 8
_WIDTH, _NARROWEST, _WIDEST, _TALLEST = 1100, 72, 264, 176
_AGAINST, _NEUTRAL, _FOR, _UNVALUED = (255, 110, 0), (225, 225, 225), (20, 140, 255), "#ffd21f"
_SHADES = 100


@dataclass(frozen=True)
class Strip:
    """A panel with those that are joined to it. `content` is the inside of an ``<svg>`` of this size."""

    width: int
    height: int
    content: Markup
    labels: tuple[str, ...]


@dataclass(frozen=True)
class _Placed:
    panel: Panel
    print: Print
    view: tuple[int, int, int, int]
    scale: float
    left: float
    top: float

    def box(self, mark: Mark) -> tuple[float, float, float, float]:
        """``(x, y, width, height)`` in the strip, cut to the part of the image that shows."""
        (top, left, height, width), scale = self.view, self.scale
        inset = 0.5 if mark.shape == "point" else 0
        x, y = mark.left + inset - left, mark.top + inset - top
        right, bottom = x + mark.width, y + mark.height
        if x < 0 or y < 0 or right > width or bottom > height:
            x, right = (min(max(each, 0), width) for each in (x, right))
            y, bottom = (min(max(each, 0), height) for each in (y, bottom))
        return self.left + x * scale, self.top + y * scale, (right - x) * scale, (bottom - y) * scale

    def centre(self, mark: Mark) -> str:
        x, y, width, height = self.box(mark)
        return f"{x + width / 2:.0f} {y + height / 2:.0f}"


def strips(panels: Panels, album: Album, samples: Sequence[Pixels]) -> list[list[Strip]]:
    """For each row. Rows of like length get panels of one width, so that they line up."""
    rows = [[(panel, album.add(panel.image, samples)) for panel in row] for row in panels.rows if row]
    marked, longest = any(panel.marks for row in rows for panel, _ in row), max(map(len, rows), default=0)
    drawn = []
    for row in rows:
        aspect = max(each.height / each.width for _, each in row)
        widest = min(_WIDEST, _TALLEST / aspect) * (1 if marked else 0.75)
        slots = len(row) if marked and len(row) <= longest / 2 else longest
        width = int(max(_NARROWEST, min(_WIDTH / slots - GAP, widest)))
        drawn.append(list(_row(row, width, min(width * aspect, 2 * _TALLEST))))
    return drawn


def lacks_images(panels: Panels, samples: Sequence[Pixels]) -> bool:
    """Whether they show samples of a task that kept no images."""
    return not len(samples) and any(isinstance(each.image, Integral) for row in panels.rows for each in row)


def needs_key(panels: Panels) -> bool:
    """Whether some marks count against, so that the colours need a key."""
    return any((mark.value or 0) < 0 for row in panels.rows for panel in row for mark in panel.marks)


def _is_voted(panels: Iterable[Panel]) -> bool:
    return bool({mark.value for panel in panels for mark in panel.marks} - {None, 1})


def _row(row: list[tuple[Panel, Print]], width: int, tallest: float) -> Iterator[Strip]:
    views = [panel.crop or (0, 0, each.height, each.width) for panel, each in row]
    scales = [min(width / view[3], tallest / view[2]) for view in views]
    height = round(max(view[2] * scale for view, scale in zip(views, scales, strict=True)))
    groups: list[list[_Placed]] = []
    for (panel, each), view, scale in zip(row, views, scales, strict=True):
        if not groups or not panel.joined:
            groups.append([])
        left = len(groups[-1]) * (width + GAP) + (width - view[3] * scale) / 2
        groups[-1].append(_Placed(panel, each, view, scale, left, (height - view[2] * scale) / 2))
    for group in groups:
        marks, lines = "".join(mark for each in group for mark in _marks(each)), "".join(_lines(group))
        content = "".join(map(_image, group))
        if _is_voted(each.panel for each in group):  # Paint would be taken for a vote.
            content = f'<g style="filter:grayscale(1) brightness(.8)">{content}</g>'
        if marks:
            content += f'<g fill="none" stroke-width="1.5"><g stroke-width=".7">{lines}</g>{marks}</g>'
        labels = tuple(str(each.panel.label) for each in group)
        yield Strip(len(group) * (width + GAP) - GAP, height, Markup(content), labels)


def _image(placed: _Placed) -> str:
    top, left, height, width = placed.view
    size = f'width="{width * placed.scale:.4g}" height="{height * placed.scale:.4g}"'
    place = f'x="{placed.left:.0f}" y="{placed.top:.0f}" {size}'
    if not placed.print.name:
        return f'<rect {place} fill="#8884"><title>The page had no room for this image.</title></rect>'
    blocky = ' style="image-rendering:pixelated"' if placed.scale >= 3 else ""
    view = f"{left:g} {top:g} {width:g} {height:g}"
    return f'<svg {place} viewBox="{view}"{blocky}><use href="#{placed.print.name}"/></svg>'


def _marks(placed: _Placed) -> Iterator[str]:
    for mark in placed.panel.marks:
        x, y, width, height = placed.box(mark)
        colour = _colour(mark.value)
        if mark.shape == "point":
            yield f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3" fill="{colour}" stroke="#000" stroke-width="1"/>'
        else:
            style = ' stroke-dasharray="4 3"' if mark.shape == "region" else ""
            if mark.shape == "box" and not isfinite(mark.width):
                x, y, width, height, style = x + 2, y + 2, width - 4, height - 4, ' stroke-width="4"'
            yield f'<path d="M{x:.0f} {y:.0f}h{width:.0f}v{height:.0f}h{-width:.0f}z" stroke="{colour}"{style}/>'
        if mark.label:
            yield (
                f'<text x="{x + 3:.0f}" y="{y + 11:.0f}" font-size="10" fill="#fff" stroke="#000" stroke-width="2.5" '
                f'paint-order="stroke">{escape(mark.label)}</text>'
            )


def _lines(group: list[_Placed]) -> Iterator[str]:
    for here, there in pairwise(group):
        for one, other in zip(here.panel.marks, there.panel.marks, strict=False):
            path = f"M{here.centre(one)} {there.centre(other)}"
            yield f'<path d="{path}" stroke="{_colour(other.value)}"/>'


def _colour(value: float | None) -> str:
    if value is None or not isfinite(value):
        return _UNVALUED
    return _shade(round(copysign(min(abs(value), 1) ** 0.6, value) * _SHADES))


@cache
def _shade(step: int) -> str:
    strength, end = abs(step) / _SHADES, _FOR if step > 0 else _AGAINST
    return "#" + bytes(round(a + strength * (b - a)) for a, b in zip(_NEUTRAL, end, strict=True)).hex()
