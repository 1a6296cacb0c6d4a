"""Random numbers that depend on what they are for, never on what else has run."""

import hashlib

import numpy as np


def generator(seed: int, *purpose: str | int | bytes) -> np.random.Generator:
    digest = hashlib.sha256(repr((seed, *purpose)).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest[:16]))
