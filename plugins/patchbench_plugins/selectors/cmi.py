"""Greedy conditional mutual information (§5 of Ferencz et al.)."""

from collections.abc import Iterator

import numpy as np

import patchbench
from patchbench.contracts import Information


@patchbench.selector
def cmi(information: Information, exhausted: float = 1e-6) -> Iterator[tuple[int, float]]:
    """The most added information given everything chosen so far.

    Counts run out: about ten features tell 300 images apart. When no candidate adds more than `exhausted` bits,
    a fresh conditioning set begins.
    """
    alone = np.array(information.alone(), dtype=float)
    taken = np.zeros(len(alone))
    conditions: list[int] = []
    for _ in range(len(alone)):
        gains = information.given_set(conditions) + taken
        if gains[gains.argmax()] <= exhausted:
            conditions, gains = [], alone + taken
        # Small cells tie often, and the candidate that tells most alone is the likeliest to hold up.
        (tied,) = (gains >= gains[gains.argmax()] - 1e-12).nonzero()
        best = int(tied[alone[tied].argmax()])
        yield best, gains[best]
        taken[best] = -np.inf
        conditions.append(best)
