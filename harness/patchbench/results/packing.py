"""How the data sets and problems of a run lie in its archive."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import compress
from math import isfinite, isnan, nan
from operator import attrgetter
from typing import Any, get_args

import numpy as np

from patchbench.arrays import Floats
from patchbench.evaluation import FOLDS, GRIDS, Measurement, Prediction
from patchbench.results.archive import TIMINGS, Reader, Writer
from patchbench.results.pictures import StoredImages, encoded_images
from patchbench.results.records import Cell, Combination, DatasetRecord, Problem, Run, Status

_CONTENTS = "contents.json"
_PLAIN = ("task", "dataset", "name", "number", "settings", "protocol")
_ENCODED = ("split", "truths", "metrics", "exhibits")


def pack(run: Run, writer: Writer) -> None:
    sharing: dict[int, list[Problem]] = defaultdict(list)
    for problem in run.problems:
        sharing[id(problem.images)].append(problem)
    albums = [
        {
            "count": len(problems[0].images),
            "entries": {
                index: writer.put(f"images/{album}/{index}.{suffix}", content)
                for index, suffix, content in encoded_images(problems)
            },
        }
        for album, problems in enumerate(sharing.values())
    ]
    numbers = {images: album for album, images in enumerate(sharing)}
    problems = [_pack_problem(each, writer) | {"images": numbers[id(each.images)]} for each in run.problems]
    datasets = [
        vars(each) | {"samples": {column: list(values) for column, values in each.samples.items()}}
        for each in run.datasets
    ]
    writer.put_json(_CONTENTS, {"datasets": datasets, "problems": problems, "images": albums})
    writer.put_json(TIMINGS, [[_costs(cell) for cell in problem.cells] for problem in run.problems])


def unpack(reader: Reader) -> tuple[tuple[DatasetRecord, ...], tuple[Problem, ...]]:
    contents, costs = json.loads(reader.get(_CONTENTS)), json.loads(reader.get(TIMINGS))
    albums = [
        StoredImages(reader, each["count"], {int(index): name for index, name in each["entries"].items()})
        for each in contents["images"]
    ]
    datasets = tuple(
        DatasetRecord(**each | {"notes": tuple(each["notes"]), "warnings": tuple(each["warnings"])})
        for each in contents["datasets"]
    )
    combination = cache(Combination)  # One object for all its splits.
    problems = tuple(
        Problem(
            **{name: stored[name] for name in _PLAIN},
            **{name: reader.decode(stored[name]) for name in _ENCODED},
            cells=_unpack_cells(stored, seconds, reader, combination),
            images=albums[stored["images"]],
        )
        for stored, seconds in zip(contents["problems"], costs, strict=True)
    )
    return datasets, problems


def _costs(cell: Cell) -> list[float | None]:
    seconds = cell.train_seconds, cell.query_seconds
    return [float(each) if each is not None and isfinite(each) else None for each in seconds]


def _pack_problem(problem: Problem, writer: Writer) -> dict[str, Any]:
    stored = {name: getattr(problem, name) for name in _PLAIN} | {"number": int(problem.number)}
    stored |= {name: writer.encode(getattr(problem, name)) for name in _ENCODED}
    stored["measurements"] = {
        target: _pack_measurements([cell.measurements.get(target) for cell in problem.cells], writer)
        for target in problem.truths
    }
    writer.flush()  # So that opening a run reads no scores.
    stored["cells"] = [
        {
            "combination": cell.combination.labels,
            "status": cell.status,
            "baseline": cell.baseline,
            "reason": cell.reason,
            "traceback": cell.traceback,
            "features": None if cell.features is None else int(cell.features),
            "prediction": cell.prediction and _pack_prediction(cell.prediction(), writer),
        }
        for cell in problem.cells
    ]
    writer.flush()
    return stored


def _pack_prediction(prediction: Prediction, writer: Writer) -> Any:
    return {
        "scores": writer.put_array(np.asarray(prediction.scores)),
        "threshold": None if prediction.threshold is None else writer.encode(float(prediction.threshold)),
        "extras": {"mapping": [(name, writer.encode(each)) for name, each in prediction.extras.items()]},
    }


def _unpack_prediction(stored: Any, reader: Reader) -> Prediction:
    return Prediction(
        reader.get_array(stored["scores"]),
        reader.decode(stored["threshold"]),
        reader.decode(stored["extras"]),
    )


def _pack_measurements(cells: Sequence[Measurement | None], writer: Writer) -> dict[str, Any]:
    """One array over all the measured cells for each field, with NaN where a cell lacks the entry."""
    measured = [each for each in cells if each is not None]
    metrics = list(dict.fromkeys(name for each in measured for name in each.values))
    curves = [name for name in GRIDS if any(name in each.curves for each in measured)]

    def stack(field: str, names: Sequence[str], *length: int) -> tuple[str, int]:
        blank = np.full(length, nan, np.float32) if length else nan
        found = [entries.get(name, blank) for entries in map(attrgetter(field), measured) for name in names]
        array = np.array(found, np.float32 if length else float)
        return writer.put_array(array.reshape(len(measured), len(names), *length))

    return {
        "cells": [index for index, each in enumerate(cells) if each is not None],
        "metrics": metrics,
        "values": stack("values", metrics),
        "chance": stack("chance", metrics),
        "deviations": stack("deviations", metrics, FOLDS),
        "curves": {name: stack("curves", [name], len(GRIDS[name])) for name in curves},
        "unmeasurable": [dict(each.unmeasurable) for each in measured],
    }


def _unpack_measurements(stored: Any, reader: Reader) -> dict[int, Measurement]:
    metrics, cells = stored["metrics"], stored["cells"]
    values, chance = (reader.get_array(stored[field]).tolist() for field in ("values", "chance"))
    deviations = reader.get_array(stored["deviations"]).reshape(len(cells), len(metrics), FOLDS)
    curves = {
        name: reader.get_array(entry).reshape(len(cells), len(GRIDS[name]))
        for name, entry in stored["curves"].items()
    }

    def present(row: Sequence[float]) -> dict[str, float]:
        return {name: value for name, value in zip(metrics, row, strict=True) if not isnan(value)}

    drawn = (
        np.array([~np.isnan(each[:, 0]) for each in curves.values()])
        .reshape(len(curves), len(cells))
        .T.tolist()
    )
    by_metric = dict(zip(metrics, deviations.swapaxes(0, 1), strict=True))
    measurements = {}
    for row, cell in enumerate(cells):
        found = present(values[row])
        measurements[cell] = Measurement(
            found,
            stored["unmeasurable"][row],
            _Row(by_metric, found, row),
            present(chance[row]),
            _Row(curves, curves if all(drawn[row]) else list(compress(curves, drawn[row])), row),
        )
    return measurements


@dataclass(slots=True, eq=False)
class _Row(Mapping[str, Floats]):
    """One cell's row of some `arrays`. Views of them all, for every cell, would be most of a large run's memory."""

    arrays: Mapping[str, Floats]
    names: Collection[str]
    row: int

    def __getitem__(self, name: str) -> Floats:
        if name not in self.names:
            raise KeyError(name)
        found: Floats = self.arrays[name][self.row]
        return found

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


def _unpack_cells(
    problem: Any, costs: Any, reader: Reader, combination: Callable[..., Combination]
) -> tuple[Cell, ...]:
    targets = {name: _unpack_measurements(each, reader) for name, each in problem["measurements"].items()}
    if unknown := {cell["status"] for cell in problem["cells"]} - set(get_args(Status)):
        raise ValueError(f"a cell has the status {unknown.pop()!r}")
    return tuple(
        Cell(
            combination(*cell["combination"]),
            cell["status"],
            cell["baseline"],
            cell["reason"],
            cell["traceback"],
            {name: measured[index] for name, measured in targets.items() if index in measured},
            cell["prediction"] and partial(_unpack_prediction, cell["prediction"], reader),
            train_seconds=seconds[0],
            query_seconds=seconds[1],
            features=cell["features"],
        )
        for index, (cell, seconds) in enumerate(zip(problem["cells"], costs, strict=True))
    )
