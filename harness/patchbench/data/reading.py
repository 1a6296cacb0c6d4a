"""Reading checked samples at a working size."""

from collections.abc import Iterable

import numpy as np

from patchbench.arrays import Pixels
from patchbench.data.dataset import Dataset, Sample
from patchbench.data.sources import describe, load
from patchbench.errors import DataError


def read_images(samples: Iterable[Sample], size: tuple[int, int] | None) -> list[Pixels]:
    """uint8 images, RGB or grey, at `size` as ``(height, width)``, or each at its own for None."""
    from patchbench.data.pixels import resize, used_pixels

    images = []
    for sample in samples:
        try:
            content, checksum = load(sample)
            if sample.checksum not in ("", checksum):
                raise DataError("it has changed since the data was checked; run again")
            pixels = used_pixels(sample, content)
        except DataError as error:
            raise DataError(f"Cannot read {describe(sample)}: {error}.") from None
        images.append(pixels.copy() if size is None else resize(pixels, size))
    return images


def working_size(dataset: Dataset, area: int, multiple: int = 8) -> tuple[int, int]:
    """``(height, width)`` of about `area` pixels in the images' median aspect, or their own size if less."""
    shapes = [each.shape for each in dataset.samples if each.objects is None]
    heights, widths = np.log(shapes or [each.shape for each in dataset.samples]).T
    aspect = np.exp(np.median(widths - heights))
    pixels = min(area, np.exp(np.median(widths + heights)))
    sides = np.sqrt([pixels / aspect, pixels * aspect]).round(6)
    height, width = (multiple * max(1, int(side / multiple + 0.5)) for side in sides)
    return height, width
