"""What Python can pass to `patchbench.run` and a command line cannot: arrays."""

from typing import Any

import numpy as np

from patchbench.data import Dataset
from patchbench.errors import UsageError

_COLUMNS = ("labels", "identities", "cameras", "groups")


def with_arrays(settings: dict[str, Any]) -> dict[str, Any]:
    """`settings` with ``images``, and the columns that describe them, made into a data set."""
    given = {name: value for name, value in settings.items() if value is not None}
    images = given.pop("images", None)
    columns = {name: given.pop(name) for name in _COLUMNS if name in given}
    datasets = given.get("dataset", ())
    if any(
        isinstance(each, np.ndarray)
        for each in (datasets if isinstance(datasets, list | tuple) else [datasets])
    ):
        raise UsageError("Pass arrays as images=, with labels= or identities=, and not as dataset=.")
    if images is None and columns:
        raise UsageError(f"{next(iter(columns))}= describes images=, which is missing.")
    if images is not None:
        if "dataset" in given:
            raise UsageError(
                "Give images= or dataset=, not both. For several, list Dataset.from_arrays(...)."
            )
        if isinstance(images, str) or not np.iterable(images):
            raise UsageError(
                f"images= takes arrays, not {images!r:.80}. For a folder or a name, use dataset=."
            )
        if isinstance(images, np.ndarray) and images.ndim < 3 and images.dtype != object:
            raise UsageError(f"images= has the shape {images.shape}. Reshape it to (images, height, width).")
        if not columns.keys() & {"labels", "identities"}:
            raise UsageError("images= needs labels=, to classify, or identities=, to identify.")
        given["dataset"] = Dataset.from_arrays(images, **columns)
    return {
        name: each.tolist() if isinstance(each, np.ndarray | np.generic) else each
        for name, each in given.items()
    }
