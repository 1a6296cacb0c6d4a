"""What each axis is worth: alone, crossed with another, and along the budget."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import astuple
from functools import partial
from math import inf
from typing import TYPE_CHECKING, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

import patchbench
from patchbench.arrays import Bools, Floats, Ints
from patchbench.results import AXES
from patchbench.sections import Block, Menu
from patchbench_reports.charts import MUTED, Axis, Chart, Shades, Trace, floats

if TYPE_CHECKING:
    from patchbench.results import Leaderboard, Ranking, Standing

_LINES, _SHOWN_LEVELS = 8, 16
_Levels: TypeAlias = dict[str, tuple[list[str], Ints]]
_LEVELS: "WeakKeyDictionary[Leaderboard, _Levels]" = WeakKeyDictionary()


@patchbench.section(title="Axes", order=30)
def axes(ranking: "Ranking") -> Iterator[Block]:
    """Each axis's effect, and the grid of similarities and selectors."""
    if ranking.effects:
        yield _effects(ranking)
    levels = _levels(ranking.board)
    varied = [axis for axis in ("similarity", "selector", "model", "classifier", "budget") if axis in levels]
    if len(varied) >= 2 and ranking.best:
        down, across, *others = varied
        if len(levels[across][0]) > max(len(levels[down][0]), 6):
            down, across = across, down
        everything = ~np.isnan(ranking.vectors[:, 0])
        if not others:
            yield from _grid(ranking, down, across, everything, "")
            return
        grid = partial(_grid, ranking, down, across)
        grids = {
            "the mean": grid(everything, "the mean over the other axes"),
            "the best": grid(everything, "the best over the other axes", best=True),
        }
        if "budget" in others and len(others) > 1:
            names, codes = levels["budget"]
            for code, name in enumerate(names[:_SHOWN_LEVELS]):
                what = f"the mean over the other axes at budget {name}"
                grids[f"the mean at budget {name}"] = grid(everything & (codes == code), what)
        yield Menu("Each square shows", grids)


@patchbench.section(title="Budget", order=40)
def budget(ranking: "Ranking") -> Iterator[Block]:
    """Quality against the number of fragments or patches."""
    levels = _levels(ranking.board)
    pipelines = [each for each in ranking.ranked if each.entry.combination.budget]
    if "budget" in levels and pipelines:
        baseline = next((each for each in ranking.ranked if each.entry.baseline), None)
        varied = [axis for axis in ("selector", "similarity", "model", "classifier") if axis in levels]
        charts: dict[str, list[Block]] = {
            axis: [_along_budget(ranking, pipelines, baseline, axis)] for axis in varied or ["model"]
        }
        yield Menu("A line for each", charts) if len(charts) > 1 else charts.popitem()[1][0]


def _levels(board: "Leaderboard") -> _Levels:
    """For each axis that varies: its labels, and each entry's place among them, or −1 if it has none."""
    if board in _LEVELS:
        return _LEVELS[board]
    levels: _Levels = {}
    for axis in AXES:
        labels = ["" if each.baseline else getattr(each.combination, axis) for each in board.entries]
        names = list(dict.fromkeys(filter(None, labels)))
        if axis == "budget":
            names.sort(key=lambda name: int(name) if name.isdecimal() else inf)
        if len(names) > 1:
            places = {name: place for place, name in enumerate(names)}
            levels[axis] = names, np.array([places.get(label, -1) for label in labels])
    return _LEVELS.setdefault(board, levels)


def _effects(ranking: "Ranking") -> Chart:
    names: list[str] = []
    headings, traces, cuts = [], [], ""
    for effect in ranking.effects:
        headings.append(len(names))
        names.append(effect.axis.capitalize() + ("" if effect.significant else " (unclear)"))
        levels = list(effect.levels)
        if len(levels) > _SHOWN_LEVELS:
            cuts += (
                f" Of the {len(levels):,} choices of {effect.axis}, only the best and the 3 worst are shown."
            )
            levels = levels[: _SHOWN_LEVELS - 3] + levels[-3:]
        gaps = floats([astuple(effect.behind[level]) for level in levels]).T
        places = floats(len(names) + np.arange(len(levels)))
        names += [f"{level or 'none'}  ({effect.levels[level].value:.3f})" for level in levels]
        traces.append(
            Trace("", gaps[0], places, "points", 0 if effect.significant else MUTED, x_ends=gaps[1:])
        )
    zero = Trace("", floats([0, 0]), floats([-0.5, len(names) - 0.5]), "dashed", MUTED)
    caption = (
        "How far each choice is behind the best on its axis, with the other axes held alike, and a paired 95% "
        "interval. Further right is worse. The number beside a name is its mean. The axis that matters most is first; "
        "one whose best and worst these samples cannot tell apart is grey."
    )
    x, y = Axis(f"{ranking.metric.title}: gap to the best"), Axis("", tuple(names), tuple(headings))
    return Chart("The effect of each axis", caption + cuts, x, y, (zero, *traces))


