"""Errors of size and position, to test how much a feature depends on its exact parameters (§2.4)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from patchbench.matching import Fragment, Matcher, Picture
from patchbench_plugins.hierarchy.tree import Node


def disturbed(
    tree: Node,
    pictures: Sequence[Picture],
    matcher: Matcher,
    size: float,
    position: float,
    rng: np.random.Generator,
) -> Node:
    """`tree` with every atomic fragment cut again from its source, wrongly, and sought where that leaves it.

    Each side is longer or shorter by the share `size`, and the centre moves by `position` of the fragment's size in a
    random direction. Weights and regions of interest stay as they were.
    """
    sources = {picture.index: picture for picture in pictures}

    def miscut(atom: Node) -> Node:
        shape, old, angle = np.array(pictures[0].shape), np.array(atom.size), rng.uniform(0, 2 * np.pi)
        new = np.rint(old * (1 + size * rng.choice([-1, 1]))).astype(int).clip(1, shape)
        shift = np.rint((old - new) / 2 + position * old * [np.sin(angle), np.cos(angle)]).astype(int)

        def moved(corner: Sequence[int]) -> list[int]:
            return list((shift + corner).clip(0, shape - new).tolist())

        def cut(fragment: Fragment) -> Fragment:
            return matcher.cut(sources[fragment.source], moved(fragment.box[:2]) + new.tolist())

        top, left = moved(atom.place)
        return replace(atom, fragments=tuple(map(cut, atom.fragments)), place=(top, left))

    return tree.with_atoms(miscut)
