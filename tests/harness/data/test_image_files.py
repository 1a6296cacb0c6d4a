import io
import os
import shutil
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps
from skimage.transform import downscale_local_mean

from patchbench import DataError
from patchbench.data import Dataset, Sample, open_dataset, pixels, read_images, working_size
from patchbench.folders import cache_folder


def checked(*paths, **fields):
    return open_dataset(Dataset("test", tuple(Sample(path.name, path, **fields) for path in paths)))


def read(path, **fields):
    return read_images(checked(path, **fields).samples, None)[0]


def saved(path, image, **options):
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(path, **options)
    return path


@pytest.mark.parametrize("suffix", ["png", "bmp", "ppm", "tif", "webp", "jp2"])
@pytest.mark.parametrize("grey", [False, True])
def test_lossless_formats_give_the_pixels_and_one_digest(tmp_path, picture, suffix, grey):
    image = picture(0)[..., 0] if grey else picture(0)
    (sample,) = checked(saved(tmp_path / f"写真 é.{suffix}", image, lossless=True)).samples
    np.testing.assert_array_equal(read_images([sample], None)[0], image)
    assert sample.digest == open_dataset(Dataset.from_arrays([image])).samples[0].digest


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.jpg", "RGB", {"progressive": True, "quality": 95}),
        ("a.jpg", "CMYK", {"quality": 95}),
        ("a.tif", "CMYK", {}),
        ("a.avif", "RGB", {"quality": 95}),
        ("a.gif", "P", {}),
        ("a.png", "P", {}),
        ("a.png", "1", {}),
        ("a.tif", "1", {"compression": "group4"}),
        ("a.png", "LA", {}),
        ("a.tif", "RGBA", {}),
    ],
)
def test_other_modes_agree_with_pillow(tmp_path, picture, name, mode, options):
    path = saved(tmp_path / name, Image.fromarray(picture(0)).convert(mode), **options)
    expected = np.asarray(Image.open(path).convert("RGB"), float)
    assert np.abs(np.atleast_3d(read(path)) - expected).mean() < 2


