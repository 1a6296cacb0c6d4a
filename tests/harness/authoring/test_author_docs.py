"""The code of the authors' docs and examples, run in this process on less data."""

import json
import re
import shlex
import sys
import types
from pathlib import Path

import pytest
from typer.testing import CliRunner

import patchbench
from patchbench import api
from patchbench.checks import check_plugin
from patchbench.cli.main import app
from patchbench.planning import problems
from patchbench.registry.declare import KINDS
from patchbench.registry.scanning import search

ROOT = Path(__file__).parents[3]
EXAMPLE = ROOT / "examples" / "patchbench-extras"


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    """The results of each run that the test makes."""
    made, run = [], api.run

    def quick(config=None, **settings):
        made.append(run(config, **settings | {"splits": 1, "debug": True}))
        return made[-1]

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(problems, "DEMO", ("generated-cars[identities=12]", "lfw-faces"))
    monkeypatch.setattr(api, "run", quick)
    monkeypatch.setitem(vars(patchbench), "run", quick)
    return made


def follow(page, *options):
    """Do as the page says. A block that starts with a file's name is saved; `options` join each run."""
    module = types.ModuleType("page")
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S):
        if file := re.match(r"# (\w+\.py)\n", code):
            Path(file[1]).write_text(code)
        elif language == "python":
            exec(compile(code, page.name, "exec"), vars(module))
        elif language == "sh":
            for line in re.findall(r"^patchbench (.*)", code.replace("\\\n", ""), re.M):
                words = shlex.split(line) + list(options) * line.startswith("run")
                result = CliRunner().invoke(app, words, catch_exceptions=False)
                assert result.exit_code == 0, result.output
    return module


def scored(results, axis):
    rows = results.frame.dropna(subset="value")
    return {(task.partition("[")[0], label) for task, label in zip(rows.task, rows[axis], strict=True)}


def on_both_tasks(*labels):
    return {(task, label) for task in ("car-identification", "fragment-classification") for label in labels}


def test_the_tutorial(runs):
    follow(ROOT / "docs" / "tutorial.md", "--baseline=none")
    assert scored(runs[0], "similarity") == on_both_tasks("edges", "dncc")
    assert scored(runs[1], "similarity") == on_both_tasks("soft[sigma=1]", "soft[sigma=2]")
    assert Path("first/report.html").is_file() and Path("soft-edges/patchbench_soft_edges.py").is_file()


@pytest.mark.parametrize("page", ["plugins", *(f"plugins/{kind}" for kind in KINDS)])
def test_each_kind_has_a_page_whose_plugins_pass_their_checks(page):
    module = follow(ROOT / "docs" / f"{page}.md", "--baseline=none", "--dataset=lfw-faces")
    assert page == "plugins" or {each.kind for each in search(module)} == {page.partition("/")[2]}
    assert {each.status for each in check_plugin(module)} == {"ok"}


def test_the_page_of_the_python_api():
    results = follow(ROOT / "docs" / "python-api.md").results
    assert results.failed == 0 and len(results.leaderboard()) == 5


def test_the_notebook(runs):
    cells, names = (
        json.loads((ROOT / "examples" / "compare.ipynb").read_bytes())["cells"],
        {"__name__": "cells"},
    )
    for cell in cells:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert runs[0].failed == 0 and "edges[power=0.5]" in set(runs[0].frame.similarity)


def test_the_example_package_runs_on_both_tasks_and_its_own(runs):
    follow(
        EXAMPLE / "README.md", "--baseline=none", f"--plugin={EXAMPLE / 'patchbench_extras' / '__init__.py'}"
    )
    assert scored(runs[0], "similarity") >= on_both_tasks("whitened")
    assert scored(runs[0], "selector") >= on_both_tasks("spread")
    assert scored(runs[1], "similarity") >= on_both_tasks("ssd")
    assert runs[2].ranking().best.score.low > runs[2].ranking().chance


def test_the_example_package_passes_its_own_tests():
    sys.path.append(str(EXAMPLE))
    tests = types.ModuleType("tests")
    exec((EXAMPLE / "tests" / "test_extras.py").read_text(), vars(tests))
    assert {each.status for each in check_plugin(EXAMPLE)} == {"ok"}
    for name, test in vars(tests).items():
        if name.startswith("test_") and test is not tests.test_keeps_its_promise:
            test()
