"""Ordering by mutual information alone (Eq. 2 of Ullman and Epshtein; §5 of Ferencz et al.)."""

from collections.abc import Iterator

import numpy as np

import patchbench
from patchbench.contracts import Information


@patchbench.selector
def mi(information: Information) -> Iterator[tuple[int, float]]:
    """Most informative first, however redundant."""
    bits = information.alone()
    for candidate in np.argsort(-bits, kind="stable"):
        yield candidate, bits[candidate]
