"""The control that every criterion must beat."""

import numpy as np

import patchbench
from patchbench.arrays import Ints
from patchbench.contracts import Information


@patchbench.selector
def random(information: Information, rng: np.random.Generator) -> Ints:
    """A random order."""
    return rng.permutation(len(information.boxes))
