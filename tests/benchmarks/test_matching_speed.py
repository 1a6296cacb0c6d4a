"""`best_matches` beside a loop over ``cv2.matchTemplate``, which gets only each fragment's search window.

The loop is timed on a random sample of the fragments, against every image.
"""

import cv2
import numpy as np
import pytest
import skimage.data
from numpy.lib.stride_tricks import sliding_window_view

import patchbench
import patchbench.matching
from patchbench_plugins.similarities.oriented import oriented_channels


def crops(count, height, width):
    """Crops of a photograph with a nearly flat sky, each with a corner that is flat but for a few pixels."""
    rng, photograph = np.random.default_rng(0), skimage.data.camera()
    corners = rng.integers(0, np.subtract(photograph.shape, (height, width)), (count, 2))
    images = [photograph[top : top + height, left : left + width].copy() for top, left in corners]
    for image in images:
        image[:28, :28] = 250 + (rng.random((28, 28)) < 0.01)
    return images


def grid(sources, height, width, sides):
    shapes = [(tall, wide) for tall in sides for wide in sides]
    boxes = [
        (y, x, h, w)
        for h, w in shapes
        for y in range(0, height - h + 1, 8)
        for x in range(0, width - w + 1, 8)
    ]
    return np.array([(source, *box) for source in range(sources) for box in boxes])


def pairs(sources, boxes, images, radius):
    reach = 10**6 if radius is None else radius
    for source, top, left, height, width in boxes.tolist():
        template = sources[source][top : top + height, left : left + width]
        window = np.s_[
            max(top - reach, 0) : top + height + reach, max(left - reach, 0) : left + width + reach
        ]
        yield from ((template, image[window]) for image in images)


def opencv(template, window):
    return cv2.minMaxLoc(cv2.matchTemplate(window, template, cv2.TM_CCOEFF_NORMED))[1]


def opencv_by_channel(template, window):
    centred = template - template.mean()
    product = sum(cv2.matchTemplate(window[..., c], centred[..., c], cv2.TM_CCORR) for c in range(8))
    height, width = template.shape[:2]
    total, squares = (
        cv2.boxFilter(each, cv2.CV_64F, (width, height), anchor=(0, 0), normalize=False)[
            : 1 - height, : 1 - width
        ]
        for each in (np.einsum("ijc->ij", window), np.einsum("ijc,ijc->ij", window, window))
    )
    spread = np.maximum(squares - total**2 / template.size, 1e-12)
    return (product / np.sqrt(spread)).max() / max(np.linalg.norm(centred), 1e-6)


def exact(template, window):
    rows = sliding_window_view(window.astype(float), template.shape).reshape(-1, template.size)
    rows, centred = rows - rows.mean(axis=1, keepdims=True), (template - template.mean(dtype=float)).ravel()
    return (rows @ centred / np.maximum(np.linalg.norm(rows, axis=1) * np.linalg.norm(centred), 1e-30)).max()


def compare(
    beside, sources, boxes, images, radius, similarity="ncc", encode=np.asarray, peer=opencv, **options
):
    sample = np.random.default_rng(0).permutation(len(boxes))[: options.pop("sample", 300)]
    sample[0] = 0  # On a grid, the box in the nearly flat corner.
    cut_from, sought_in = list(map(encode, sources)), list(map(encode, images))
    ours, theirs = beside(
        lambda: patchbench.best_matches(sources, boxes, images, similarity, radius),
        lambda: [peer(*pair) for pair in pairs(cut_from, boxes[sample], sought_in, radius)],
        share=len(sample) / len(boxes),
        **options,
    )
    assert np.median(np.abs(ours.scores[sample].ravel() - theirs)) < 5e-3  # OpenCV errs on faint windows.
    checked = sample[: 3 if radius is None else 30]
    reference = [exact(*pair) for pair in pairs(cut_from, boxes[checked], sought_in[:2], radius)]
    np.testing.assert_allclose(ours.scores[checked, :2].ravel(), reference, atol=1e-4)


GRIDS = {
    "144x192": (16, 64, 144, 192, (16, 24, 40), 16),
    "96x128": (16, 64, 96, 128, (16, 32, 48), 8),
    "120x160": (16, 64, 120, 160, (24, 32), 24),
    "sides-off-the-grid": (16, 64, 120, 160, (12, 20, 28), 12),
    "few-images": (4, 6, 144, 192, (16, 24, 40), 16),
    "400x480": (4, 16, 400, 480, (16, 24, 40), 16),
}


@pytest.mark.parametrize(
    ("sources", "count", "height", "width", "sides", "radius"), GRIDS.values(), ids=GRIDS
)
def test_grid(beside, sources, count, height, width, sides, radius):
    images = crops(sources + count, height, width)
    compare(beside, images[:sources], grid(sources, height, width, sides), images[sources:], radius)


@pytest.mark.parametrize("similarity", ["ncc", "oriented[stride=1]", "oriented"])
def test_identification(beside, similarity):
    images = crops(80, 96, 96)
    work = images[:32], grid(32, 96, 96, [24]), images[32:]
    if similarity == "ncc":
        compare(beside, *work, 16)
    elif similarity == "oriented[stride=1]":
        compare(
            beside,
            *work,
            16,
            similarity,
            lambda image: oriented_channels(image / 255),
            opencv_by_channel,
            sample=20,
        )
    else:
        matcher = patchbench.matching.Matcher(patchbench.load_plugin("similarity", similarity))
        sources, gallery = ([matcher.encode(image).encoding for image in some] for some in work[::2])
        sample = np.arange(0, len(work[1]), 81)
        ours, theirs = beside(
            lambda: patchbench.best_matches(*work, similarity, 16),
            lambda: [
                opencv_by_channel(*each)
                for each in pairs(sources, work[1][sample] // (1, 2, 2, 2, 2), gallery, 8)
            ],
            share=len(sample) / len(work[1]),
        )
        assert np.median(np.abs(ours.scores[sample].ravel() - theirs)) < 1e-4


@pytest.mark.parametrize("radius", [16, None])
def test_unrelated(beside, radius):
    rng, images = np.random.default_rng(0), crops(80, 144, 192)
    sizes = rng.integers(12, 49, (200, 2))
    boxes = np.column_stack([rng.integers(16, size=200), rng.integers((144, 192) - sizes), sizes])
    compare(beside, images[:16], boxes, images[16:], radius, sample=200 if radius else 30)


@pytest.mark.parametrize("radius", [16, None])
@pytest.mark.parametrize("size", [(144, 192), (480, 500)], ids=["144x192", "480x500"])
def test_one_fragment(beside, size, radius):
    source, image = crops(2, *size)
    compare(beside, [source], np.array([[0, 40, 40, 24, 24]]), [image], radius, rounds=30)
