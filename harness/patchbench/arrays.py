"""Names for the kinds of array that cross the API. Each docstring that uses one gives its shape."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Floats: TypeAlias = NDArray[Any]
Ints: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[Any]
Pixels: TypeAlias = NDArray[Any]
"""An image: ``(height, width)`` grey or ``(height, width, 3)`` RGB."""
