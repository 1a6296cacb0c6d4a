"""The UIUC cars: crops to train on, and scenes in which to find the cars."""

import re
from collections.abc import Iterator
from pathlib import Path

import patchbench
from patchbench.data import BACKGROUND, Dataset, Sample
from patchbench.errors import DataError
from patchbench_datasets.downloads import Download

DOWNLOAD = Download(
    name="uiuc-cars",
    url="http://l2r.cs.uiuc.edu/~cogcomp/Data/Car/CarData.tar.gz",
    root="CarData",
    keep=r"CarData/.*\.(pgm|txt)",
)
HEIGHT, WIDTH = 40, 100


@patchbench.dataset(name="uiuc-cars", fetch=DOWNLOAD)
def uiuc_cars() -> Dataset:
    """550 cars from the side and 500 other crops, with 278 scenes for detection."""
    root = DOWNLOAD.fetch() / DOWNLOAD.root
    crops = (
        Sample(f"TrainImages/{path.name}", path, label=label)
        for prefix, label in (("pos", "car"), ("neg", BACKGROUND))
        for path in (root / "TrainImages").glob(f"{prefix}-*.pgm")
    )
    return Dataset(
        "uiuc-cars",
        (*crops, *_scenes(root, "", "single-scale"), *_scenes(root, "_Scale", "multi-scale")),
        credit="Agarwal, Awan and Roth, UIUC Image Database for Car Detection, TPAMI 2004",
        settings={"fragment-classification": {"size": (HEIGHT, WIDTH)}},
    )


def _scenes(root: Path, suffix: str, subset: str) -> Iterator[Sample]:
    """Each line of the truth is ``n: (top,left) ...``, or ``n: (top,left,width) ...`` over scales."""
    truth = root / f"trueLocations{suffix}.txt"
    if not truth.is_file():
        raise DataError(f"{truth} is missing. Unpack the whole of CarData.tar.gz again.")
    for number, windows in re.findall(r"(\d+):(.*)", truth.read_text("latin-1")):
        objects = tuple(
            (int(top), int(left), round(int(width or WIDTH) * HEIGHT / WIDTH), int(width or WIDTH))
            for top, left, width in re.findall(r"\( *(-?\d+), *(-?\d+)(?:, *(\d+))? *\)", windows)
        )
        name = f"TestImages{suffix}/test-{number}.pgm"
        yield Sample(name, root / name, split="test", subset=subset, objects=objects)
