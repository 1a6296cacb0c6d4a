"""Reading checked samples at a working size."""

from collections.abc import Iterable

import numpy as np

from patchbench.arrays import Pixels
from patchbench.data.dataset import Dataset, Sample
from patchbench.data.facts import key_of
from patchbench.data.keeping import kept_arrays
from patchbench.data.sources import by_source, describe, load
from patchbench.errors import DataError


def read_images(samples: Iterable[Sample], size: tuple[int, int] | None) -> list[Pixels]:
    """uint8 images, RGB or grey, at `size` as ``(height, width)``, or each at its own for None.

    The copy that the check kept of a crop or a large image only saves time: without it the pixels are the same.
    """
    from patchbench.data.pixels import REDUCED, Decoded, is_reduced, reduced, resize

    def fitted(pixels: Pixels) -> Pixels:
        return pixels.copy() if size is None else resize(reduced(pixels) if coarse else pixels, size)

    coarse = size is not None and 2 * max(size) <= REDUCED
    listed, images = list(samples), {}
    for index, sample in enumerate(listed):
        may_serve = coarse if is_reduced(sample.shape) else sample.crop is not None
        if may_serve and (kept := kept_arrays(key_of(sample, sample.checksum))):
            images[index] = fitted(kept[0])
    for indices in by_source(each for each in enumerate(listed) if each[0] not in images):
        try:
            content, checksum = load((sample := listed[indices[0]]).source)
            if any(listed[index].checksum not in ("", checksum) for index in indices):
                raise DataError("it has changed since the data was checked; run again")
            source = Decoded(content)
            images |= {index: fitted(source.cut(listed[index]).pixels) for index in indices}
        except DataError as error:
            raise DataError(f"Cannot read {describe(sample)}: {error}.") from None
        del source  # Or two photographs would be held at once.
    return [images[index] for index in range(len(listed))]


def working_size(dataset: Dataset, area: int, multiple: int = 8) -> tuple[int, int]:
    """``(height, width)`` of about `area` pixels in the images' median aspect, or their own size if less."""
    heights, widths = np.log(dataset.shapes if dataset.scenes.all() else dataset.shapes[~dataset.scenes]).T
    aspect = np.exp(np.median(widths - heights))
    pixels = min(area, np.exp(np.median(widths + heights)))
    sides = np.sqrt([pixels / aspect, pixels * aspect]).round(6)
    height, width = (multiple * max(1, int(side / multiple + 0.5)) for side in sides)
    return height, width
