"""The consensus alignment W of a pair (§4.2 of Ferencz et al.), and what it leaves of each change of position.

Along each axis the offsets are r = Φw + noise, where a row of Φ is (1, y, x) for an affine W. A normal prior on w
keeps a few patches from fixing more of it than they can. With A = ΦᵀPΦ + Λ⁻¹ for the patches' precisions P, and
hⱼ = φⱼᵀA⁻¹φⱼ, the fit to all but patch j leaves it the residual (rⱼ − φⱼᵀw) / (1 − Pⱼhⱼ), and predicts its place
with the variance hⱼ / (1 − Pⱼhⱼ): the paper's σ₀². So one solve serves all patches, and none vouches for itself.
"""

from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

import numpy as np
from pydantic import BeforeValidator

from patchbench.arrays import Floats, Ints
from patchbench_plugins.identification.boxes import places

Align: TypeAlias = Annotated[
    Literal[None, "translation", "affine"], BeforeValidator(lambda name: None if name == "none" else name)
]
_PARAMETERS = {None: 0, "translation": 1, "affine": 3}
_PRIOR = np.array([1 / 3, 1 / 5, 1 / 5])
"""The deviation of the shift, and of what each slope adds at the image's edge, in search radii."""


@dataclass(frozen=True, eq=False)
class Alignment:
    """Every array begins ``(queries, gallery, 2)``, where the axes are y and x."""

    warp: Floats
    """W, in search radii: the shift, then the slopes along y and x."""
    residuals: Floats
    """Each patch's offset, less what the other patches predict."""
    variances: Floats
    """Of that prediction."""


def design(boxes: Ints, radius: int, align: Align) -> Floats:
    """Φ for every patch, ``(patches, parameters)``."""
    centres = 2 * places(boxes) - 1
    return max(radius, 1) * np.column_stack([np.ones(len(boxes)), centres])[:, : _PARAMETERS[align]]


def realign(offsets: Floats, variances: Floats, phi: Floats) -> Alignment:
    """`offsets` and their `variances` are ``(queries, gallery, 2, k)``, and `phi` is ``(queries, k, parameters)``."""
    shape, (queries, patches, parameters) = offsets.shape, phi.shape
    r, precision = offsets.reshape(queries, -1, patches), 1 / variances.reshape(queries, -1, patches)
    outer = (phi[..., None] * phi[..., None, :]).reshape(queries, patches, parameters**2)
    normal = (precision @ outer).reshape(*r.shape[:2], parameters, parameters)
    inverse = np.linalg.inv(normal + np.diag(_PRIOR[:parameters] ** -2))
    warp = np.einsum("qgab,qgb->qga", inverse, (precision * r) @ phi)
    h = inverse.reshape(*r.shape[:2], parameters**2) @ outer.swapaxes(1, 2)
    left_out = 1 / (1 - precision * h)
    residuals = (r - warp @ phi.swapaxes(1, 2)) * left_out
    return Alignment(
        warp.reshape(*shape[:3], parameters), residuals.reshape(shape), (h * left_out).reshape(shape)
    )
