"""The rig for sections of the report, which draws them for small real runs."""

import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from patchbench.arrays import Floats
from patchbench.checks import drawn
from patchbench.checks.rig import ALWAYS, Case, Output, Rig
from patchbench.errors import PluginError
from patchbench.exhibits import Curves, Table
from patchbench.planning import recording
from patchbench.planning.code import CodeReader
from patchbench.planning.experiment import Experiment
from patchbench.planning.keys import Keys
from patchbench.planning.problems import Planner
from patchbench.registry.catalogue import installed
from patchbench.results import Run, portable
from patchbench.running.backends import DebugBackend
from patchbench.running.collecting import Collector
from patchbench.running.jobs import Job
from patchbench.running.scheduler import Schedule
from patchbench.running.store import Store
from patchbench.sections import Block, Folded, Menu, blocks_in, call, is_for_leaderboards, needs


class SectionRig(Rig):
    promises = (*ALWAYS, "flat_inputs", "tiny_inputs")
    work = "make its blocks for a small run of two tasks"
    cases: ClassVar[dict[Case, str]] = {
        "flat": "a run in which all scores tie",
        "tiny": "a tiny run, with one split, no baseline, one cell that ran and one that was skipped",
    }

    def inputs(self, case: Case) -> Run:
        return _run(case)

    def output(self, inputs: Run) -> Output:
        section = self.choice.build()
        offers = [
            {"run": inputs, "board": board, "ranking": board.ranking(info.name), "metric": info.name}
            for board in inputs.leaderboards[: None if is_for_leaderboards(section) else 1]
            for info in board.metrics[: None if "ranking" in needs(section) else 1]
        ]
        made = (call(section, offer) for offer in offers)
        return [
            np.array(
                [hash(part) for blocks in made for block in _flattened(blocks) for part in _parts(block)]
            )
        ]


def _flattened(blocks: Any) -> Iterator[Any]:
    """Every block, out of its folds and menus."""
    for block in blocks_in(blocks):
        if not isinstance(block, Block):
            raise PluginError(f"It gave {block!r:.80}, which is none of the blocks in patchbench.sections.")
        if isinstance(block, Table) and (ragged := {len(row) for row in block.rows} - {len(block.columns)}):
            raise PluginError(
                f"Its table has {len(block.columns)} columns, but a row of {min(ragged)} cells."
            )
        if isinstance(block, Curves) and any(np.shape(each.x) != np.shape(each.y) for each in block.series):
            raise PluginError("One of its series has an x and a y of different lengths.")
        if isinstance(block, Folded):
            yield from _flattened(block.blocks)
        elif isinstance(block, Menu):
            for option in block.options.values():
                yield from _flattened(option)
        else:
            yield block


def _parts(value: Any) -> Iterator[str | bytes]:
    if is_dataclass(value):
        value = [getattr(value, field.name) for field in fields(value)]
    if isinstance(value, list | tuple):
        yield from (part for item in value for part in _parts(item))
    else:
        yield value.tobytes() if isinstance(value, np.ndarray) else repr(value)


def blank(image: Floats) -> Floats:
    return np.zeros_like(image)


@cache
def _scratch() -> "tempfile.TemporaryDirectory[str]":
    """A run reads its raw scores from its store, which must therefore last as long as the process."""
    return tempfile.TemporaryDirectory(ignore_cleanup_errors=True)


@cache
def _run(case: Case) -> Run:
    classes, cameras, *_ = drawn.datasets(32)
    one: dict[str, Any] = {
        "similarity": "ncc",
        "selector": "mi",
        "classifier": "likelihood-ratio",
        "baseline": "none",
    }
    cases: dict[Case, dict[str, Any]] = {
        "ordinary": one | {"similarity": "ncc,dncc", "selector": "mi,random", "baseline": None, "splits": 2},
        "flat": one | {"similarity": blank, "splits": 2},
        "tiny": one | {"budget": [3, 10**6], "splits": 1},
    }
    problems = [("fragment-classification[candidates=100]", classes), ("car-identification", cameras)]
    grid = [{"task": task, "dataset": {"name": dataset, "duplicates": "exact"}} for task, dataset in problems]
    experiment = Experiment.of({"grid": grid, "budget": [3, 5]} | cases[case])
    planner, keys, store = (
        Planner(experiment, installed()),
        Keys(CodeReader(())),
        Store(Path(_scratch().name)),
    )
    planned = planner.problems()
    schedule = Schedule((stage for problem in planned for stage in problem.stages), keys, store)
    with closing(DebugBackend(store)) as backend:
        schedule.run(backend, Job(), lambda *_: None)
    configuration = recording.configuration(experiment, planner.grids, planned)
    return portable(Collector(schedule, keys, store).run(planned, configuration, "patchbench run"))
