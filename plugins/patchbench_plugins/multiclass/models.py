"""Two ways to spend one budget of fragments on several classes."""

from dataclasses import dataclass
from typing import ClassVar

import patchbench
from patchbench_plugins.classification.holistic import Holistic


@patchbench.model(tasks="multiclass")
@dataclass
class SharedPool(Holistic):
    """One pool of fragments, selected for what they tell of all the classes, and read by every class."""

    shared: ClassVar[bool] = True


@patchbench.model(tasks="multiclass")
@dataclass
class SeparatePools(Holistic):
    """An equal share of the budget for each class, selected to tell it from the rest.

    A class reads its own fragments alone, unless `borrow` lets it read the other classes' too.
    """

    shared: ClassVar[bool] = False
    borrow: bool = False
