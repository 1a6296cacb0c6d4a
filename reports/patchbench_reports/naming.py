"""Names for data sets and classes."""

from typing import TYPE_CHECKING

from patchbench.evaluation import IGNORED

if TYPE_CHECKING:
    from patchbench.results import DatasetRecord, Leaderboard, Run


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
