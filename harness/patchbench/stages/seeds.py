"""Random numbers that depend on what they are for, never on what else has run."""

import hashlib
import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


def generator(seed: int, *purpose: str | int | bytes) -> np.random.Generator:
    digest = hashlib.sha256(repr((seed, *purpose)).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest[:16]))


def seed_global_generators(seed: int) -> None:
    """For plugins that draw from Python's or NumPy's, whose state would depend on what ran before."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002


@contextmanager
def global_generators_kept() -> Iterator[None]:
    python, numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)  # noqa: NPY002


def seed_of_split(seed: int, number: int) -> int:
    """The seed that a task's plan is given for split `number` of a run with `seed`."""
    return int(generator(seed, "fit", number).integers(2**31))
