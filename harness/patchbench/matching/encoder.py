"""A similarity plugin as a function from pixels to an encoding that the kernels can trust."""

from collections.abc import Sequence
from copy import copy
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np

from patchbench.arrays import Floats, Pixels
from patchbench.errors import DataError, PluginError
from patchbench.matching.pixels import checked, for_similarity
from patchbench.registry.plugin import Choice

LARGEST = 1e12
"""The greatest magnitude in an encoding: sums of squares must stay within float32."""


def learns(choice: Choice) -> bool:
    """Whether a similarity must be fitted to training images before it encodes any."""
    target = choice.plugin.target
    return isinstance(target, type) and callable(getattr(target, "fit", None))


class Encoder:
    def __init__(self, choice: Choice) -> None:
        self.choice = choice
        self.similarity = choice.build()
        self.colour = bool(choice.trait("colour"))
        if isinstance(choice.plugin.target, type) and not hasattr(self.similarity, "encode"):
            raise PluginError(f"The {choice} is a class, so it needs a method encode(image).")

    @property
    def stride(self) -> int:
        """Pixels to a cell of the encoding, along each axis."""
        return self.count("stride", getattr(self.similarity, "stride", self.choice.trait("stride")))

    def count(self, trait: str, value: Any) -> int:
        if not isinstance(value, int | Integral) or value < 1:
            raise PluginError(f"The {self.choice} has {trait}={value!r}, which is not a positive integer.")
        return int(value)

    def fitted(self, images: Sequence[Pixels]) -> Self:
        """A copy whose similarity has learned from `images`. This one is left as it was."""
        if not learns(self.choice):
            return self
        other = copy(self)
        other.similarity = self.choice.build()
        other.similarity.fit([for_similarity(checked(each, "An image"), self.colour) for each in images])
        return other

    def encoding(self, pixels: Pixels) -> Floats:
        """``(height // stride, width // stride, channels)`` in float32, from `checked` pixels."""
        (height, width), stride = pixels.shape[:2], self.stride
        rows, columns = height // stride, width // stride
        if not (rows and columns):
            raise DataError(
                f"An image of {height}×{width} pixels is too small for the {self.choice}, whose stride is {stride}."
            )
        image = for_similarity(pixels, self.colour)
        returned = (self.similarity if isinstance(self.similarity, partial) else self.similarity.encode)(
            image
        )
        if not isinstance(returned, np.ndarray) or returned.dtype.kind not in "buif":
            got = f"an array of {returned.dtype}" if isinstance(returned, np.ndarray) else type(returned)
            raise PluginError(f"The {self.choice} must return a NumPy array of real numbers, not {got}.")
        array = returned[..., None] if returned.ndim == 2 else returned
        # Slicing with a step keeps a last, partial cell, which is dropped here.
        if not (
            array.ndim == 3
            and array.shape[0] in (rows, -(-height // stride))
            and array.shape[1] in (columns, -(-width // stride))
            and array.shape[2] > 0
        ):
            raise PluginError(
                f"The {self.choice} returned the shape {returned.shape} for an image of {height}×{width}. "
                f"With stride={stride} it must be ({rows}, {columns}) or ({rows}, {columns}, channels)."
            )
        array = array[:rows, :columns]
        # The sum of squares is the quicker test, and nearly always enough.
        small = array.dtype.kind == "f" and float(np.vdot(array, array)) <= LARGEST**2
        if not small and not (largest := float(np.abs(array).max())) <= LARGEST:
            raise PluginError(
                f"The {self.choice} returned {'NaN' if np.isnan(largest) else largest}. "
                f"Every value must be finite, and within ±{LARGEST:g}."
            )
        # Anything but the image itself may be a buffer that the similarity will write again.
        return array.astype(np.float32, order="C", copy=returned is not image)
