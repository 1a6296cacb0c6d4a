"""``--preset ullman``. Each part of the chapter adds its grids here, and judges its claims in a section."""

from typing import Any

import patchbench
from patchbench.folders import data_folder


def _present(*names: str) -> list[str]:
    """Data sets that cannot be fetched, where the user has them. A task is left out if none of its own suits it."""
    return [name for name in names if (data_folder() / name).is_dir()]


def hierarchy_grids() -> list[dict[str, Any]]:
    """Parts 1, 2 and 4: hierarchies beside whole fragments, several classes at once, and whole scenes."""
    return [
        {"task": "fragment-information", "dataset": ["caltech101", *_present("horses")]},
        {"task": "multiclass", "dataset": "caltech101"},
        {"task": "detection", "dataset": ["caltech101", *_present("uiuc-cars")]},
    ]


def semantic_grids() -> list[dict[str, Any]]:
    """Part 3 and its union with Part 2: Fig. 9, Table 1, and identification across views."""
    pipeline = {"similarity": "dncc", "selector": "max-min", "classifier": "likelihood-ratio"}
    classes = {"task": "fragment-classification", "dataset": "caltech101", **pipeline}
    folders = _present("london-faces", "head-pose", "yale-light")
    return [
        classes | {"model": ["holistic", "visual", "semantic", "semantic-hierarchy"], "budget": 7},
        classes | {"model": "holistic", "budget": 140},
        {"task": "part-detection", "dataset": ["caltech101", *folders]},
        {"task": "view-identification", "dataset": ["caltech101", *folders], "budget": "all"},
    ]


@patchbench.preset
def ullman() -> dict[str, Any]:
    """The experiments of Ullman and Epshtein, with their figures and a verdict on each claim."""
    return {"splits": 5, "grid": [*hierarchy_grids(), *semantic_grids()]}
