"""The samples, and the exhibits that tasks and models left."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

import patchbench
from patchbench.arrays import Ints
from patchbench.evaluation import IGNORED, Truth
from patchbench.exhibits import Panel, Panels, Table
from patchbench.results import AXES, Combination
from patchbench.sections import Block, Folded, Menu
from patchbench_reports.naming import dataset_of

if TYPE_CHECKING:
    from patchbench.results import DatasetRecord, Leaderboard, Ranking, Run, Shown

_ACROSS, _CLASSES, _MENUS = 8, 4, 12


@patchbench.section(title="Samples", order=60)
def samples(run: "Run", board: "Leaderboard") -> Iterator[Block]:
    """Test images as the task saw them."""
    dataset, truth = dataset_of(run, board), board.truths[0]
    if truth.columns is None:
        rows, caption = _by_class(dataset, truth), "Test images of the first split"
    else:
        rows, caption = (
            _pairs(dataset, truth, truth.columns),
            "Queries of the first split, each above its match",
        )
    if rows:
        caption += ", at the size that the matcher worked on. Most similarities read only their grey values."
        generated = " These images are generated, not photographs." if dataset.generated else ""
        yield Panels("Samples as the matcher sees them", caption + generated, rows)


@patchbench.section(title="Evidence", order=65)
def evidence(board: "Leaderboard", metric: str) -> Iterator[Block]:
    """What the models chose, learned and matched, for the leading combinations first."""
    shown = [each for problem in board.problems for each in problem.exhibits]
    found: dict[str, dict[Combination, list[Block]]] = defaultdict(lambda: defaultdict(list))
    for each in _leading_first(shown, board.ranking(metric)):
        found[each.exhibit.title][each.about].append(each.exhibit)
    kinds = {
        title: {str(about): kind[about] for about in _varied_first(kind)} for title, kind in found.items()
    }
    types = {each.exhibit.title: type(each.exhibit) for each in shown}
    # Pictures first and tables last; among them, what varies most between combinations comes first.
    titles = sorted(
        kinds, key=lambda title: (types[title] is not Panels, types[title] is Table, -len(kinds[title]))
    )
    for title in titles[:_MENUS]:
        general = kinds[title].pop("", [])
        blocks = [*general, Menu(f"{title}, for", kinds[title])]
        yield from [Folded(title, blocks)] if types[title] is Table and not general else blocks
    rest = {
        f"{title}: {about}".removesuffix(": "): blocks
        for title in titles[_MENUS:]
        for about, blocks in kinds[title].items()
    }
    yield Menu("More", rest)


def _leading_first(shown: "list[Shown]", ranking: "Ranking") -> "list[Shown]":
    """By the place of the best combination that each exhibit is about."""

    def named(about: Combination) -> tuple[str, ...]:
        return tuple(axis for axis in AXES if getattr(about, axis))

    def labels(combination: Combination, axes: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
        return tuple((axis, getattr(combination, axis)) for axis in axes)

    places: dict[tuple[tuple[str, str], ...], int] = {}
    for axes in {named(each.about) for each in shown}:
        for place, standing in enumerate(ranking.standings):
            places.setdefault(labels(standing.entry.combination, axes), place)
    last = len(ranking.standings)
    return sorted(shown, key=lambda each: places.get(labels(each.about, named(each.about)), last))


def _varied_first(abouts: Iterable[Combination]) -> list[Combination]:
    """The first with each label, then the rest. The leaders alone would often differ in nothing that shows."""
    first: dict[tuple[str, str], Combination] = {}
    for about in (abouts := list(abouts)):
        for axis in AXES:
            first.setdefault((axis, getattr(about, axis)), about)
    return list(dict.fromkeys([*first.values(), *abouts]))


def _spaced(rows: Ints, count: int) -> list[int]:
    return [int(row) for row in rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(int)]]


def _by_class(dataset: "DatasetRecord", truth: Truth) -> tuple[tuple[Panel, ...], ...]:
    labels = truth.labels.reshape(len(truth.rows), -1).max(1, initial=IGNORED)
    classes = np.unique(labels[labels != IGNORED])[::-1][:_CLASSES]
    return tuple(
        tuple(Panel(sample, dataset.samples["label"][sample] or "") for sample in _spaced(rows, _ACROSS))
        for rows in (truth.rows[labels == number] for number in classes)
    )


def _pairs(dataset: "DatasetRecord", truth: Truth, gallery: Ints) -> tuple[tuple[Panel, ...], ...]:
    matches = truth.labels == 1
    rows = _spaced(np.flatnonzero(matches.any(1)), _ACROSS - 2)

    def panel(sample: int) -> Panel:
        label = filter(None, (dataset.samples[column][sample] for column in ("identity", "camera")))
        return Panel(sample, " · ".join(label))

    sides = (truth.rows[rows], gallery[matches[rows].argmax(1)]) if rows else ()
    return tuple(tuple(map(panel, side.tolist())) for side in sides)
