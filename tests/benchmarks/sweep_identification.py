"""Processor time and peak memory of identification and the estimators, at the usual size and at ten times that.

Run as a script, which takes words to choose cases by: ``python sweep_identification.py aligned "run: ncc"``.
The estimators' times leave out imports and compiling. Those of a run are its whole command's, from an empty cache.
"""

import os
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

import patchbench
from patchbench.data import read_images
from patchbench.folders import cache_folder
from patchbench_datasets.cars import generated_cars

PAPER = {
    "similarity": "oriented",
    "model": "gamma",
    "selector": "cmi",
    "classifier": "likelihood-ratio",
    "budget": 10,
}
SEED, USUAL, MANY = 11, 88, 32


def timed(**calls):
    seconds = {}
    for name, call in calls.items():
        start = time.process_time()
        call()
        seconds[name] = time.process_time() - start
    return seconds


def identifier(times, grown="identities", **parameters):
    """88 identities train and 88 others are enrolled. `times` multiplies those, the pixels or the patches."""
    count, zoom = round(USUAL * (times if grown == "identities" else min(times, 1))), max(times, 1) ** 0.5
    if grown == "pixels":
        parameters |= {"size": (int(64 * zoom), int(128 * zoom)), "step": 2 * int(4 * zoom)}
    elif grown == "patches":
        parameters |= {"size": (96, 96), "patch": 16, "step": 8 if times <= 1 else 2}
    samples = generated_cars(2 * count, seed=SEED).samples
    images, names = read_images(samples, None), [each.identity for each in samples]
    train, queries, gallery = slice(2 * count), images[2 * count :: 2], slice(2 * count + 1, None, 2)
    estimator = patchbench.PatchIdentifier(**parameters)
    return timed(
        fit=lambda: estimator.fit(images[train], names[train], ["cam_a", "cam_b"] * count),
        enrol=lambda: estimator.enrol(images[gallery], names[gallery], "cam_b"),
        one=lambda: estimator.predict(queries[:1], "cam_a"),
        many=lambda: estimator.predict(queries[:MANY], "cam_a"),
    )


def classifier(times, **parameters):
    """Which camera saw a car, from 88 images; `many` is as many others."""
    count = round(USUAL * times)
    images = read_images(generated_cars(count, seed=SEED).samples, None)
    estimator = patchbench.FragmentClassifier(**parameters)
    return timed(
        fit=lambda: estimator.fit(images[:count], [k % 2 for k in range(count)]),
        one=lambda: estimator.predict(images[-1:]),
        many=lambda: estimator.predict(images[count:]),
    )


def run(times, queries=USUAL, gallery=USUAL, **options):
    """`times` multiplies the pairs: the gallery, and the queries too where the gallery has more."""
    grown = times**0.5 if gallery > queries else 1
    queries, gallery = round(queries * grown), round(gallery * times / grown)
    cars = {
        "identities": queries + USUAL,
        "train": USUAL,
        "distractors": max(gallery - queries, 0),
        "seed": SEED,
    }
    generated_cars(**cars)  # Drawing them is not timed.
    dataset = f"generated-cars[{','.join(f'{name}={value}' for name, value in cars.items())}]"
    words = [f"--{name}={value}" for name, value in ({"baseline": "none"} | options).items()]
    shutil.rmtree(cache_folder() / "stages", ignore_errors=True)
    with TemporaryDirectory() as out:
        command = [
            Path(sys.executable).with_name("patchbench"),
            "run",
            "--splits=1",
            "--jobs=1",
            f"--out={out}",
        ]
        start = sum(os.times()[2:4])
        subprocess.run([*command, f"--dataset={dataset}", *words], check=True, capture_output=True)
        return {"run": sum(os.times()[2:4]) - start}


CASES = {
    **{
        f"PatchIdentifier: {value}": partial(identifier, **PAPER | {axis: value})
        for axis, values in {
            "similarity": ["ncc", "dncc", "sift", "oriented", "colour"],
            "model": ["histogram", "discrete", "position", "gamma-position"],
            "selector": ["random", "mi", "max-min"],
            "baseline": ["direct", "colour-histogram"],
        }.items()
        for value in values
    },
    "PatchIdentifier: all patches": partial(identifier, **PAPER | {"budget": "all"}),
    "PatchIdentifier: on-line": partial(identifier, **PAPER | {"budget": "all", "classifier": "on-line"}),
    "PatchIdentifier: by pixels": partial(identifier, grown="pixels", **PAPER),
    "PatchIdentifier: by patches": partial(identifier, grown="patches", **PAPER),
    "PatchIdentifier: aligned": identifier,
    "PatchIdentifier: aligned, by pixels": partial(identifier, grown="pixels"),
    "FragmentClassifier: posed": classifier,
    "FragmentClassifier: holistic": partial(
        classifier, similarity="dncc", model="holistic", selector="cmi", classifier="logistic", budget=50
    ),
    "run: oriented": partial(run, **PAPER | {"baseline": "direct,colour-histogram"}),
    "run: strongest": partial(run, preset="strongest"),
    "run: 316 × 3,162 by sift": partial(run, queries=316, gallery=3162, **PAPER | {"similarity": "sift"}),
}


def measure(case):
    """In a process of its own, whose memory is counted with that of its children."""
    peak = 0

    def watch():
        nonlocal peak
        while not time.sleep(0.05):
            with suppress(psutil.Error):
                family = psutil.Process().children(recursive=True) or [psutil.Process()]
                peak = max(peak, sum(each.memory_info().rss for each in family))

    threading.Thread(target=watch, daemon=True).start()
    CASES[case](0.4)  # Imports and compiles.
    for times in (1, 10):
        seconds = "".join(f"{name:>7} {value:<8.3f}" for name, value in CASES[case](times).items())
        print(f"{case:<38}{times:>3}×{peak / 2**20:>7.0f} MiB {seconds}", flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as cache, ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        os.environ |= {"PATCHBENCH_CACHE": cache, "OMP_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
        list(
            pool.map(measure, [each for each in CASES if any(word in each for word in sys.argv[1:] or [""])])
        )
