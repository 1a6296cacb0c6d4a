"""A metric for patches, learned from where the patches of matching training pairs land.

With T the covariance of all patches and W that of the differences between corresponding ones, the descriptor keeps
the leading solutions of Tv = λWv: the directions in which objects differ most, for how little two views of one do.
No correspondence is given, so a first search under T's principal components finds them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from patchbench.arrays import Floats, Ints
from patchbench.matching import Matcher, Picture
from patchbench_plugins.aligned.roster import CameraMeans, Roster
from patchbench_plugins.aligned.sampling import Sampler
from patchbench_plugins.aligned.search import UNIT, Search, Sought

_MOST_CHANNELS = 16
_SHRINKAGE = 0.1
_SOFTNESS = 0.5
"""A patch with this share of the mean energy gets a descriptor of length √½. Plain road then matches nothing well."""
_SAMPLED = 12_000
"""About the most patches that enter T, or W."""


@dataclass(frozen=True, eq=False)
class PatchMetric:
    matcher: Matcher
    sampler: Sampler
    channels: Floats | None
    """The principal components to which a deep encoding is reduced first."""
    means: CameraMeans
    projection: Floats
    """Scaled so that the mean squared length of a projected patch is 1."""

    def sought(self, query: Picture, which: Ints) -> Sought:
        return Sought(self.describe(self.patches(query, which), query.camera), which)

    def everywhere(self, image: Picture) -> Ints:
        return self.describe(self.sampler.gallery(self.planes(image)), image.camera)

    def unscaled(self, query: Picture) -> Ints:
        return self.describe(self.sampler.unscaled(self.planes(query)), query.camera)

    def patches(self, query: Picture, which: Ints) -> Floats:
        mirrored = [self.matcher.encode(query.pixels[:, ::-1])] if self.sampler.mirror else []
        return self.sampler.patches([self.planes(each) for each in (query, *mirrored)], which)

    def planes(self, picture: Picture) -> Floats:
        return picture.encoding if self.channels is None else picture.encoding @ self.channels

    def describe(self, patches: Floats, camera: str | None) -> Ints:
        projected = patches.reshape(-1, patches.shape[-1]) @ self.projection
        projected -= self.means[camera] @ self.projection
        projected *= UNIT / np.sqrt(np.einsum("ij,ij->i", projected, projected) + _SOFTNESS)[:, None]
        return np.asarray(np.rint(projected), np.int8).reshape(*patches.shape[:-1], -1)


@dataclass(frozen=True, eq=False)
class Scatter:
    """What is needed to learn a metric from all the training identities, or without any one fold of them."""

    first: PatchMetric
    total: Floats
    within: Floats
    """``(folds, n, n)``: each fold's share of W."""

    @classmethod
    def of(
        cls,
        roster: Roster,
        folds: Ints,
        matches: Ints,
        matcher: Matcher,
        sampler: Sampler,
        search: Search,
        dimensions: int,
    ) -> "Scatter":
        """`matches` are the pairs to learn W from. With none, the metric is the first one."""
        channels, count = _principal_channels(roster.pictures), sampler.anchors.shape[1]
        planes = (each.encoding if channels is None else each.encoding @ channels for each in roster.pictures)
        step = _thinning(len(roster.pictures) * count)
        sampled = [
            sampler.unscaled(each)[k % min(step, count) :: step].copy() for k, each in enumerate(planes)
        ]
        means = CameraMeans.of(np.array([each.mean(axis=0) for each in sampled]), roster.cameras)
        centred = np.concatenate(
            [x - means[camera] for x, camera in zip(sampled, roster.cameras, strict=True)]
        )
        total = (centred.T @ centred).astype(float) / len(centred)
        first = PatchMetric(
            matcher, sampler, channels, means, _projection(total, np.eye(len(total)), dimensions)
        )
        within, step = np.zeros((folds.max() + 1, *total.shape), np.float32), _thinning(len(matches) * count)
        for k, pair in enumerate(matches):
            query, image = (roster.pictures[each] for each in pair)
            differences = _differences(
                first, search, query, image, np.arange(k % min(step, count), count, step)
            )
            within[folds[pair[0]]] += differences.T @ differences
        return cls(first, total, within)

    def metric(self, without: int | None = None) -> PatchMetric:
        within = self.within[np.arange(len(self.within)) != without].sum(axis=0, dtype=float)
        if not np.trace(within) > 0:
            return self.first
        within = within * len(within) / np.trace(within) + _SHRINKAGE * np.eye(len(within))
        return replace(self.first, projection=_projection(self.total, within, self.first.projection.shape[1]))


def _differences(metric: PatchMetric, search: Search, query: Picture, image: Picture, which: Ints) -> Floats:
    here = metric.patches(query, which)
    there = metric.sampler.gallery(metric.planes(image))
    sought = Sought(metric.describe(here, query.camera), which)
    found = search([sought], [metric.describe(there, image.camera)])
    differences = here[found.poses[0, 0, 0]] - there[*found.places[0, 0].T]
    differences -= metric.means[query.camera] - metric.means[image.camera]
    return np.asarray(differences[found.scores[0, 0] > 0])


def _projection(total: Floats, within: Floats, dimensions: int) -> Floats:
    """Dividing by λ^¼ whitens halfway, so that the first few directions do not decide alone."""
    from scipy.linalg import eigh

    ratios, vectors = (each[..., ::-1][..., :dimensions] for each in eigh(total, within))
    ratios = np.maximum(ratios, 1e-6 * ratios[0] + 1e-12)
    return np.asarray(vectors / ratios**0.25 / np.sqrt(np.sqrt(ratios).sum()), np.float32, order="C")


def _principal_channels(pictures: Sequence[Picture]) -> Floats | None:
    depth = pictures[0].encoding.shape[2]
    if depth <= _MOST_CHANNELS:
        return None
    covariance = sum(np.cov(each.encoding.reshape(-1, depth).T, bias=True) for each in pictures)
    return np.asarray(np.linalg.eigh(covariance)[1][:, -_MOST_CHANNELS:], np.float32)


def _thinning(patches: int) -> int:
    return -(-max(patches, 1) // _SAMPLED)
