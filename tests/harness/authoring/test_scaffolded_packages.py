"""A package of every kind, installed beside the built wheel, away from the checkout."""

import csv
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

from patchbench import UsageError
from patchbench.cli.main import app
from patchbench.registry.declare import KINDS
from patchbench.scaffold import scaffold

ROOT = Path(__file__).parents[3]
PACKAGES = ("patchbench", "patchbench_plugins", "patchbench_datasets", "patchbench_reports")


def test_every_kind_installs_passes_its_tests_and_reaches_a_report(tmp_path, monkeypatch):
    """One test, so that parallel test runs build and install once."""
    monkeypatch.chdir(tmp_path)
    site, folders = tmp_path / "site", [f"./my-{kind}" for kind in KINDS]

    def call(*command):
        environment = os.environ | {"PYTHONPATH": str(site), "OMP_NUM_THREADS": "1"}
        done = subprocess.run([sys.executable, *command], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    for kind in KINDS:
        assert CliRunner().invoke(app, ["new-plugin", kind, f"my-{kind}"]).exit_code == 0
    call("-m", "build", "--wheel", "--no-isolation", "--outdir", "dist", ROOT)
    [wheel] = Path("dist").iterdir()
    assert {f"{name}/py.typed" for name in PACKAGES} <= set(zipfile.ZipFile(wheel).namelist())
    options = "--no-deps", "--no-build-isolation", "--no-index", "--no-compile", "--disable-pip-version-check"
    call("-m", "pip", "install", *options, "--target", site, wheel, *folders)
    for name in PACKAGES:
        assert call("-c", f"import {name}; print({name}.__file__)").startswith(str(site))

    tested = call("-m", "pytest", "--benchmark-disable", "-v", "-p", "no:xdist", *folders)
    for kind in KINDS:
        assert re.search(rf"test_keeps_its_promise\[{kind} my-{kind}\b.* PASSED", tested)
        assert re.search(rf"test_speed\[{kind} my-{kind}\b.* PASSED", tested)
    assert "SKIPPED" not in tested

    own = [kind for kind in KINDS if kind not in ("task", "section", "dataset")]
    call(
        *(site / "bin" / "patchbench", "run", *(f"--{kind}=my-{kind}" for kind in own)),
        *("--task=my-task,fragment-classification[candidates=100]", "--dataset=my-dataset"),
        *("--splits=1", "--jobs=1", "--out=out"),
    )
    report = Path("out/report.html").read_text(encoding="utf-8")
    assert [kind for kind in KINDS if f"my-{kind}" not in report] == []
    assert "The podium" in report
    with Path("out/results.csv").open(encoding="utf-8-sig") as file:
        measured = [row for row in csv.DictReader(file) if row["metric"] == "my-metric" and row["value"]]
    columns = "task", "similarity", "model", "selector", "classifier", "budget"
    assert {tuple(row[name].partition("[")[0] for name in columns) for row in measured} == {
        ("my-task", "my-similarity", "", "", "", ""),
        ("fragment-classification", "my-similarity", "my-model", "my-selector", "my-classifier", "10"),
        ("fragment-classification", "", "my-baseline", "", "", ""),
    }


@pytest.mark.parametrize(
    ("kind", "name", "error"),
    [
        ("similarty", "mine", "Did you mean 'similarity'"),
        ("similarity", "../mine", "cannot be named"),
        ("similarity", 'a"b', "cannot be named"),
        ("similarity", "ncc", "patchbench already has a similarity named 'ncc'"),
        ("similarity", "plugins", "patchbench_plugins is installed already"),
        ("baseline", "none", "runs none"),
        ("similarity", "taken", "exists already"),
    ],
)
def test_a_name_that_would_do_harm_is_refused_and_nothing_changes(tmp_path, kind, name, error):
    (tmp_path / "taken").mkdir()
    (notes := tmp_path / "taken" / "README.md").write_text("mine")
    with pytest.raises(UsageError, match=error):
        scaffold(kind, name, tmp_path)
    assert set(tmp_path.rglob("*")) == {notes.parent, notes} and notes.read_text() == "mine"
