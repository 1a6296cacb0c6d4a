"""Small generated images, and data sets of them in each shape that a task may ask for."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from patchbench.arrays import Floats, Pixels
from patchbench.data import BACKGROUND, Dataset, Sample
from patchbench.stages import generator

_PARTS = {"left": (0.35, 0.3), "right": (0.35, 0.7), "low": (0.7, 0.5)}


def texture(shape: tuple[int, int], *purpose: str | int) -> Floats:
    """Smooth RGB blotches of about four pixels, in [0, 1]."""
    import cv2

    coarse = generator(0, *purpose).random((shape[0] // 4 + 2, shape[1] // 4 + 2, 3))
    return np.clip(cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC), 0, 1)


def sighting(side: int, identity: int, shot: int = 0, shift: int = 0, label: str = "object") -> Pixels:
    """An object: what its class shares, what is its own, and noise, moved `shift` pixels to the right."""
    shape = side, side
    own = 0.4 * texture(shape, "class", label) + 0.35 * texture(shape, "identity", identity)
    return _eight_bit(np.roll(own, shift, axis=1) + 0.25 * texture(shape, "noise", identity, shot))


def clutter(shape: tuple[int, int], number: int) -> Pixels:
    return _eight_bit(0.6 * texture(shape, "clutter", number) + 0.4 * texture(shape, "more", number))


def glare(shape: tuple[int, int], number: int) -> Pixels:
    """Unlike the others in brightness, contrast and colour, so that it moves any statistic of a batch."""
    return _eight_bit(texture(shape, "glare", number) * [2, 1.5, 0.5])


def flat(shape: tuple[int, int], number: int) -> Pixels:
    """Black, grey or white."""
    return np.full((*shape, 3), (0, 100, 255)[number % 3], np.uint8)


def datasets(side: int) -> Iterator[Dataset]:
    """A class with landmarks and scenes; identities from two cameras; identities that turn; several classes."""
    for name, samples in (
        ("objects", _objects),
        ("cameras", _cameras),
        ("views", _views),
        ("classes", _classes),
    ):
        named = (replace(sample, name=f"image {number}") for number, sample in enumerate(samples(side)))
        yield Dataset(f"generated {name}", tuple(named), generated=True)


def _objects(side: int) -> Iterator[Sample]:
    for number in range(20):
        shift = number % 3 - 1
        parts = {name: (row * side, column * side + shift) for name, (row, column) in _PARTS.items()}
        yield Sample("", sighting(side, number, shift=shift), "object", landmarks=parts)
        yield Sample("", clutter((side, side), number), BACKGROUND)
    for number in range(4):
        scene, left = clutter((side + 8, 2 * side), 100 + number), 4 * number
        scene[4 : 4 + side, left : left + side] = sighting(side, 100 + number)
        yield Sample("", scene, objects=((4, left, side, side),))


def _cameras(side: int) -> Iterator[Sample]:
    for identity, shot in np.ndindex(16, 2):
        yield Sample("", sighting(side, identity, shot, shot), identity=str(identity), camera="ab"[shot])


def _views(side: int) -> Iterator[Sample]:
    for identity, frame in np.ndindex(12, 2):
        image, name = sighting(side, identity, frame, frame), str(identity)
        yield Sample("", image, identity=name, view=str(15 * frame), sequence=name, frame=frame)


def _classes(side: int) -> Iterator[Sample]:
    for number in range(36):
        yield Sample("", sighting(side, number, label=(label := "abc"[number % 3])), label)


def _eight_bit(image: Floats) -> Pixels:
    return np.array(np.rint(255 * np.clip(image, 0, 1)), np.uint8)
