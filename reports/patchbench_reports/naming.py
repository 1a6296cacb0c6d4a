"""Names for data sets, classes and sections, and the order of sections."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from patchbench import Plugin
from patchbench.evaluation import IGNORED

if TYPE_CHECKING:
    from patchbench.results import DatasetRecord, Leaderboard, Run


def in_order(sections: Iterable[Plugin]) -> list[Plugin]:
    def place(section: Plugin) -> tuple[float, str]:
        order = section.traits["order"]
        return order if isinstance(order, int | float) else 100, section.name

    return sorted(sections, key=place)


def title_of(section: Plugin) -> str:
    return str(section.traits["title"] or section.name.replace("_", " ").replace("-", " ").capitalize())


def dataset_of(run: "Run", board: "Leaderboard") -> "DatasetRecord":
    return next(each for each in run.datasets if each.name == board.dataset)


def class_names(dataset: "DatasetRecord", board: "Leaderboard") -> dict[int, str]:
    """What the data set calls each number in a truth. A number that stands for several labels is "other"."""
    truth, found = board.truths[0], dict[int, set[str | None]]()
    for number, sample in zip(truth.labels.tolist(), truth.rows.tolist(), strict=True):
        if number != IGNORED:
            found.setdefault(number, set()).add(dataset.samples["label"][sample])
    return {
        number: (labels.pop() or f"class {number}") if len(labels) == 1 else "other"
        for number, labels in found.items()
    }
