"""The CPU time and peak memory of opening data, at a usual size and at ten times that.

    python tests/benchmarks/sweep_data.py [CASE ...] [--times N] [--keep FOLDER]

Each set is checked under an empty cache, and then opened again in three ways. Needs a Unix.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import cv2
import numpy as np

PATCHBENCH = [sys.executable, str(Path(sys.executable).with_name("patchbench"))]
ONE_CELL = (
    "--similarity ncc --selector mi --classifier likelihood-ratio --budget 3 --baseline none --splits 1"
)
WAYS = {
    "first check": [*PATCHBENCH, "data", "check"],
    "check again": [*PATCHBENCH, "data", "check"],
    "dry run": [*PATCHBENCH, "run", "--dry-run", *ONE_CELL.split(), "--dataset"],
    "Python": [sys.executable, "-c", "import sys, patchbench.data as d; d.open_dataset(sys.argv[1])"],
}
rng = np.random.default_rng(0)


def picture(height=32, width=32, detail=12):
    return cv2.resize(rng.integers(0, 256, (detail, detail, 3), np.uint8), (width, height))


def save(folder, images, labels=2):
    for number, image in enumerate(images):
        path = folder / f"class {number % labels}" / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(path, image, [cv2.IMWRITE_JPEG_QUALITY, 85])


def files(folder, count):
    save(folder, (picture() for _ in range(count)))


def photographs(folder, count):
    grain = rng.integers(0, 12, (3000, 4000, 3), np.uint8)
    save(folder, (cv2.add(picture(3000, 4000, 60), grain) for _ in range(count)))


def alike(folder, count):
    scene = picture(48, 64)
    save(folder, (cv2.add(scene, rng.integers(0, 12, scene.shape, np.uint8)) for _ in range(count)))


def identical(folder, count):
    frame = picture(48, 64)
    save(folder, (frame if number % 5 else picture(48, 64) for number in range(count)))


def manifest(folder, count):
    """A hundred crops from each photograph, in shuffled rows."""
    save(folder, (picture(480, 640, 100) for _ in range(count // 100)), 1)
    rows = [
        f"class 0/{k // 100}.jpg,{'ab'[k % 2]},{k % 10 * 64},{k // 10 % 10 * 48},64,48\n"
        for k in rng.permutation(count)
    ]
    (folder / "manifest.csv").write_text("".join(["path,label,x,y,width,height\n", *rows]))


def classes(folder, count):
    save(folder, (picture() for _ in range(20 * count)), count)


CASES = {
    "files": (files, 5000),
    "photographs": (photographs, 10),
    "alike": (alike, 1000),
    "identical": (identical, 2000),
    "manifest": (manifest, 2000),
    "classes": (classes, 50),
    "cars": (None, 175),
}


def measure(command, cache):
    environment = os.environ | {"PATCHBENCH_CACHE": cache, "OMP_NUM_THREADS": "1"}
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    mebibytes = usage.ru_maxrss / 2 ** (20 if sys.platform == "darwin" else 10)
    return f"{usage.ru_utime + usage.ru_stime:.2f} s, {mebibytes:.0f} MiB"


def sweep(case, size, dataset):
    with tempfile.TemporaryDirectory() as cache:
        cells = [measure([*way, dataset], cache) for way in WAYS.values()]
    print("|", " | ".join([case, f"{size:,}", *cells]), "|", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--times", type=int, action="append", help="A multiple of the usual size.")
    parser.add_argument("--keep", help="Where to keep the generated files for next time.")
    asked = parser.parse_args()
    print("| Case | Size |", " | ".join(WAYS), "|\n" + "|---" * (2 + len(WAYS)) + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for case, times in product(asked.cases, asked.times or (1, 10)):
            write, usual = CASES[case]
            folder = Path(asked.keep or scratch, f"{case}-{times}")
            if write and not folder.exists():
                with ProcessPoolExecutor(1) as aside:  # A command's peak memory starts at its parent's.
                    aside.submit(write, folder, usual * times).result()
            option = "" if case == "manifest" else "[layout=classes]"
            sweep(
                case,
                usual * times,
                f"{folder}{option}" if write else f"generated-cars[identities={usual * times}]",
            )
