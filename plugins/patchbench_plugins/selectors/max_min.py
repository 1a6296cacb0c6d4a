"""Eq. 3 and 4 of Ullman and Epshtein."""

from collections.abc import Iterator

import numpy as np

import patchbench
from patchbench.contracts import Information


@patchbench.selector(name="max-min")
def max_min(information: Information) -> Iterator[tuple[int, float]]:
    """The most added information in the worst case over single chosen features.

    Unlike CMIM as FEAST and praznik have it, a score is not capped by the candidate's own information.
    """
    gains = information.alone()
    worst = np.full(len(gains), np.inf)
    for _ in range(len(gains)):
        best = int(gains.argmax())
        yield best, gains[best]
        worst[best] = -np.inf
        gains = np.minimum(worst, information.given(best), out=worst)
