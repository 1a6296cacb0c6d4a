"""Hyper-features (§3.4 of Ferencz et al.): what is known of a patch from the query image alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Annotated, Literal, TypeAlias, get_args

import numpy as np
from pydantic import BeforeValidator

from patchbench import PluginError
from patchbench.arrays import Floats, Ints, Pixels
from patchbench.matching import grey
from patchbench_plugins.identification.boxes import centres
from patchbench_plugins.similarities.oriented import oriented_channels

ENERGIES = tuple(f"energy{sign}{angle}" for sign in "+-" for angle in (0, 45, 90, 135))
NAMES = ("x", "y", "intensity", "contrast", "brightness", *ENERGIES)
Family: TypeAlias = Literal["x", "y", "intensity", "contrast", "brightness", "energy"]
FAMILIES: tuple[Family, ...] = get_args(Family)
Families = Annotated[
    tuple[Family, ...], BeforeValidator(lambda some: (some,) if isinstance(some, str) else some)
]
"""What a user may choose among. ``energy`` stands for all eight."""
_FARTHEST = 3
"""In standard deviations. Beyond the training data, a cubic says anything."""
_ROWS = 1024
"""Patches for which all the monomials are held at once."""


def hyper_features(pixels: Pixels, boxes: Ints) -> Floats:
    """``(patches, len(NAMES))``. Contrast and energies come as square roots, which evens out their long tails."""
    image = grey(pixels)
    means = np.hstack([_box_means(each, boxes) for each in (image, image**2, oriented_channels(image))])
    y, x = (centres(boxes) / image.shape).T
    contrast = np.sqrt(np.maximum(means[:, 1] - means[:, 0] ** 2, 0))
    brightness = np.full(len(boxes), image.mean())
    return np.column_stack([x, y, means[:, 0], np.sqrt(contrast), brightness, np.sqrt(np.abs(means[:, 2:]))])


def columns_of(families: Sequence[Family]) -> list[int]:
    return [column for column, name in enumerate(NAMES) if name.startswith(tuple(families))]


def checked_features(features: Mapping[str, Floats], patches: int) -> list[Floats]:
    for name, values in features.items():
        if np.shape(values) != (patches,):
            raise PluginError(f"Its hyper-feature {name} has the shape {np.shape(values)}, not ({patches},).")
        if not np.isfinite(values).all():
            raise PluginError(f"Its hyper-feature {name} holds NaN or infinity.")
    return list(features.values())


def _box_means(planes: Floats, boxes: Ints) -> Floats:
    """``(boxes, channels)`` from ``(height, width)`` or ``(height, width, channels)``."""
    import cv2

    sums = np.atleast_3d(cv2.integral(planes, sdepth=cv2.CV_64F))
    top, left, height, width = boxes.T
    bottom, right = top + height, left + width
    inside = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
    return np.asarray(inside / (height * width)[:, None])


@dataclass(frozen=True, eq=False)
class Scaler:
    mean: Floats
    deviation: Floats

    @classmethod
    def of(cls, rows: Floats) -> "Scaler":
        deviation = rows.std(axis=0)
        return cls(rows.mean(axis=0), np.where(deviation > 1e-9, deviation, np.inf))

    def __call__(self, rows: Floats) -> Floats:
        return np.asarray((rows - self.mean) / self.deviation)


@dataclass(frozen=True, eq=False)
class Expansion:
    """The paper's Z: a constant and some standardised monomials of the hyper-features."""

    monomials: tuple[tuple[int, ...], ...]
    """The hyper-features that each multiplies."""
    features: Scaler
    terms: Scaler

    @classmethod
    def chosen(
        cls, features: Floats, columns: Sequence[int], targets: list[Floats], count: int
    ) -> "Expansion":
        """The first `count` that LARS takes for each target, of the `columns`, their squares, cubes and products.

        A target is NaN where it is not known.
        """
        from sklearn.linear_model import lars_path_gram

        pool = [*((k,) * power for power in (1, 2, 3) for k in columns), *combinations(columns, 2)]
        scaler = Scaler.of(features)
        standardised = scaler(features)
        taken: dict[int, None] = {}
        for target in targets if pool else ():
            known = ~np.isnan(target)
            correlation = _correlation(standardised[known], pool, target[known]) * known.sum()
            # The ridge keeps collinear terms, as in a single row of patches, from ending the path.
            gram = correlation[:-1, :-1] + 1e-6 * known.sum() * np.eye(len(pool))
            active = lars_path_gram(correlation[-1, :-1], gram, n_samples=int(known.sum()), max_iter=count)[1]
            taken |= dict.fromkeys(map(int, active))
        monomials = tuple(pool[k] for k in taken)
        return cls(monomials, scaler, Scaler.of(_products(standardised, monomials)))

    def __call__(self, features: Floats) -> Floats:
        terms = self.terms(_products(self.features(features), self.monomials))
        return np.column_stack([np.ones(len(features)), terms])

    def spelled(self, names: Sequence[str]) -> list[str]:
        """Each column of Z, such as ``y²`` or ``x · contrast``."""
        powers = {1: "", 2: "²", 3: "³"}
        return ["1"] + [
            " · ".join(names[k] + powers[each.count(k)] for k in dict.fromkeys(each))
            for each in self.monomials
        ]


def _products(standardised: Floats, monomials: Sequence[tuple[int, ...]]) -> Floats:
    factors = np.vstack([standardised.T.clip(-_FARTHEST, _FARTHEST), np.ones(len(standardised))])
    first, second, third = np.array([(*each, -1, -1, -1)[:3] for each in monomials], int).reshape(-1, 3).T
    products: Floats = factors[first]
    products *= factors[second]
    products *= factors[third]
    return products.T


def _correlation(standardised: Floats, monomials: Sequence[tuple[int, ...]], target: Floats) -> Floats:
    """Among the monomials, and the target last. It is 0 for what is constant."""
    moments = np.zeros((len(monomials) + 2,) * 2)
    for first in range(0, len(target), _ROWS):
        rows = slice(first, first + _ROWS)
        columns = np.vstack([_products(standardised[rows], [(), *monomials]).T, target[rows]])
        moments += columns @ columns.T / len(target)
    covariance = moments[1:, 1:] - np.outer(moments[0, 1:], moments[0, 1:])
    deviation = np.sqrt(np.where(covariance.diagonal() > 1e-12, covariance.diagonal(), np.inf))
    return np.asarray(covariance / np.outer(deviation, deviation))
