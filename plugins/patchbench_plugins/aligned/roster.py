"""The training images with their identities, recovered from the blocks of labelled pairs that a model is given."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from patchbench.arrays import Bools, Floats, Ints
from patchbench.contracts import Pairs
from patchbench.matching import Picture

_FEW = 8
"""A camera with this many training images is trusted halfway."""


def fingerprint(picture: Picture) -> bytes:
    return hashlib.sha256(picture.pixels.tobytes()).digest()[:16]


def _key(picture: Picture) -> int | bytes:
    return picture.index if picture.index >= 0 else fingerprint(picture)


@dataclass(frozen=True, eq=False)
class Roster:
    pictures: list[Picture]
    identities: Ints
    """Numbered from 0, block by block."""
    asks: Bools
    answers: Bools
    """Whether each is a query, and whether it is in the gallery."""
    matches: Ints
    """``(pairs, 2)``: a query and a gallery image of one identity."""

    @classmethod
    def of(cls, blocks: Sequence[Pairs], labels: Sequence[Ints]) -> "Roster":
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        pictures = {_key(each): each for block in blocks for each in (*block.queries, *block.gallery)}
        number = {index: k for k, index in enumerate(pictures)}
        asks, answers = np.zeros((2, len(pictures)), bool)
        same, matches = [], []
        for block, truth in zip(blocks, labels, strict=True):
            rows, columns = (
                np.array([number[_key(each)] for each in side]) for side in (block.queries, block.gallery)
            )
            asks[rows] = answers[columns] = True
            pairs = np.stack(np.meshgrid(rows, columns, indexing="ij"), axis=-1)
            same.append(pairs[truth != 0])
            matches.append(pairs[truth == 1])
        links = np.concatenate(same).T
        graph = coo_array((np.ones(links.shape[1]), tuple(links)), shape=(len(pictures),) * 2)
        identities = connected_components(graph, directed=False)[1]
        return cls(list(pictures.values()), identities, asks, answers, np.concatenate(matches))

    @property
    def cameras(self) -> list[str | None]:
        return [each.camera for each in self.pictures]

    def folds(self, count: int) -> Ints:
        """Each image's fold, of at most `count`. Runs of identities keep most blocks within one fold."""
        identities = int(self.identities.max()) + 1
        return np.asarray(self.identities * max(min(count, identities // 2), 1) // identities)


@dataclass(frozen=True, eq=False)
class CameraMeans:
    """The mean vector of each camera's training images. A camera with few or none takes that of all."""

    overall: Floats
    own: dict[str | None, Floats]

    @classmethod
    def of(cls, rows: Floats, cameras: Sequence[str | None]) -> "CameraMeans":
        overall = rows.mean(axis=0)
        seen = {name: rows[[each == name for each in cameras]] for name in dict.fromkeys(cameras)}
        return cls(overall, {k: (v.sum(axis=0) + _FEW * overall) / (len(v) + _FEW) for k, v in seen.items()})

    def __getitem__(self, camera: str | None) -> Floats:
        return self.own.get(camera, self.overall)
