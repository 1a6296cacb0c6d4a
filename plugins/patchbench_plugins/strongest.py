"""``--preset strongest``: one pipeline for each main task, with the same settings on any data, beside the baselines."""

from typing import Any

import patchbench

IDENTIFICATION = {
    "similarity": "edge-colour",
    "model": "aligned",
    "selector": "cmi",
    "classifier": "likelihood-ratio",
    "budget": "all",
}
CLASSIFICATION: dict[str, Any] = {
    "similarity": "contours",
    "model": "posed",
    "selector": "random",
    "classifier": "kernel-ridge",
    "budget": 3000,
}


@patchbench.preset
def strongest() -> dict[str, Any]:
    """The most accurate pipeline for each task that the data supports, beside the baselines."""
    return {
        "grid": [
            {"task": "car-identification", **IDENTIFICATION},
            {
                "task": "fragment-classification",
                "baseline": ["hog-svm", "hog-svm[copies=True]"],
                **CLASSIFICATION,
            },
        ]
    }
