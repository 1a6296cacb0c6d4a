"""The cells that the paper's figures and claims need."""

from typing import Any

import patchbench

SUM = "likelihood-ratio"
ANY_ORDER = "mi"
"""For cells with all patches, where the order makes no difference and this one costs least."""
APPEARANCE = {
    "histogram": "no hyper-features",
    "discrete": "discrete hyper-features",
    "gamma[features=(y)]": "continuous, y alone",
    "gamma": "continuous hyper-features",
}
POSITION = {
    "position[align=None,axes=x]": "δx",
    "position[align=None,axes=y]": "δy",
    "position[axes=x]": "δx, affine",
    "position[axes=y]": "δy, affine",
    "gamma": "appearance",
    "gamma-position[weigh=False]": "both, Eq. 9",
    "gamma-position": "both, weighed",
}
ALIGNMENTS = ("position[align=None]", "position[align=translation]", "position")
ORDERS = ("random", "mi", "cmi")
BUDGETS = (1, 3, 10, 25, 50)
ON_LINE = ("50", "all")


@patchbench.preset
def ferencz() -> dict[str, Any]:
    """The experiments of Ferencz, Learned-Miller and Malik, with their figures and a verdict on each claim."""
    return {
        "task": "car-identification",
        "similarity": "oriented[sigma=2]",
        "classifier": SUM,
        "baseline": "direct",
        "metric": ["rank1", "precision_error", "balanced_error", "cllr", "patches_matched"],
        "grid": [
            {"model": [*APPEARANCE, *POSITION, *ALIGNMENTS], "selector": ANY_ORDER, "budget": "all"},
            {"model": "gamma", "selector": ORDERS, "budget": BUDGETS},
            {"model": "gamma-position", "selector": "cmi", "budget": 10},
            {"model": "gamma", "selector": "cmi", "classifier": "on-line", "budget": ON_LINE},
        ],
    }
