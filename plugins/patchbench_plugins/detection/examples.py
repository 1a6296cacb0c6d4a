"""What a detector learns from: crops, and scenes in which to seek hard negatives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from patchbench.arrays import Floats, Ints, Pixels
from patchbench.errors import DataError
from patchbench_plugins.detection.boxes import Detections, overlaps, suppress
from patchbench_plugins.detection.pyramid import cut_out, resized

APART = 0.5
"""A window is a negative only if its intersection over union with every object is below this."""
_MOSAIC = (4, 3)
_TRIES = 200


@dataclass(frozen=True, eq=False)
class Scene:
    pixels: Pixels
    objects: Floats
    """``(n, 4)``."""
    group: int

    def clear(self, windows: Detections) -> Detections:
        """Those that hold no object."""
        clear = np.ones(len(windows.boxes), bool)
        for each in self.objects:
            near = windows.touching(each)
            clear[near[overlaps(windows.boxes[near], each) >= APART]] = False
        return windows.take(clear)


@dataclass(frozen=True, eq=False)
class Examples:
    crops: Sequence[Pixels]
    """All of the window's size."""
    labels: Ints
    groups: Ints
    scenes: Sequence[Scene]


def gather_examples(
    images: Sequence[Pixels],
    objects: Sequence[Floats | None],
    labels: Ints,
    groups: Ints,
    window: tuple[int, int],
) -> Examples:
    """The training crops, and from each training scene its objects and a few more windows beside them.

    `objects` is None for a crop. The draw depends on the data alone, so repeats of a given split share it.
    """
    rng = np.random.default_rng(0)
    rows, scenes = [], []
    for image, boxes, label, group in zip(images, objects, labels, groups, strict=True):
        if boxes is None:
            rows.append((resized(image, window), label, group))
            continue
        scenes.append(scene := Scene(image, boxes, group))
        for side, some in ((1, boxes), (0, _beside(scene, window, rng)[: len(boxes) + 2])):
            rows += [(cut_out(image, box, window), side, group) for box in some]
    crops, sides, units = zip(*rows, strict=True)
    if (counts := np.bincount(sides, minlength=2)).min() < 2:
        raise DataError(
            f"Detection needs two objects and two windows without one to train on, and has {counts[1]} and "
            f"{counts[0]}. Add crops labelled background, or scenes with room beside their objects."
        )
    return Examples(crops, np.array(sides), np.array(units), scenes)


def _beside(scene: Scene, window: tuple[int, int], rng: np.random.Generator) -> Floats:
    """Random boxes of the window's shape that hold no object."""
    shape = np.array(scene.pixels.shape[:2])
    fits = (shape / window).min()
    sizes = min(fits, 1) * np.maximum(fits, 1) ** rng.random((_TRIES, 1)) ** 2 * window
    boxes = np.hstack([rng.random((_TRIES, 2)) * (shape - sizes), sizes])
    return scene.clear(Detections(boxes, np.zeros(_TRIES))).boxes


def compose_scenes(examples: Examples, count: int, rng: np.random.Generator) -> list[Scene]:
    """Mosaics of crops, a quarter of them objects.

    A crop alone has room for one window. A mosaic has thousands, and among them are the hardest negatives of all:
    halves of objects, and objects at the wrong scale.
    """
    crops, labels = examples.crops, examples.labels
    (height, width), cells = crops[0].shape[:2], _MOSAIC[0] * _MOSAIC[1]
    orders = [
        np.resize(rng.permutation(np.flatnonzero(labels == side)), (count, share))
        for side, share in ((1, cells // 4), (0, cells - cells // 4))
    ]
    colour = any(crop.ndim == 3 for crop in crops)
    scenes = []
    for members in rng.permuted(np.hstack(orders), axis=1).reshape(count, *_MOSAIC):
        tiles = [
            [np.dstack([crops[k]] * 3) if colour and crops[k].ndim == 2 else crops[k] for k in row]
            for row in members
        ]
        corners = np.argwhere(labels[members] == 1) * (height, width)
        objects = np.column_stack([corners, np.broadcast_to((height, width), corners.shape)])
        scenes.append(
            Scene(np.vstack([np.hstack(row) for row in tiles]), objects, examples.groups[members[0, 0]])
        )
    return scenes


def hard_negatives(
    scenes: Sequence[Scene], windows: Callable[[Pixels], Detections], window: tuple[int, int], count: int
) -> tuple[list[Pixels], Ints]:
    """The `count` best-scored windows that hold no object, and the group of each."""
    found = []
    for scene in scenes:
        false = suppress(scene.clear(windows(scene.pixels)), 0.6, 3 * -(-count // len(scenes)))
        found += [(score, scene, box) for score, box in zip(false.scores, false.boxes, strict=True)]
    worst = sorted(found, key=lambda each: -each[0])[:count]
    crops = [cut_out(scene.pixels, box, window) for _, scene, box in worst]
    return crops, np.array([scene.group for _, scene, _ in worst], dtype=np.int64)
