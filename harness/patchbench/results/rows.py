"""A run as one long table: ``results.csv``, and the same in pandas."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from patchbench.results.records import AXES, Run
from patchbench.results.spreadsheet import csv_fields, csv_line

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = (
    *("task", "dataset", "target", *AXES, "split"),
    *("metric", "value", "status", "reason"),
    *("train_seconds", "query_seconds", "features", "traceback"),
)

_Fields = tuple[Any, ...]


def results_csv(run: Run) -> str:
    lines = [csv_line(COLUMNS)]
    for who, metrics, costs in _cells(run):
        start, end = csv_fields(who), csv_line(costs)
        lines += [f"{start},{csv_fields(metric)},{end}" for metric in metrics]
    return "".join(lines)


def results_frame(run: Run) -> "pd.DataFrame":
    import pandas as pd

    rows = [(*who, *metric, *costs) for who, metrics, costs in _cells(run) for metric in metrics]
    numbers = {"value": float, "train_seconds": float, "query_seconds": float, "features": "Int64"}
    return pd.DataFrame(rows, columns=list(COLUMNS)).astype(numbers)


def _cells(run: Run) -> Iterator[tuple[_Fields, list[_Fields], _Fields]]:
    """The three groups of `COLUMNS` for each cell and target. The middle one repeats for each metric."""
    for problem in run.problems:
        for target in problem.truths:
            where = problem.task, problem.dataset, problem.target_name(target)
            for cell in problem.cells:
                metrics: list[_Fields] = []
                if found := cell.measurements.get(target):
                    metrics += [
                        (name, value, cell.status, cell.reason) for name, value in found.values.items()
                    ]
                    metrics += [(name, None, cell.status, why) for name, why in found.unmeasurable.items()]
                yield (
                    (*where, *(getattr(cell.combination, axis) for axis in AXES), problem.number),
                    metrics or [("", None, cell.status, cell.reason)],
                    (cell.train_seconds, cell.query_seconds, cell.features, cell.traceback),
                )
