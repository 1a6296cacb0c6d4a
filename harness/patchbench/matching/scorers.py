"""The two ways to score a template against an encoding: correlation, or a similarity's own score map.

Everything here is in cells of the encoding. `bounds` has one row ``(least top, least left, most top, most
left)`` for each template, inclusive and inside the encodings.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Protocol

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.errors import PluginError
from patchbench.matching.geometry import Templates
from patchbench.matching.types import Matches

SameSize = tuple[Ints, Ints]
"""The indices of the encodings of one size, and the bounds within them."""


class Scorer(Protocol):
    def best(self, templates: Templates, encodings: Sequence[Floats], sizes: list[SameSize]) -> Matches:
        """The best matches, with their positions in cells."""

    def maps(self, templates: Templates, encodings: Sequence[Floats], bounds: Ints) -> Iterator[Floats]:
        """For each template, its scores ``(encodings, rows, columns)`` within its bounds. They are of one size."""


@dataclass(frozen=True)
class OwnScoreMap:
    """Calls a plugin's ``score_map(template, encoding)`` on each search window."""

    score_map: Callable[[Floats, Floats], Any]
    name: str

    def best(self, templates: Templates, encodings: Sequence[Floats], sizes: list[SameSize]) -> Matches:
        scores = np.empty((len(templates), len(encodings)), np.float32)
        cells = np.empty((*scores.shape, 2), np.int32)
        for members, bounds in sizes:
            for k, index in product(range(len(templates)), members):
                scored = self._map(templates[k], encodings[index], bounds[k])
                row, column = divmod(int(scored.argmax()), scored.shape[1])
                scores[k, index] = scored[row, column]
                cells[k, index] = bounds[k, 0] + row, bounds[k, 1] + column
        return Matches(scores, cells)

    def maps(self, templates: Templates, encodings: Sequence[Floats], bounds: Ints) -> Iterator[Floats]:
        for k in range(len(templates)):
            yield np.stack([self._map(templates[k], encoding, bounds[k]) for encoding in encodings])

    def _map(self, template: Floats, encoding: Floats, bounds: Ints) -> Floats:
        top, left, bottom, right = bounds.tolist()
        window = encoding[top : bottom + template.shape[0], left : right + template.shape[1]]
        scored = np.asarray(self.score_map(np.array(template), np.array(window)))
        expected = (bottom - top + 1, right - left + 1)
        if scored.shape != expected or scored.dtype.kind not in "buif":
            raise PluginError(
                f"The score map of the {self.name} must be real numbers of shape {expected} for a template "
                f"of {template.shape} in an encoding of {window.shape}, not {scored.dtype} of {scored.shape}."
            )
        scored = scored.astype(np.float32)
        if not np.isfinite(scored).all():
            raise PluginError(f"The score map of the {self.name} holds NaN or infinity.")
        return scored
