"""The tasks, models and classifiers of Ullman and Epshtein, on generated images, as one thing grows tenfold.

    python tests/benchmarks/sweep_fragments.py [--api] [PATTERN]

Each row is a whole run of one split with one worker and an empty stage cache, by the command line or, with ``--api``,
by `patchbench.run`. It gives the processor time of all the run's processes, and the memory of the largest.
"""

import csv
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

SIZE = (48, 64)


def texture(rng, height, width):
    smooth = cv2.GaussianBlur(rng.normal(size=(height, width)), (0, 0), 1.5)
    return smooth / smooth.std()


def draw(rng, kind, parts=5):
    """Clutter, with the parts of the class `kind` (0 for none) near their places, and where they are."""
    image, own, marks = texture(rng, *SIZE), np.random.default_rng(kind), {}
    for part in range(parts * bool(kind)):
        top, left = own.integers(3, np.subtract(SIZE, 19)) + rng.integers(-3, 4, 2)
        image[top : top + 16, left : left + 16] += texture(own, 16, 16) * rng.uniform(0.3, 1.3)
        marks |= {f"part{part}_y": top + 8, f"part{part}_x": left + 8}
    return image, marks


def labelled(rng, images=600, classes=1):
    for number in range(images):
        kind = number % (classes + 1)
        yield draw(rng, kind)[0], [{"label": kind or "background"}]


def marked(rng, images=300, parts=5):
    for _ in range(images):
        image, marks = draw(rng, 1, parts)
        yield image, [{"label": "object", **marks}]


def scenes(rng, count=40, rows=3, columns=3):
    """Twenty small scenes train. A third of each scene's cells hold an object."""
    for number in range(20 + count):
        shape, split = ((3, 3), "train") if number < 20 else ((rows, columns), "test")
        kinds = (rng.permutation(np.prod(shape)) % 3 == 0).astype(int).reshape(shape)
        size = {"object_height": SIZE[0], "object_width": SIZE[1], "split": split}
        boxes = [{"object_y": y, "object_x": x, **size} for y, x in np.argwhere(kinds) * SIZE]
        yield np.block([[draw(rng, kind)[0] for kind in row] for row in kinds]), boxes


def turning(rng, identities=40, views=3):
    for identity in range(identities):
        surface = texture(rng, SIZE[0], SIZE[1] + views)
        for view in range(views):
            image = surface[:, view : view + SIZE[1]] + texture(rng, *SIZE)
            yield image, [{"identity": identity, "view": view, "sequence": identity, "frame": view}]


def cell(task="fragment-classification", parameters="candidates=2000,most=5000", **axes):
    usual = {"similarity": "dncc", "selector": "max-min", "classifier": "logistic", "baseline": "none"}
    return {"task": f"{task}[{parameters}]", **usual, "budget": "10", **axes}


def alone(baseline, task="fragment-classification", parameters="candidates=10,most=5000", **axes):
    """A baseline, beside the cheapest of pipelines."""
    return cell(task, parameters, **{"budget": "1", "baseline": baseline, **axes})


