"""The patches that decided a pair, as numbers and as a picture."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from patchbench.arrays import Floats, Ints, Pixels

_SIDE = 384
"""About how long the picture makes the longer side of each image."""
_FOR, _AGAINST = (0, 160, 255), (255, 110, 0)


@dataclass(frozen=True, eq=False)
class Explanation:
    """One query beside one gallery image, both at the working size. Patches come by falling size of vote."""

    identity: Any
    score: float
    query: Pixels
    match: Pixels
    boxes: Ints
    """``(patches, 4)``: top, left, height and width in the query."""
    found: Ints
    """The same in the gallery image."""
    votes: Floats
    """Each patch's term in the sum of votes."""
    others: Floats
    """The model's terms that belong to no patch, such as those of the whole image."""

    def picture(self, patches: int = 10) -> Pixels:
        """RGB, with the weightiest patches joined to their matches: blue for the match, and orange against."""
        zoom = max(round(_SIDE / max(self.query.shape[:2])), 1)
        pair = np.hstack([np.atleast_3d(each) * np.ones(3, np.uint8) for each in (self.query, self.match)])
        canvas = cv2.resize(pair, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
        beside = self.found + np.array([0, self.query.shape[1], 0, 0])
        for here, there, vote in zip(zoom * self.boxes[:patches], zoom * beside, self.votes, strict=False):
            colour, centres = _FOR if vote > 0 else _AGAINST, []
            for top, left, height, width in (here.tolist(), there.tolist()):
                cv2.rectangle(canvas, (left, top, width, height), colour, 2)
                centres.append((left + width // 2, top + height // 2))
            cv2.line(canvas, centres[0], centres[1], colour, 1, cv2.LINE_AA)
        return canvas

    def _repr_png_(self) -> bytes:
        return cv2.imencode(".png", self.picture()[..., ::-1])[1].tobytes()
