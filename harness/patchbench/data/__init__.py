"""Data sets: what a loader returns, and how the harness checks, splits and reads it."""

from patchbench.data.dataset import Dataset, Sample, Split

__all__ = ["Dataset", "Sample", "Split"]