def _grid(
    ranking: "Ranking", down: str, across: str, chosen: Bools, what: str, best: bool = False
) -> list[Block]:
    (rows, row), (columns, column) = _levels(ranking.board)[down], _levels(ranking.board)[across]
    chosen = chosen & (row >= 0) & (column >= 0)
    if not chosen.any():
        return []
    shape = len(rows), len(columns)
    where, values = (row[chosen], column[chosen]), ranking.vectors[chosen, 0]
    counts, totals, highest = np.zeros(shape), np.zeros(shape), np.full(shape, -np.inf)
    np.add.at(counts, where, 1)
    np.add.at(totals, where, values)
    np.maximum.at(highest, where, ranking.sign * values)
    squares = ranking.sign * highest if best else totals / np.where(counts, counts, np.nan)
    caption = f"{ranking.metric.title}{f': {what}' if what else ''}. A stronger colour is better."
    if len(np.unique(counts[counts > 0])) > 1:
        caption += " Some combinations are missing, so the squares are not all like for like."
    places = floats(range(len(columns))), floats(range(len(rows)))
    shades = Shades(
        *places,
        floats(squares),
        numbered=len(columns) <= 8 and len(rows) <= _SHOWN_LEVELS,
        low_is_dark=ranking.sign < 0,
    )
    x, y = Axis(across.capitalize(), tuple(columns)), Axis(down.capitalize(), tuple(rows))
    return [Chart(f"{down.capitalize()} × {across}", caption, x, y, shades=shades)]


def _along_budget(
    ranking: "Ranking", pipelines: "list[Standing]", baseline: "Standing | None", axis: str
) -> Chart:
    levels = _levels(ranking.board)
    budgets, places = levels["budget"]
    held = [other for other in AXES if other in levels and other not in (axis, "budget")]
    alike = np.ones(len(places), bool)
    for other in held:
        alike &= levels[other][1] == levels[other][1][pipelines[0].index]
    lines: dict[str, list[Standing]] = defaultdict(list)
    for each in pipelines:
        if alike[each.index]:
            lines[getattr(each.entry.combination, axis)].append(each)
    order = levels[axis][0] if axis in levels else list(lines)
    names = sorted(list(lines)[:_LINES], key=lambda name: order.index(name) if name else -1)
    traces = []
    for number, name in enumerate(names):
        line = sorted(lines[name], key=lambda each: places[each.index])
        entries = np.array([each.index for each in line], np.int32)
        aside = (number - (len(names) - 1) / 2) * min(0.05, 0.3 / len(names))
        scores = _scores(line)
        x = floats(places[entries] + aside)
        traces.append(Trace(name, x, scores[0], "marked", number, y_ends=scores[1:], entries=entries))
    if baseline:
        level = _scores([baseline, baseline])[0]
        traces.append(
            Trace(f"baseline {baseline.name}", floats([-0.3, len(budgets) - 0.7]), level, "dashed", MUTED)
        )
    fixed = " · ".join(filter(None, (getattr(pipelines[0].entry.combination, other) for other in held)))
    caption = (
        "How quality grows with the number of fragments or patches, with 95% intervals. "
        f"{'Higher' if ranking.sign > 0 else 'Lower'} is better."
        + (f" The other axes are as in the best pipeline: {fixed}." if fixed else "")
        + (f" Only the best {_LINES} are drawn." if len(lines) > _LINES else "")
    )
    x_axis, y_axis = Axis("Budget", tuple(budgets)), Axis(ranking.metric.title)
    return Chart("Quality against budget", caption, x_axis, y_axis, tuple(traces))


def _scores(standings: "list[Standing]") -> Floats:
    """``(3, standings)``: values, low ends and high ends."""
    return floats([(score.value, score.low, score.high) for each in standings if (score := each.score)]).T
