"""Each way to correlate against the plain float64 reference."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import patchbench
from patchbench.matching import Matcher
from patchbench.matching.engine import correlation, lattices, tiled


def matcher_for(channels=1, threads=1, gain=1, **traits):
    stride = traits.get("stride", 1)

    @patchbench.similarity(**traits)
    def powers(image):
        return gain * np.stack([image[::stride, ::stride] ** (k + 1) for k in range(channels)], axis=-1)

    return Matcher(patchbench.load_plugin("similarity", powers), threads)


def awkward(rng, shape):
    """Smooth texture, beside a flat part and two bright parts that are all but flat."""
    image = gaussian_filter(rng.random(shape), rng.uniform(0, 3))
    image = (image - image.min()) / np.ptp(image)
    for amplitude, density in (0, 0), (1 / 255, 0.01), (10 ** rng.uniform(-6, -3), 1):
        top, left = rng.integers(-8, np.array(shape) - 8)
        part = image[max(top, 0) : top + 22, max(left, 0) : left + 22]
        part[:] = rng.uniform(0.8, 0.99) + amplitude * (rng.random(part.shape) < density / 2)
    return image


def grid_boxes(rng, shapes, step, count, origin=0):
    boxes = []
    for source in rng.integers(len(shapes), size=count):
        room = (np.array(shapes[source]) - origin) // step
        size = rng.integers(1, np.minimum(room, 6) + 1)
        boxes.append([source, *(origin + step * rng.integers(room - size + 1)), *(step * size)])
    return np.array(boxes)


def assert_best(matches, matcher, sources, boxes, images, radius, reference, cells=None):
    for k, (source, top, left, height, width) in enumerate(boxes):
        template = matcher.cut(sources[source], (top, left, height, width)).template
        for index, image in enumerate(images):
            expected = reference(template, image.encoding, cells)
            rows, columns = np.ogrid[: expected.shape[0], : expected.shape[1]]
            expected[(abs(rows - top) > radius) | (abs(columns - left) > radius)] = -np.inf
            assert matches.scores[k, index] == pytest.approx(expected.max(), abs=1e-4)
            assert expected[tuple(matches.positions[k, index])] == pytest.approx(expected.max(), abs=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_best_matches_agree_with_the_reference(path, seed, reference):
    rng = np.random.default_rng(seed)
    matcher = matcher_for(channels=[1, 3][seed % 2], gain=[1, 1, 255][seed % 3])
    shape = tuple(rng.integers(25, 44, 2))
    images = [matcher.encode(awkward(rng, shape)) for _ in range([1, 2, 5, 18][seed % 4])]
    sources = [images[0], matcher.encode(awkward(rng, shape))]
    boxes = grid_boxes(rng, [shape] * 2, rng.integers(2, 6), 12, origin=seed % 3)
    radius = [0, 3, 9, 100, 17][seed % 5]
    matches = matcher.best_matches(sources, boxes, images, radius)
    assert_best(matches, matcher, sources, boxes, images, radius, reference)


def test_mixed_sizes_and_boxes_off_the_grid(path, reference):
    rng = np.random.default_rng(0)
    matcher = matcher_for()
    images = [matcher.encode(awkward(rng, tuple(rng.integers(28, 40, 2)))) for _ in range(6)]
    boxes = np.vstack(
        [grid_boxes(rng, [(28, 28)] * 3, 4, 12), grid_boxes(rng, [(28, 28)] * 3, 3, 9, 1), [0, 1, 2, 7, 11]]
    )
    assert_best(matcher.best_matches(images, boxes, images, 6), matcher, images, boxes, images, 6, reference)


@pytest.mark.parametrize("count", [1, 3, 17])
@pytest.mark.parametrize("cells", [None, 4])
def test_score_maps_and_find_agree_with_the_reference(path, count, cells, reference):
    rng = np.random.default_rng(count)
    matcher = matcher_for(channels=2, cells=cells)
    images = [matcher.encode(awkward(rng, (37, 45))) for _ in range(count)]
    boxes = [(*rng.integers(0, 16, 2), *rng.integers(1, 21, 2)) for _ in range(6)] + [(3, 3, 12, 12)] * 2
    fragments = [matcher.cut(images[0], box) for box in boxes]
    corners = rng.integers(-5, 30, (len(boxes), 2))
    regions = np.hstack([corners, corners + rng.integers(0, 40, corners.shape)])
    found = matcher.find(fragments, images, regions)
    for k, maps in enumerate(matcher.score_maps(fragments, images, regions)):
        expected = np.array([reference(fragments[k].template, image.encoding, cells) for image in images])
        top, left, bottom, right = np.clip(regions[k], 0, np.tile(expected.shape[1:], 2) - 1)
        assert (list(maps.tops), list(maps.lefts)) == (
            list(range(top, bottom + 1)),
            list(range(left, right + 1)),
        )
        np.testing.assert_allclose(maps.scores, expected[:, top : bottom + 1, left : right + 1], atol=1e-4)
        np.testing.assert_allclose(found.scores[k], maps.scores.max(axis=(1, 2)), atol=1e-4)
        np.testing.assert_allclose(found.scores[k], expected[range(count), *found.positions[k].T], atol=1e-4)


def test_large_images_in_pieces_and_templates_in_batches(path, reference, monkeypatch):
    monkeypatch.setattr(correlation, "_LARGEST_BLOCK", 100)
    monkeypatch.setattr(correlation, "_ROOM", 200)
    rng = np.random.default_rng(1)
    matcher = matcher_for()
    images = [matcher.encode(awkward(rng, (70, 90))) for _ in range(3)]
    boxes = grid_boxes(rng, [(70, 90)] * 3, 1, 9)
    for radius in 4, 100:
        matches = matcher.best_matches(images, boxes, images, radius)
        assert_best(matches, matcher, images, boxes, images, radius, reference)
    fragments = [matcher.cut(images[0], box[1:]) for box in boxes]
    for fragment, maps in zip(fragments, matcher.score_maps(fragments, images), strict=True):
        expected = [reference(fragment.template, image.encoding) for image in images]
        np.testing.assert_allclose(maps.scores, expected, atol=1e-4)


@pytest.mark.parametrize("count", [1, 16])
def test_ties_go_to_the_first_in_reading_order(path, count):
    image = np.tile(np.random.default_rng(0).integers(0, 256, (7, 5), dtype=np.uint8), (7, 9))
    boxes = np.array([[0, top, left, 8, 12] for top in range(0, 40, 4) for left in range(0, 32, 4)])
    matches = patchbench.best_matches([image], boxes, [image] * count)
    assert (matches.positions == (boxes[:, 1:3] % (7, 5))[:, None]).all()


def test_flat_templates_and_windows_score_zero_at_the_first_place(path):
    textured = np.random.default_rng(0).random((32, 32))
    flat = np.full((32, 32), 0.7)
    boxes = np.array([[0, top, left, 8, 8] for top in (0, 8, 16) for left in (0, 8, 16)])
    for source, image in (flat, textured), (textured, flat), (flat, flat), (flat + 6e-8 * textured, textured):
        matches = patchbench.best_matches([source], boxes, [image], radius=5)
        assert not matches.scores.any()
        assert (matches.positions[:, 0] == np.maximum(boxes[:, 1:3] - 5, 0)).all()


def test_threads_change_no_bit_and_company_changes_no_score(path):
    rng = np.random.default_rng(2)
    images = [matcher_for().encode(awkward(rng, (32, 40))) for _ in range(50)]
    boxes = grid_boxes(rng, [(32, 40)] * 4, 4, 40)
    one, three = (matcher_for(threads=n).best_matches(images, boxes, images, 6) for n in (1, 3))
    assert (one.scores == three.scores).all() and (one.positions == three.positions).all()
    alone = matcher_for().best_matches(images, boxes[7:8], images[33:34], 6)
    assert alone.scores[0, 0] == pytest.approx(one.scores[7, 33], abs=1e-5)


def test_a_grid_takes_the_tiled_path_and_scattered_boxes_do_not(monkeypatch):
    taken = []
    find = tiled.find
    monkeypatch.setattr(tiled, "find", lambda *given: (taken.append(given[2].shapes.step), find(*given)))
    rng = np.random.default_rng(0)
    images = list(rng.random((16, 96, 96)))
    patchbench.best_matches(
        images, [[k, *rng.integers(0, 40, 2), 24, 24] for k in range(16)], images, radius=8
    )
    assert taken == []
    grid = [[k, top, left, 24, 24] for k in range(8) for top in range(3, 72, 8) for left in range(1, 72, 8)]
    patchbench.best_matches(images, grid, images, radius=8)
    assert taken == [8]


@pytest.mark.parametrize("path", ["tiled"], indirect=True)
@pytest.mark.parametrize("seed", range(16))
def test_boxes_of_any_size_on_a_lattice_in_panels_and_parts(path, seed, reference, monkeypatch):
    monkeypatch.setattr(lattices, "_STEPS", (step := seed % 4 + 2,))
    monkeypatch.setattr(lattices, "_PANEL", (3, 2))
    monkeypatch.setattr(tiled, "_MOST_NODES", 500)
    rng, matcher = np.random.default_rng(seed), matcher_for(channels=1 + seed % 3)
    images = [matcher.encode(awkward(rng, (50, 56))) for _ in range([1, 2, 3, 17][seed // 4])]
    sources = [images[0], *(matcher.encode(awkward(rng, (50, 56))) for _ in range(2))]
    sizes = rng.choice(rng.integers(1, [9, 22][seed % 2], 4), (14, 2))
    boxes = np.column_stack([rng.integers(3, size=14), rng.integers((50, 56) - sizes) // step * step, sizes])
    radius = [2 * step, 1, 7, 100, 4 * step][seed % 5]
    assert_best(
        matcher.best_matches(sources, boxes, images, radius),
        matcher,
        sources,
        boxes,
        images,
        radius,
        reference,
    )


@pytest.mark.parametrize("path", ["tiled"], indirect=True)
def test_rounding_errors_do_not_add_up_in_tiles_of_few_values(path, monkeypatch):
    monkeypatch.setattr(lattices, "_STEPS", (16,))
    rng = np.random.default_rng(0)
    colours = rng.random((2, 200, 3)).astype(np.float32)
    sources, images = (list(np.broadcast_to(each[:, None, None], (200, 16, 16, 3))) for each in colours)
    rgb = patchbench.similarity(name="rgb", colour=True)(lambda image: image)
    matches = patchbench.best_matches(sources, [[k, 0, 0, 16, 16] for k in range(200)], images, rgb)
    np.testing.assert_allclose(matches.scores, np.corrcoef(*colours)[:200, 200:], atol=5e-5)


@pytest.mark.parametrize("radius", [0, 5, (2, 30), None])
@pytest.mark.parametrize("gain", [1, 300])
def test_one_fragment_in_cropped_images_is_matched_as_among_others(radius, gain):
    rng = np.random.default_rng(0)
    images = [gain * awkward(rng, shape) for shape in [(40, 50), (36, 60), (40, 50)]]
    for box in [1, 0, 0, 9, 12], [0, 20, 31, 16, 19], [2, 11, 3, 5, 5]:
        alone, among = (patchbench.best_matches(images, [box] * n, images, radius=radius) for n in (1, 2))
        np.testing.assert_allclose(alone.scores[0], among.scores[0], atol=1e-6)
        assert (alone.positions[0] == among.positions[0]).all()


def test_equal_boxes_get_equal_matches(path):
    image = np.random.default_rng(0).random((48, 48))
    boxes = np.array([[0, top, left, 16, 16] for top in (0, 8, 32) for left in (0, 16, 24)] * 3)
    assert (patchbench.best_matches([image], boxes, [image], radius=4).positions[:, 0] == boxes[:, 1:3]).all()


def test_large_templates_of_few_values_stay_accurate():
    source = np.random.default_rng(0).random((400, 400)) < 0.3
    image = np.vstack([source[-50:], source[50:]])
    score = patchbench.best_matches([source], [[0, 0, 0, 400, 400]], [image]).scores[0, 0]
    assert score == pytest.approx(np.corrcoef(source.ravel(), image.ravel())[0, 1], abs=3e-5)


def test_boxes_of_thousands_of_tiles_in_a_row(path):
    image = np.random.default_rng(0).random((12, 2200))
    boxes = np.array([[0, 0, 8 * k, 8, 2101] for k in range(8)])
    assert (patchbench.best_matches([image], boxes, [image], radius=2).positions[:, 0] == boxes[:, 1:3]).all()


@pytest.mark.parametrize("amplitude", [1e-2, 1e-4])
def test_bins_of_a_bright_faint_encoding_stay_accurate(amplitude, reference):
    matcher = matcher_for(cells=4)
    picture = matcher.encode(0.9 + amplitude * np.random.default_rng(0).random((60, 60)))
    fragment = matcher.cut(picture, (0, 0, 32, 32))
    (maps,) = matcher.score_maps([fragment], [picture])
    np.testing.assert_allclose(maps.scores[0], reference(fragment.template, picture.encoding, 4), atol=1e-5)
