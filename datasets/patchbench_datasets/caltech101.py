"""Caltech 101, with its padding trimmed and the photographs of one person kept together."""

from bisect import bisect

import patchbench
from patchbench.data import BACKGROUND, Dataset, Sample
from patchbench.errors import unknown_name
from patchbench_datasets.downloads import Download

DOWNLOAD = Download(
    name="caltech101",
    url="https://data.caltech.edu/records/mzrjq-6wc02/files/caltech-101.zip?download=1",
    root="101_ObjectCategories",
    keep=r"101_ObjectCategories/[^/]+/image_\d+\.jpg",
    sha256="331234750fc7f77520e50d9565e8b6907b03565e30320da1401130db08c61f91",
    inner="101_ObjectCategories.tar.gz",
)
CLUTTER = "BACKGROUND_Google"
USUAL = ("Faces", "airplanes", "car_side")
RUNS = (
    1, 22, 42, 47, 69, 90, 113, 133, 138, 159, 164, 169, 174, 194,
    215, 240, 262, 267, 286, 306, 326, 346, 366, 388, 393, 398, 418,
)  # fmt: skip
"""The image at which each sitting of Faces begins, model-labelled from a contact sheet."""


@patchbench.dataset(fetch=DOWNLOAD)
def caltech101(classes: tuple[str, ...] | str | None = None) -> Dataset:
    """Faces, airplanes and cars from the side, each against background clutter.

    `classes` names others of the 101, or is ``all``.
    """
    root = DOWNLOAD.fetch() / DOWNLOAD.root
    present = sorted({path.name for path in root.glob("[!.]*") if path.is_dir()} - {CLUTTER})
    if classes is None:
        chosen = [name for name in USUAL if name in present] if len(present) >= 101 else present
    else:
        chosen = present if classes == "all" else [classes] if isinstance(classes, str) else list(classes)
    for name in set(chosen) - set(present):
        raise unknown_name("class of caltech101", name, present)
    samples = (
        Sample(
            f"{name}/{path.name}",
            path,
            label=BACKGROUND if name == CLUTTER else name,
            group=f"run {bisect(RUNS, int(path.stem[-4:]))}" if name.startswith("Faces") else None,
            trim=True,
        )
        for name in dict.fromkeys([*chosen, CLUTTER])
        for path in (root / name).glob("image_[0-9][0-9][0-9][0-9].jpg")
    )
    return Dataset(
        "caltech101",
        tuple(samples),
        credit="Fei-Fei, Fergus and Perona, Caltech 101, TPAMI 2006 (CC BY 4.0)",
        settings={"fragment-classification": {"size": (96, 128)}},
        notes=(
            "Padding is trimmed. Faces show each person in a run of photographs, and a run is never split.",
        ),
    )
