"""One run with every kind of faulty plugin in it, in real processes."""

import html
import os

import pytest

FAULTS = """
    import ctypes, os, sys, time
    import numpy as np
    import patchbench

    @patchbench.selector
    def raises(information):
        raise KeyError("no such thing")

    @patchbench.selector
    def segfaults(information):
        if not os.fork():  # As a multiprocessing pool does. The child holds the worker's pipes open.
            time.sleep(1000)
        ctypes.string_at(0)

    @patchbench.selector
    def miscalls(information):
        patchbench.best_matches([np.full((9, 9), np.nan)], [(0, 0, 0, 4, 4)], [np.ones((9, 9))])

    @patchbench.selector
    def hangs(information):
        ctypes.PyDLL(None).sleep(1000)  # In C, and holding the GIL.

    @patchbench.selector
    def hoards(information):
        import ballast  # Imports are off the clock, so a slow machine does not time out first.
        time.sleep(1000)

    @patchbench.selector
    def exits(information):
        sys.exit(0)

    @patchbench.selector
    def repeats(information):
        return [1, 1, 2]

    @patchbench.selector
    def vandal(information):
        information.scores.setflags(write=True)
        information.scores[:] = 0

    @patchbench.selector
    def declines(information):
        raise patchbench.Skip("It needs colour.")

    @patchbench.selector
    def chatters(information):
        print("thinking aloud")
        return range(3)

    @patchbench.similarity
    def blank(image):
        return image * np.nan

    @patchbench.similarity
    def lopsided(image):
        return image[1:]

    @patchbench.similarity
    class Mapless:
        def encode(self, image):
            return image

        def score_map(self, template, encoding):
            return 1 / 0

    @patchbench.classifier
    class Undecided:
        def fit(self, X, y):
            X[:] = 0

        def decision_function(self, X):
            return np.full(len(X), np.nan)
"""
EXPERIMENT = """
    plugin = "faults.py"
    similarity = "ncc"
    selector = "mi"
    classifier = "likelihood-ratio"
    [[grid]]
    selector = "vandal,raises,segfaults,miscalls,hangs,hoards,exits,repeats,declines,chatters"
    [[grid]]
    similarity = "blank,lopsided,mapless"
    [[grid]]
    classifier = "undecided,likelihood-ratio"
"""
EXPECTED = [
    ("selector", "raises", "failed", "KeyError: 'no such thing'"),
    ("selector", "segfaults", "failed", "SIGSEGV"),
    ("selector", "miscalls", "failed", "DataError"),
    ("selector", "hangs", "timeout", "took over 4 s"),
    ("selector", "hoards", "failed", "ran out of memory"),
    ("selector", "exits", "failed", "SystemExit"),
    ("selector", "repeats", "failed", "candidate 1 twice"),
    ("selector", "vandal", "failed", "WRITEABLE"),
    ("similarity", "blank", "failed", "NaN"),
    ("similarity", "lopsided", "failed", "(31, 32)"),
    ("similarity", "mapless", "failed", "ZeroDivisionError"),
    ("classifier", "undecided", "failed", "NaN"),
]


@pytest.fixture(scope="module")
def ran(make_project):
    project = make_project()
    project.write("faults.py", FAULTS)
    project.write("ballast.py", "import numpy\nHOARD = numpy.ones(1 << 27)")
    project.write("experiment.toml", EXPERIMENT)
    arguments = project.arguments(
        similarity=None, selector=None, classifier=None, timeout=4, memory=0.7, jobs=2
    )
    return project, project.command(*arguments, "experiment.toml", status=1)


def test_each_fault_is_named_everywhere_and_costs_only_its_own_cells(ran):
    project, output = ran
    report = html.unescape((project.folder / "out" / "report.html").read_text())
    rows = project.rows()
    for axis, name, status, cause in EXPECTED:
        (row,) = (row for row in rows if row[axis] == name)
        assert row["status"] == status
        assert row["reason"].startswith(f"The {axis} {name} failed")
        assert cause in row["reason"]
        assert row["reason"] in output
        assert f"The {axis} {name} failed" in report
    for name in ("raises", "segfaults", "hangs", "hoards"):
        (row,) = (row for row in rows if row["selector"] == name)
        assert f"in {name}" in row["traceback"]
        assert str(project.folder) not in row["traceback"]
        assert f"in {name}" in output
        assert f"in {name}" in report
    assert [(row["status"], row["reason"]) for row in rows if row["selector"] == "declines"] == [
        ("skipped", "It needs colour.")
    ]
    assert "thinking aloud" in output
    assert {row["selector"] for row in rows if row["status"] == "ok"} == {"mi", "chatters"}

    beside_faults = project.values()
    project.run(out="alone", debug=True)
    assert len(project.values("alone")) == 4
    assert project.values("alone").items() <= beside_faults.items()


def test_debugging_runs_in_the_calling_process_and_raises(project, monkeypatch):
    import patchbench

    @patchbench.selector
    def curious(information):
        raise KeyError(os.getpid())

    monkeypatch.chdir(project.folder)
    with pytest.raises(KeyError, match=f"^{os.getpid()}$"):
        patchbench.run(task=project.SMALL, dataset="images", similarity="ncc", selector=curious, debug=True)


def test_a_broken_contract_reaches_the_debugger(project):
    project.write("faults.py", FAULTS)
    output = project.run(plugin="faults.py", similarity="lopsided", debug=True, status=1)
    assert "Traceback" in output and "PluginError" in output
