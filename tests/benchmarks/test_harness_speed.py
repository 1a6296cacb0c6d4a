"""The harness's own overhead beside benchopt's, as whole commands. benchopt must be on the PATH."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

PATCHBENCH = Path(sys.executable).with_name("patchbench")
BENCHOPT = shutil.which("benchopt", path=f"{PATCHBENCH.parent}{os.pathsep}{os.environ['PATH']}")
CELLS = 200
"""Both take a fixed time to start, so the ratio of whole commands grows with the cells."""

pytestmark = pytest.mark.skipif(BENCHOPT is None, reason="benchopt is not installed")

THEIRS = {
    "objective.py": """
        from benchopt import BaseObjective

        class Objective(BaseObjective):
            name = "idle"
            sampling_strategy = "run_once"
            def set_data(self): pass
            def get_objective(self): return {}
            def get_one_result(self): return {}
            def evaluate_result(self): return {"value": 0.0}
    """,
    "datasets/simulated.py": """
        from benchopt import BaseDataset

        class Dataset(BaseDataset):
            name = "simulated"
            def get_data(self): return {}
    """,
    "solvers/idle.py": """
        from benchopt import BaseSolver

        class Solver(BaseSolver):
            name = "idle"
            parameters = {"n": list(range(CELLS))}
            def set_objective(self): pass
            def run(self, _): pass
            def get_result(self): return {}
    """,
}
OURS = """
    import numpy as np
    import patchbench
    from patchbench.contracts import Answer, Pipeline
    from patchbench.data import split_class
    from patchbench.evaluation import Prediction, Truth
    from patchbench.stages import ImageStages, stage

    @patchbench.task(automatic=False)
    class Idle:
        axes, metrics = {"budget": range(1, CELLS + 1)}, ["accuracy"]
        def problems(self, dataset): return ["face"]
        def split(self, dataset, problem, rng): return split_class(dataset, problem, rng)
        def plan(self, dataset, problem, split, seed): return Plan(dataset, split.test)

    class Plan:
        settings, protocol = {}, ""
        def __init__(self, dataset, test):
            self.images, self.count = ImageStages(dataset, (8, 8)), len(test)
            self.truths = {"all": Truth(test % 2, test, test)}
        def pipeline(self, setup): return Pipeline(stage(nothing, count=self.count, budget=setup.budget))

    def nothing(count, budget): return Answer(Prediction(np.zeros(count), 0))
"""


@pytest.fixture
def command(tmp_path, monkeypatch):
    # pip compiled benchopt's bytecode. An editable patchbench gets its own on the first call.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)

    def run(*words):
        done = subprocess.run(
            list(map(str, words)), cwd=tmp_path, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def write(folder, files, cells):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        (folder / name).write_text(textwrap.dedent(text).replace("CELLS", str(cells)))


def test_help(beside, command):
    ours, theirs = beside(lambda: command(PATCHBENCH, "--help"), lambda: command(BENCHOPT, "--help"))
    assert "Usage" in ours and "Usage" in theirs


def benchopt(command, folder):
    shutil.rmtree(folder / "outputs", ignore_errors=True)
    return command(BENCHOPT, "run", ".", "--no-display")


@pytest.mark.parametrize("cached", [False, True], ids=["computed", "cached"])
def test_cells_that_do_nothing(beside, command, tmp_path, monkeypatch, cached):
    """Each with its cache and its report."""
    write(tmp_path, THEIRS | {"idling.py": OURS}, CELLS)
    monkeypatch.setenv("PATCHBENCH_CACHE", str(tmp_path / "cache"))

    def ours():
        if not cached:
            shutil.rmtree(tmp_path / "cache" / "patchbench-cache" / "stages", ignore_errors=True)
        options = "--plugin idling.py --task idle --dataset lfw-faces --splits 1 --jobs 1"
        return command(PATCHBENCH, "run", *options.split())

    def theirs():
        if not cached:
            shutil.rmtree(tmp_path / "__cache__", ignore_errors=True)
        return benchopt(command, tmp_path)

    if cached:
        theirs()
    our_output, their_output = beside(ours, theirs, rounds=2)
    assert f"{CELLS} {'cached' if cached else 'to run'}" in our_output
    assert f"n={CELLS - 1}" in their_output


def test_the_demo_again(beside, command, tmp_path):
    """Its 1,545 cells, beside benchopt with one."""
    write(tmp_path, THEIRS, 1)
    benchopt(command, tmp_path)
    ours, _ = beside(lambda: command(PATCHBENCH, "run"), lambda: benchopt(command, tmp_path), rounds=5)
    assert "1,545 cached" in ours
