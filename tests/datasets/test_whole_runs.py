"""Users' data through the whole of a run."""

from collections import Counter

import numpy as np
import pandas as pd

import patchbench
from patchbench import PatchbenchError
from patchbench.api import dry_run

SHOTS = [(car, camera) for car in range(1, 17) for camera in (1, 2)]
ONE_CELL = {"similarity": "ncc", "selector": "mi", "classifier": "likelihood-ratio", "budget": 3, "jobs": 1}
CONFIGURATION = """dataset = {name = "photos", query_camera = "cam2", mirror = ["cam1"], crop = {cam2 = [0, 0, 60, 30]}}
similarity = ["ncc"]
budget = [3, "all"]
splits = 2
"""


def test_layout_and_format_change_no_metric(write, tmp_path, monkeypatch):
    manifest = write((f"{99 - car}-{camera}.tif" for car, camera in SHOTS), "listed") / "cars.csv"
    rows = [f"{99 - car}-{camera}.tif;{'x' * car};{'ab'[camera - 1]}" for car, camera in SHOTS]
    manifest.write_text("\n".join(["Path;Identity;Camera", *rows[::-1]]))
    values = []
    for source in (write(f"cam{camera}/{car}.png" for car, camera in SHOTS), manifest):
        monkeypatch.setenv("PATCHBENCH_CACHE", str(tmp_path / f"cache of {source.name}"))
        task = "car-identification[patch=16,step=16,radius=2]"
        patchbench.run(
            dataset=str(source), task=task, model="histogram", out=source.stem + " run", **ONE_CELL
        )
        values.append(
            pd.read_csv(f"{source.stem} run/results.csv")
            .drop(columns="dataset")
            .filter(regex="^(?!.*seconds)")
        )
    assert set(values[0].status) == {"ok"}
    pd.testing.assert_frame_equal(*values)


def test_fuzzed_configurations_give_a_plan_or_a_clear_error(write, tmp_path):
    write(f"cam{camera}/{car}.png" for car, camera in SHOTS)
    values = [
        "0",
        "-1",
        "1.5",
        "nan",
        "true",
        '""',
        '"\\u0000"',
        '"cam1"',
        '"[x=1]"',
        "[]",
        "[[]]",
        "{}",
        "{a = 1}",
        "2026-01-01",
        "[1, 2, 3, 4]",
        "9" * 18,
    ]
    keys = [
        "layout",
        "pattern",
        "positive",
        "trim",
        "search",
        "split",
        "duplicates",
        "mirror",
        "crop",
        "query_camera",
        "name",
    ]
    texts = [
        f"[dataset]\n{'' if key == 'name' else 'name = ' + repr('photos')}\n{key} = {value}"
        for key in keys
        for value in values
    ]
    for rng in map(np.random.default_rng, range(100)):
        at = rng.integers(len(CONFIGURATION))
        texts.append(
            CONFIGURATION[:at] + rng.choice([*values, *'"[],=\n\\#']) + CONFIGURATION[at + rng.integers(3) :]
        )
    outcomes = Counter()
    for text in texts:
        (tmp_path / "run.toml").write_text(text)
        try:
            dry_run(tmp_path / "run.toml", model="histogram", baseline="none", **ONE_CELL)
            outcomes["planned"] += 1
        except PatchbenchError as error:
            outcomes["refused"] += len(str(error)) > 20
    assert outcomes["planned"] > 5 and outcomes.total() == len(texts)
