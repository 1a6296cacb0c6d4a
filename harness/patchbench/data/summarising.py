"""The one look at a source's pixels: the facts of each sample, and a copy where decoding again would be dear."""

from collections.abc import Mapping
from dataclasses import replace

import cv2
import numpy as np

from patchbench.arrays import Pixels
from patchbench.data.dataset import Sample
from patchbench.data.facts import THUMBNAIL, Facts, key_of
from patchbench.data.keeping import keep_arrays
from patchbench.data.pixels import Decoded, grey, reduced, resize
from patchbench.data.sources import array_digest
from patchbench.errors import DataError

DEAR = 2**18
"""The pixels from which decoding a file takes longer than writing a copy of a part and reading it back."""


def summarise(
    content: bytes | Pixels, checksum: str, samples: Mapping[str, Sample]
) -> dict[str, Facts | str]:
    """For each sample of one source, its facts or why it cannot be read."""
    try:
        source = Decoded(content)
    except DataError as error:
        return dict.fromkeys(samples, str(error))
    area = source.shape[0] * source.shape[1]
    found: dict[str, Facts | str] = {}
    for key, sample in samples.items():
        try:
            used = source.cut(sample)
        except DataError as error:
            found[key] = str(error)
            continue
        whole, copy = used.crop[2:] == source.shape, reduced(used.pixels)
        found[key] = Facts(array_digest(used.pixels), used.crop, whole, used.depth, *_looks(grey(copy)))
        if isinstance(content, bytes) and area >= max(DEAR, 4 * copy.shape[0] * copy.shape[1]):
            checked = replace(sample, crop=None if whole else used.crop, trim=False, depth=used.depth)
            keep_arrays(key_of(checked, checksum), [copy])
    return found


def _looks(image: Pixels) -> tuple[bytes, bytes]:
    """The border, no finer than a method sees it, and the thumbnail."""
    if image.size > 2**17:
        image = resize(image, (4 * THUMBNAIL,) * 2)
    edges = [cv2.meanStdDev(edge) for edge in (image[:2], image[-2:], image[:, :2], image[:, -2:])]
    small = resize(image.astype(np.float32), (THUMBNAIL,) * 2)
    thumbnail = cv2.normalize(small, small, 0, 255, cv2.NORM_MINMAX).round().astype(np.uint8)
    return bytes(round(moment.item()) for moments in edges for moment in moments), thumbnail.tobytes()
