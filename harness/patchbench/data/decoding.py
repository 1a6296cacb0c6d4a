"""From a file's bytes, or an array of any type, to upright and opaque 8-bit pixels.

OpenCV decodes, since it keeps 16 bits and refuses a truncated file. Pillow reads the header first, so that
an image past the limit is never decoded, and takes over where OpenCV would misread in silence.
"""

import io
import re
import warnings
from contextlib import suppress

import cv2
import numpy as np
from PIL import Image, ImageFile, ImageOps
from PIL.JpegImagePlugin import JpegImageFile

from patchbench.arrays import Pixels
from patchbench.data.limits import MOST_PIXELS
from patchbench.errors import DataError

DEPTHS = (8, 10, 12, 14, 16, 24, 32)
_TIFF = (b"II", b"MM")

# Both libraries would print about files that the check goes on to accept, or to report by name.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module="PIL")
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def decode(data: bytes) -> Pixels:
    """Grey, RGB or RGBA values in the file's own type, turned upright. Of several frames, the first."""
    if not data:
        raise DataError("the file is empty")
    header = _header(data)
    # A colour JPEG can come as RGB at no cost. Asked for that, OpenCV would also triple a grey file.
    rgb = isinstance(header, JpegImageFile) and header.mode == "RGB"
    flags = cv2.IMREAD_COLOR_RGB if rgb else cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR
    try:
        values = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error:
        values = None
    if values is None:
        raise DataError(_diagnose(data, header))
    if values.ndim == 3 and not rgb:
        values = _swap_red_and_blue(values)
    if values.dtype != np.uint8 and data[:2] in _TIFF:
        values = _deep_tiff(data, values)
    if header is None or not _needs_pillow(header, values):
        return values
    try:
        rgba = np.asarray(ImageOps.exif_transpose(header).convert("RGBA"))
    except Exception as error:  # As for the header.
        raise DataError(f"this {header.format} file is damaged ({error})") from None
    if values.dtype == np.uint8 or header.format == "AVIF" or rgba.shape[:2] != values.shape[:2]:
        return rgba
    return np.dstack([np.atleast_3d(values), rgba[..., 3]])


def is_huge(content: bytes | Pixels) -> bool:
    """Whether decoding it takes so much memory that it should be done alone."""
    with suppress(DataError):
        header = _header(content) if isinstance(content, bytes) else None
        return header is not None and header.width * header.height > 25_000_000
    return False


def depth_of(values: Pixels) -> int | None:
    """The fewest usual bits that hold `values`: 0 for fractions of 1, and None for 8-bit pixels."""
    if values.ndim not in (2, 3) or values.shape[2:] > (4,) or not values.size:
        raise DataError(f"expected (height, width) or (height, width, 1 to 4 channels), got {values.shape}")
    if values.dtype == np.uint8:
        return None
    if values.dtype.kind not in "buif":
        raise DataError(f"expected numbers, got values of type {values.dtype}")
    colours = _split_alpha(values)[0]
    low, high = float(colours.min()), float(colours.max())
    if not -1e-3 <= low <= high < 2**32:
        raise DataError(f"its values run from {low:g} to {high:g}; rescale them to start at 0, without NaN")
    if values.dtype.kind in "bf" and high < 2:  # Resampled fractions overshoot a little.
        return 0
    if values.dtype.kind == "f" and high < 16 and (colours % 1).any():
        raise DataError(f"its values run up to {high:g}; rescale them so that white is 1 or 255")
    return next(depth for depth in DEPTHS if high < 2**depth)


def to_pixels(values: Pixels, depth: int | None) -> Pixels:
    """uint8 pixels, grey if there is no colour, with anything transparent laid on white."""
    colours, alpha = _split_alpha(values)
    if depth == 0:
        colours = np.clip(colours * np.float32(255) + 0.5, 0, 255)
    elif depth is not None:
        colours = np.maximum(colours, 0).astype(np.uint32) >> (depth - 8)
    pixels = colours.astype(np.uint8, copy=False)
    if alpha is not None:
        pixels = _flatten(pixels, to_pixels(alpha, depth_of(alpha)))
    # A coarse look settles most colour photographs without a pass over all their pixels.
    if pixels.ndim == 3 and _is_grey(pixels[::16, ::16]) and _is_grey(pixels):
        pixels = pixels[..., 0]
    return np.ascontiguousarray(pixels)


