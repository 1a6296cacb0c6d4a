"""The Vehicle Re-Identification Dataset: cars, trucks and buses, each seen twice."""

import re

import patchbench
from patchbench.data import Dataset, Sample
from patchbench_datasets.downloads import Download

COMMIT = "3d129a213dff61460212bb94a9037bfa98ddda4c"
DOWNLOAD = Download(
    name="vehicles",
    url=f"https://github.com/Khoa-Nguyen-Truong/Vehicle-Re-ID-Dataset/archive/{COMMIT}.zip",
    root="images",
    keep=r"images/(train|test)/(car|truck|bus)_\d+_cam[12]\.jpg",
    content="0313aa8d8c3363fd1a0a8483f25a65b78110c366e4b072a5b258c2d7abc8d139",
)


@patchbench.dataset(fetch=DOWNLOAD)
def vehicles() -> Dataset:
    """217 vehicles in two photographs each, split by identity into 130 and 87."""
    folder = DOWNLOAD.fetch()
    samples = []
    for path in sorted(folder.glob("images/*/*.jpg")):
        name = path.relative_to(folder).as_posix()
        if re.fullmatch(DOWNLOAD.keep, name):
            identity, _, camera = path.stem.rpartition("_")
            subset = "cross-camera" if path.parent.name == "test" else None
            samples.append(Sample(name, path, identity=identity, camera=camera, subset=subset))
    return Dataset(
        "vehicles",
        tuple(samples),
        credit="Minh Khoa Truong Nguyen, Thinh Luong Truong and Luan Nguyen Thanh, "
        "Vehicle Re-Identification Dataset (Apache-2.0)",
        settings={"car-identification": {"size": (96, 96), "train": 130}},
        notes=(
            "The source's train and test folders are pooled. Only the vehicles under test look as if two "
            "cameras saw them; they are the subset cross-camera.",
        ),
    )