@pytest.mark.parametrize(
    "name", ["a.jpg", "a.avif", "a.png", "a.webp", "a.tif", "alpha.png", "alpha.tif", "alpha.webp"]
)
def test_exif_rotation_is_applied(tmp_path, picture, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    stored = Image.fromarray(np.rot90(picture(0))).convert("RGBA" if "alpha" in name else "RGB")
    path = saved(
        tmp_path / name,
        stored,
        exif=exif,
        lossless=True,
        **{"quality": 98} if name in ("a.jpg", "a.avif") else {},
    )
    assert np.abs(read(path) - picture(0).astype(float)).mean() < 5


@pytest.mark.parametrize("suffix", ["png", "tif", "pnm"])
@pytest.mark.parametrize("scale", [257, 256, 16, 4095 / 255, 4])
def test_deep_images_keep_every_level(tmp_path, picture, suffix, scale):
    for image in (picture(0), picture(0)[..., 0]):
        deep = (image * float(scale)).round().astype(np.uint16)
        cv2.imwrite(tmp_path / f"a.{suffix}", deep[..., ::-1] if deep.ndim == 3 else deep)
        np.testing.assert_array_equal(read(tmp_path / f"a.{suffix}"), image)


def test_files_that_opencv_misreads(tmp_path, picture):
    image, grey = picture(0), picture(0)[..., 0]
    tifffile.imwrite(
        tmp_path / "planes.tif",
        image.transpose(2, 0, 1) * np.uint16(257),
        photometric="rgb",
        planarconfig="separate",
    )
    tifffile.imwrite(tmp_path / "inverted.tif", ~(grey * np.uint16(257)), photometric="miniswhite")
    (tmp_path / "coarse.pgm").write_bytes(b"P5 64 48 15\n" + (grey // 17).tobytes())
    saved(tmp_path / "empty alpha.png", np.dstack([image, 0 * grey]))
    expected = {
        "planes.tif": image,
        "inverted.tif": grey,
        "coarse.pgm": grey // 17 * 17,
        "empty alpha.png": image,
    }
    for name in expected:
        np.testing.assert_array_equal(read(tmp_path / name), expected[name], name)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_deep_tiff_in_planes_is_turned_upright(tmp_path, picture, orientation):
    planes, tag = picture(0).transpose(2, 0, 1) * np.uint16(257), (274, "H", 1, orientation, True)
    tifffile.imwrite(tmp_path / "a.tif", planes, photometric="rgb", planarconfig="separate", extratags=[tag])
    stored = Image.fromarray(picture(0))
    stored.getexif()[274] = orientation
    np.testing.assert_array_equal(read(tmp_path / "a.tif"), ImageOps.exif_transpose(stored))


def test_a_dark_image_has_the_scale_of_its_data_set(tmp_path, picture):
    images = {"bright.png": picture(0)[..., 0], "dark.png": picture(1)[..., 0] // 8}
    dataset = checked(
        *(saved(tmp_path / name, image.astype(np.uint16) * 16) for name, image in images.items())
    )
    for sample, image in zip(dataset.samples, read_images(dataset.samples, None), strict=True):
        np.testing.assert_array_equal(image, images[sample.name])
    assert "2 images read as 12-bit: 4,095 is white." in dataset.notes


def test_arrays_of_any_type_are_one_picture(tmp_path, picture):
    image = picture(0)[..., 0]
    forms = [
        image,
        image / 255,
        image.astype(np.float32),
        image.astype(int),
        image[..., None],
        np.dstack([image] * 3),
    ]
    assert len({each.digest for each in open_dataset(Dataset.from_arrays(forms)).samples}) == 1
    np.testing.assert_array_equal(read(saved(tmp_path / "a.tif", (image / 255).astype(np.float32))), image)


@pytest.mark.parametrize(
    "array",
    [
        np.full((4, 4), np.nan),
        -np.ones((4, 4)),
        np.full((4, 4), 3.5),
        np.ones((3, 9, 9)),
        np.ones(5),
        np.ones((0, 3)),
    ],
)
def test_arrays_that_are_no_picture_are_refused(array):
    with pytest.raises(DataError, match="image 0"):
        open_dataset(Dataset.from_arrays([array]))


@pytest.mark.parametrize("name", ["a.png", "a.webp", "a.tif", "deep.png"])
def test_what_is_transparent_is_white(tmp_path, picture, name):
    alpha = np.full((48, 64), 255, np.uint8)
    alpha[:20], alpha[20:30] = 0, 128
    rgba = np.dstack([picture(0), alpha])
    if name == "deep.png":
        cv2.imwrite(tmp_path / name, rgba[..., [2, 1, 0, 3]].astype(np.uint16) * 257)
    else:
        saved(tmp_path / name, rgba, lossless=True)
    share = alpha[..., None] / 255
    np.testing.assert_allclose(read(tmp_path / name), picture(0) * share + 255 * (1 - share), atol=1)


@pytest.mark.parametrize("ink", [0, 255])
def test_a_drawing_held_in_alpha_alone_is_seen(tmp_path, picture, ink):
    alpha = picture(0)[..., 0]
    image = read(saved(tmp_path / "a.png", np.dstack([np.full_like(alpha, ink), alpha])))
    np.testing.assert_array_equal(image, alpha if ink else 255 - alpha)


def test_every_unreadable_file_is_listed(tmp_path, picture):
    for suffix in ("jpg", "png", "bmp", "ppm", "tif", "webp", "gif", "avif"):
        whole = saved(tmp_path / f"cut.{suffix}", picture(0, 96, 128))
        whole.write_bytes(whole.read_bytes()[: whole.stat().st_size * 2 // 3])
    (tmp_path / "empty.png").touch()
    (tmp_path / "page.jpg").write_text("<html>")
    (tmp_path / "folder.jpg").mkdir()
    bad = [*tmp_path.iterdir(), tmp_path / "absent.png"]
    with pytest.raises(DataError) as caught:
        checked(*bad, saved(tmp_path / "good.png", picture(1)))
    assert {line.split(":")[0].strip() for line in str(caught.value).splitlines()[1:]} == {
        path.name for path in bad
    }


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [100_000, 13_300])
def test_an_image_past_the_limit_is_never_decoded(tmp_path, monkeypatch, side):
    file = io.BytesIO()
    Image.new("L", (1, 1)).save(file, "png")
    header = b"IHDR" + struct.pack(">II", side, side) + file.getvalue()[24:29]
    (tmp_path / "a.png").write_bytes(
        file.getvalue()[:12] + header + zlib.crc32(header).to_bytes(4) + file.getvalue()[33:]
    )
    monkeypatch.delattr(cv2, "imdecode")
    with pytest.raises(DataError, match=r"a\.png.*limit of 175,000,000 pixels"):
        checked(tmp_path / "a.png")


def test_landmarks_and_objects_follow_crop_trim_and_mirror(tmp_path, picture):
    image = np.pad(picture(0)[..., 0] // 2 + 20, ((10, 6), (12, 3)), constant_values=255)
    image[30, 40], image[20:24, 50:58] = 222, 200
    path = saved(tmp_path / "a.png", image)
    fields = {"landmarks": {"eye": (30, 40)}, "objects": ((20, 50, 4, 8),)}
    once = checked(path, crop=(4, -5, 100, 70), trim=True, mirror=True, **fields)
    for (sample,) in (once.samples, open_dataset(once).samples):
        (used,) = read_images([sample], None)
        np.testing.assert_array_equal(used, image[10:58, 12:65][:, ::-1])
        ((top, left, height, width),) = sample.objects
        assert used.shape == sample.shape and used[sample.landmarks["eye"]] == 222
        assert (used[top : top + height, left : left + width] == 200).sum() == 32


def test_a_crop_outside_the_image_is_refused(tmp_path, picture):
    with pytest.raises(DataError, match=r"x=70, y=0.*64 wide and 48 high"):
        checked(saved(tmp_path / "a.png", picture(0)), crop=(0, 70, 10, 10))


def test_resizing_averages_areas_even_while_the_other_axis_grows():
    noise = np.random.default_rng(0).integers(0, 256, (96, 16), np.uint8)
    samples = open_dataset(Dataset.from_arrays([noise])).samples
    np.testing.assert_allclose(
        read_images(samples, (12, 4))[0], downscale_local_mean(noise, (8, 4)), atol=0.51
    )
    assert read_images(samples, (12, 32))[0].std() < noise.std() / 2.5


@pytest.mark.parametrize(
    ("shape", "size"), [((300, 400), (96, 128)), ((25, 25), (24, 24)), ((3, 900), (8, 904))]
)
def test_working_size_has_the_median_aspect_and_does_not_enlarge(shape, size):
    samples = [Sample(str(i), None, shape=each) for i, each in enumerate([shape, shape, (1000, 10)])]
    assert working_size(Dataset("test", tuple(samples)), 96 * 128) == size


@pytest.fixture
def decoded(monkeypatch, tmp_path):
    """Grows by one for each file that is decoded, under an empty cache."""
    monkeypatch.setenv("PATCHBENCH_CACHE", str(tmp_path / "cache"))
    calls, decode = [], pixels.decode
    monkeypatch.setattr(pixels, "decode", lambda data: calls.append(1) or decode(data))
    return calls


def test_files_are_known_by_content_not_by_name_or_time(tmp_path, picture, decoded):
    path = saved(tmp_path / "a.bmp", picture(0))
    before = checked(path)
    path = path.rename(tmp_path / "b.bmp")
    assert checked(path).digest == before.digest and len(decoded) == 1
    status = path.stat()
    os.utime(saved(path, picture(1)), ns=(status.st_atime_ns, status.st_mtime_ns))
    assert checked(path).digest != before.digest
    with pytest.raises(DataError, match="changed since"):
        read_images([replace(before.samples[0], source=path)], None)


def test_a_large_file_is_decoded_once_and_its_copies_change_nothing(tmp_path, picture, decoded):
    image = picture(0, 1000, 1300)
    path = saved(tmp_path / "a.bmp", image)
    crops = [None, (5, 7, 50, 60), (500, 300, 90, 40)]
    given = tuple(Sample(str(i), path, crop=crop, mirror=i == 2) for i, crop in enumerate(crops))
    samples = sorted(open_dataset(Dataset("test", given)).samples, key=lambda each: each.name)
    kept = [read_images(samples, size) for size in ((96, 128), (88, 136))]
    np.testing.assert_array_equal(read_images(samples[2:], None)[0], image[500:590, 300:340][:, ::-1])
    assert len(decoded) == 1
    shutil.rmtree(cache_folder())
    for images in kept:
        size = images[0].shape[:2]
        np.testing.assert_array_equal(read_images(samples, size), images)
        np.testing.assert_array_equal(read_images(given, size), images)
        assert np.abs(images[0] - pixels.resize(image, size).astype(int)).max() <= 2
    np.testing.assert_array_equal(read_images(samples, (192, 256))[0], pixels.resize(image, (192, 256)))


def test_a_damaged_cache_costs_only_time(tmp_path, picture, decoded):
    path = saved(tmp_path / "a.png", picture(0))
    digest = checked(path).samples[0].digest
    (store,) = cache_folder().glob("images/*.sqlite")
    good = store.read_bytes()
    for damaged in (b"", good[:5000], b"x" * len(good), good.replace(digest.encode(), b"0" * len(digest))):
        store.write_bytes(damaged)
        decoded.clear()
        assert [checked(path).samples[0].digest for _ in range(2)] == [digest] * 2
        assert len(decoded) == 1


def test_the_cache_may_be_shared_or_unwritable(tmp_path, picture, decoded, monkeypatch):
    paths = [saved(tmp_path / f"{i}.png", picture(i)) for i in range(8)]
    with ThreadPoolExecutor(4) as threads:
        digests = set(threads.map(lambda _: checked(*paths).digest, range(8)))
    monkeypatch.setenv("PATCHBENCH_CACHE", str(paths[0] / "below a file"))
    assert digests == {checked(*paths).digest}
