"""Run folders: what a run found, in a form that outlives its data and its plugins."""

from patchbench.results.records import Cell, Combination, DatasetRecord, Problem, Run, Shown, Status

__all__ = ["Cell", "Combination", "DatasetRecord", "Problem", "Run", "Shown", "Status"]
