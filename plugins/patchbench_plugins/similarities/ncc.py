"""Normalised cross-correlation of grey levels, plain and band-passed."""

import patchbench
from patchbench.arrays import Floats


@patchbench.similarity(pointwise=True)
def ncc(image: Floats) -> Floats:
    """Normalised cross-correlation of grey levels."""
    return image


@patchbench.similarity
def dncc(image: Floats, *, sigma: float = 1.0, ratio: float = 1.8) -> Floats:
    """Normalised cross-correlation after a difference of Gaussians.

    The two have widths `sigma` and `ratio` × `sigma` (Ullman and Epshtein, §3.2).
    """
    from patchbench_plugins.similarities._filters import blurred, denoised

    if ratio <= 1 or sigma <= 0:
        raise patchbench.UsageError(
            f"The similarity dncc needs sigma > 0 and ratio > 1, not {sigma} and {ratio}."
        )
    return denoised(blurred(image, sigma) - blurred(image, ratio * sigma))