def _header(data: bytes) -> ImageFile.ImageFile | None:
    limit = f"past the limit of {MOST_PIXELS:,} pixels; shrink it"
    try:
        header = Image.open(io.BytesIO(data))
    except Image.DecompressionBombError as error:
        count = int(re.findall(r"\d+", str(error))[0])
        raise DataError(f"image size ({count:,} pixels) is {limit}") from None
    except Exception:  # Pillow's parsers raise many kinds. OpenCV reads some files that they cannot.
        return None
    if header.width * header.height > MOST_PIXELS:
        raise DataError(f"image size ({header.width:,} × {header.height:,}) is {limit}")
    return header


def _needs_pillow(header: ImageFile.ImageFile, values: Pixels) -> bool:
    """OpenCV ignores transparency, the rotation of an AVIF file, and a PGM's or PPM's white below 255."""
    rescaled = header.format == "PPM" and values.dtype == np.uint8 and header.tile[0].codec_name == "ppm"
    return header.has_transparency_data or header.format == "AVIF" or rescaled


def _deep_tiff(data: bytes, values: Pixels) -> Pixels:
    """Beyond 8 bits, OpenCV scrambles colours that are stored in planes, and ignores that 0 may be white."""
    import tifffile

    try:
        with tifffile.TiffFile(io.BytesIO(data)) as file:
            page = file.pages.first
            if page.axes == "SYX":
                return _upright(np.moveaxis(page.asarray(), 0, -1), page.tags.valueof("Orientation", 1))
            inverted = page.photometric == tifffile.PHOTOMETRIC.MINISWHITE and values.dtype.kind == "u"
    except Exception as error:  # As for the header.
        raise DataError(f"this TIFF file cannot be decoded ({error}); save it as PNG") from None
    return ~values if inverted else values


def _upright(values: Pixels, orientation: int) -> Pixels:
    """Undo one of the eight orientations of TIFF and EXIF."""
    values = values[:: -1 if orientation in (3, 4, 6, 7) else 1, :: -1 if orientation in (2, 3, 7, 8) else 1]
    return values.swapaxes(0, 1) if orientation > 4 else values


def _diagnose(data: bytes, header: Image.Image | None) -> str:
    if header is not None:
        return f"this {header.format} file is cut short, damaged or of a kind that OpenCV cannot decode"
    if data[:2] in _TIFF:
        return "this TIFF file is damaged, or of a kind that OpenCV cannot decode; save it as PNG"
    if data.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer; run git lfs pull"
    if data[4:10] in (b"ftyphe", b"ftypmi"):
        return "HEIC cannot be read; export it as JPEG or PNG"
    return f"it is not an image in a known format (it starts with {data[:12]!r})"


def _swap_red_and_blue(values: Pixels) -> Pixels:
    if values.dtype == np.uint8:
        return cv2.cvtColor(values, cv2.COLOR_BGR2RGB)
    return values[..., 2::-1]


def _split_alpha(values: Pixels) -> tuple[Pixels, Pixels | None]:
    if values.ndim == 2:
        return values, None
    channels = values.shape[2]
    return values[..., :3] if channels >= 3 else values[..., 0], None if channels % 2 else values[..., -1]


def _flatten(pixels: Pixels, alpha: Pixels) -> Pixels:
    if alpha.min() == 255 or alpha.max() == 0:  # Some writers leave a fourth channel empty.
        return pixels
    # A drawing all in white would vanish on white.
    paper = 0 if pixels[alpha > 0].min(initial=255) == 255 else 255
    image = Image.fromarray(np.ascontiguousarray(pixels))
    page = Image.fromarray(np.full_like(pixels, paper))
    return np.array(Image.composite(image, page, Image.fromarray(alpha)))


def _is_grey(pixels: Pixels) -> bool:
    return np.array_equal(pixels[..., 0], pixels[..., 1]) and np.array_equal(pixels[..., 0], pixels[..., 2])
