"""The block that only built-in sections return: a template, and the data for a script of the same name."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from patchbench.arrays import Floats
from patchbench.sections import Native
from patchbench_reports.charts import Chart


@dataclass(frozen=True, eq=False)
class Widget(Native):
    name: str
    """A macro of ``widgets.html``."""
    context: Mapping[str, object] = field(default_factory=dict)
    data: Mapping[str, object] | None = None
    charts: tuple[Chart, ...] = ()
    """What stands for it among the figures that a command exports."""


def quantised(rows: Floats) -> dict[str, object]:
    """Each row in 16 bits, to within 1/65,000 of its largest value. A row with a gap in it is all gaps."""
    scales = np.abs(rows).max(1, initial=0) / 32767
    steps = np.nan_to_num(rows / np.where(scales > 0, scales, np.inf)[:, None])
    return {"scales": scales.astype(np.float32), "steps": np.rint(steps).astype(np.int16)}
