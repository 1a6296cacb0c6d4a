import csv
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import cv2
import numpy as np
import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATCHBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def photographs(monkeypatch):
    """The folder of real photographs, which are no part of the project. Without it the test is skipped."""
    folder = Path(os.environ.get("PATCHBENCH_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not (folder / "vehicles").is_dir():
        pytest.skip("no photographs under PATCHBENCH_DATA")
    monkeypatch.setenv("PATCHBENCH_DATA", str(folder))
    return folder


class Project:
    """A user's folder with images, plugin files and a cache of its own, in which real commands run."""

    SMALL = "fragment-classification[candidates=200,cap=5]"

    def __init__(self, folder, compiled):
        self.folder = folder
        self.cache = folder / "cache" / "patchbench-cache"
        self.cache.mkdir(parents=True)
        (self.cache / "numba").symlink_to(compiled)
        self.environment = os.environ | {"PATCHBENCH_CACHE": str(self.cache.parent)}
        rng = np.random.default_rng(0)
        for label in ("background", "ring"):
            (folder / "images" / label).mkdir(parents=True)
            for number in range(12):
                image = rng.integers(0, 160, (32, 32), np.uint8)
                if label == "ring":
                    cv2.circle(image, rng.integers(13, 19, 2).tolist(), 6, int(rng.integers(120, 220)), 1)
                cv2.imwrite(str(folder / "images" / label / f"{number}.png"), image)

    def write(self, name, text):
        (self.folder / name).write_text(textwrap.dedent(text))

    def edit(self, name, old, new):
        """Replace text and keep the file's time, as the quickest of edits would."""
        path = self.folder / name
        before = path.stat()
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def start(self, *arguments, **options):
        command = [Path(sys.executable).with_name("patchbench"), *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(command, cwd=self.folder, env=self.environment, **pipes, **options)

    def command(self, *arguments, status=0, **options):
        process = self.start(*arguments, **options)
        output = process.communicate(timeout=600)[0]
        assert process.returncode == status, output
        return output

    def arguments(self, **options):
        """Those of a run of one small pipeline, less or more as `options` say."""
        defaults = {
            "task": self.SMALL,
            "dataset": "images",
            "similarity": "ncc",
            "selector": "mi",
            "budget": 3,
        }
        defaults |= {
            "classifier": "likelihood-ratio",
            "baseline": "none",
            "splits": 1,
            "jobs": 1,
            "out": "out",
        }
        chosen = {f"--{name.replace('_', '-')}": value for name, value in (defaults | options).items()}
        return ["run", *(word for pair in chosen.items() if pair[1] for word in pair if word is not True)]

    def run(self, status=0, **options):
        return self.command(*self.arguments(**options), status=status)

    def rows(self, out="out"):
        with (self.folder / out / "results.csv").open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def values(self, out="out"):
        names = ("target", "similarity", "model", "selector", "classifier", "budget", "split", "metric")
        return {tuple(row[name] for name in names): row["value"] for row in self.rows(out)}


@pytest.fixture(scope="session")
def make_project(tmp_path_factory, private_cache):
    compiled = Path(os.environ["PATCHBENCH_CACHE"]) / "patchbench-cache" / "numba"
    compiled.mkdir(parents=True, exist_ok=True)
    return lambda: Project(tmp_path_factory.mktemp("project"), compiled)


@pytest.fixture
def project(make_project):
    return make_project()