def cases(n):
    """A name, the data and the run, for `n` of 1 or 10."""
    images, few = (labelled, {"images": 600 * n}), (labelled, {})
    size, side, grid = ((96, 128), 48, (4, 6)) if n == 1 else ((304, 400), 152, (12, 20))
    six = "likelihood-ratio,naive-bayes,linear-svm,logistic,tan,kernel-ridge"
    every = {"selector": "random", "classifier": six}
    yield "holistic: images", *images, cell(selector="cmi,max-min", budget="50")
    yield "six classifiers: images", *images, cell(budget="200", **every)
    yield "six classifiers: budget", *few, cell(parameters="candidates=3000", budget=str(300 * n), **every)
    yield "holistic: candidates", *few, cell(parameters=f"candidates={12_000 * n}", budget="50")
    large = cell(parameters=f"candidates=2000,sources=8,size={size}", baseline="hog-svm")
    yield "holistic, hog-svm: pixels", labelled, {"images": 120}, large
    half = f"candidates=200,sources=8,radius=4,size={size},sides=({side},)"
    yield "hierarchy: pixels", labelled, {"images": 60}, cell(parameters=half, model="hierarchy", budget="1")
    strongest = {"similarity": "contours", "selector": "random", "classifier": "kernel-ridge"}
    yield "posed: images", *images, cell(model="posed", budget="1000", **strongest)
    for model in "hierarchy", "grid-hierarchy", "visual", "semantic", "semantic-hierarchy":
        yield f"{model}: images", *images, cell(model=model, budget="2")
    yield "fragment-information: images", *images, cell("fragment-information", model="holistic")
    for baseline in "hog-svm", "hog-svm[copies=True]":
        yield f"{baseline}: images", *images, alone(baseline)
    classes = labelled, {"images": 60 * (4 * n + 1), "classes": 4 * n}
    for model in "shared-pool", "separate-pools":
        yield f"{model}: classes", *classes, cell("multiclass", model=model, budget=str(12 * n))
    yield "multiclass hog-svm: classes", *classes, alone("hog-svm", "multiclass", model="shared-pool")
    detection = cell("detection", f"candidates=2000,detections={30 * n}", budget="50", baseline="hog-svm")
    yield "detection: scenes", scenes, {"count": 20 * n}, detection
    yield "detection: pixels", scenes, {"count": 2, "rows": grid[0], "columns": grid[1]}, detection
    parts = {"task": "part-detection[roots=2,most=5000]", "similarity": "dncc"}
    yield "part-detection: images", marked, {"images": 300 * n}, parts
    yield "part-detection: parts", marked, {"parts": 5 * n}, parts
    views = {"task": "view-identification", "similarity": "dncc", "model": "unextended,motion,consistency"}
    yield "view-identification: identities", turning, {"identities": 60 * n, "views": 2}, views
    yield "view-identification: views", turning, {"views": 1 + 2 * n}, views


def write(folder, samples):
    folder.mkdir()
    rows = []
    for number, (image, facts) in enumerate(samples):
        cv2.imwrite(str(folder / f"{number}.png"), (128 + 32 * image).clip(0, 255).astype(np.uint8))
        rows += [{"path": f"{number}.png", **each} for each in facts]
    with (folder / "manifest.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def measure(folder, generate, amounts, settings, api):
    data = folder / "-".join([generate.__name__, *(f"{name}{value}" for name, value in amounts.items())])
    if not data.exists():
        write(data, generate(np.random.default_rng(1234), **amounts))
    shutil.rmtree(folder / "patchbench-cache" / "stages", ignore_errors=True)
    settings = settings | {"dataset": str(data), "splits": 1, "jobs": 1, "out": str(folder / "out")}
    command = [Path(sys.executable).with_name("patchbench"), "run"]
    command += [f"--{name}={value}" for name, value in settings.items()]
    if api:
        command = [sys.executable, "-c", f"import patchbench; assert not patchbench.run(**{settings}).failed"]
    environment = os.environ | {"PATCHBENCH_CACHE": str(folder)}
    with (folder / "log").open("w") as log:
        run = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
    _, status, usage = os.wait4(run.pid, 0)
    assert status == 0, (folder / "log").read_text()
    mebibytes = usage.ru_maxrss >> (20 if sys.platform == "darwin" else 10)
    return f"{usage.ru_utime + usage.ru_stime:8.1f} s{mebibytes:7,} MiB"


if __name__ == "__main__":
    api, pattern = "--api" in sys.argv, next((each for each in sys.argv[1:] if each != "--api"), "")
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch), labelled, {"images": 60}, cell(model="holistic,hierarchy"), api)  # Compiles.
        print(f"{'What runs: what grows':34}{'Usual':>21}{'Ten times':>21}")
        for both in zip(cases(1), cases(10), strict=True):
            if re.search(pattern, name := both[0][0]):
                figures = [measure(Path(scratch), *each[1:], api) for each in both]
                print(f"{name:34}", *figures, sep="", flush=True)
