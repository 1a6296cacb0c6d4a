"""``--preset ullman``. Each part of the chapter adds its grids here, and judges its claims in a section."""

from typing import Any

import patchbench


def hierarchy_grids() -> list[dict[str, Any]]:
    """Parts 1, 2 and 4: hierarchies beside whole fragments, several classes at once, and whole scenes."""
    return [
        {"task": "fragment-information", "dataset": "caltech101"},
        {"task": "multiclass", "dataset": "caltech101"},
        {"task": "detection", "dataset": "uiuc-cars"},
    ]


@patchbench.preset
def ullman() -> dict[str, Any]:
    """The experiments of Ullman and Epshtein, with their figures and a verdict on each claim."""
    return {"splits": 5, "grid": [*hierarchy_grids()]}
