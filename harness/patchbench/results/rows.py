"""A run as one long table: ``results.csv``, and the same in pandas."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from patchbench.results.records import AXES, COSTS, Run
from patchbench.results.styles import csv_field, csv_fields, csv_line

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = (
    *("task", "dataset", "target", *AXES, "split"),
    *("metric", "value", "status", "reason"),
    *(*COSTS, "traceback"),
)

_Fields = tuple[Any, ...]


def results_csv(run: Run) -> str:
    return "".join(results_lines(run))


def results_lines(run: Run) -> Iterator[str]:
    yield csv_line(COLUMNS)
    for who, metrics, costs in _cells(run):
        start, end = csv_fields(who), csv_line(costs)
        for name, value, status, reason in metrics:
            number, why = "" if value is None else value, reason and csv_field(reason)
            yield f"{start},{csv_field(name)},{number},{status},{why},{end}"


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
                    (*where, *cell.combination.labels, problem.number),
                    metrics or [("", None, cell.status, cell.reason)],
                    (cell.train_seconds, cell.query_seconds, cell.features, cell.traceback),
                )
