import csv
import errno
import io
import json
import os
import shutil
import signal
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import patchbench
from patchbench import exhibits
from patchbench.results import (
    Combination,
    Shown,
    archive,
    check_destination,
    differences,
    pictures,
    read_run,
    read_splits,
    results_csv,
    styles,
    table,
    write_run,
    writing,
)
from patchbench.results.scrubbing import scrub

FORMAT_1 = Path(__file__).with_name("format-1")


def with_first_problem(run, **changes):
    return replace(run, problems=(replace(run.problems[0], **changes), *run.problems[1:]))


def contents(folder):
    return {each.name: each.read_bytes() for each in folder.iterdir() if each.is_file()}


@pytest.mark.parametrize("task", ["classification", "identification"])
def test_a_run_comes_back_as_it_went(invent, tmp_path, task):
    run = invent({"a": 2, "b": 1}, task, failing={("b", 1)})
    write_run(run, tmp_path, "<p>")
    back = read_run(tmp_path)
    assert results_csv(back) == results_csv(run)
    assert table(back.leaderboard(), "csv") == table(run.leaderboard(), "csv")
    assert back.leaderboard().ranking().verdict == run.leaderboard().ranking().verdict
    assert differences(run, back) == []
    np.testing.assert_array_equal(back.leaderboard().curves("roc")[1], run.leaderboard().curves("roc")[1])
    np.testing.assert_array_equal(
        back.problems[2].cells[1].prediction().scores, run.problems[2].cells[1].prediction().scores
    )
    np.testing.assert_array_equal(list(back.problems[0].images), run.problems[0].images)
    assert back.problems[0].images is back.problems[1].images
    split = read_splits(tmp_path)[task, "toy", "all", 1]
    assert split.test == {f"{index:03}.png": f"digest{index}" for index in run.problems[1].split.test}


def test_exhibits_come_back(invent, tmp_path):
    numbers = exhibits.Table("t", "c", ("x", "y"), (("a", np.float32(0.5)), (None, float("inf"))))
    mark = exhibits.Mark("box", 1, 2, 3, 4, -0.5)
    panels = exhibits.Panels(
        "t", "c", ((exhibits.Panel(np.int64(3), marks=(mark,)), exhibits.Panel(np.eye(2))),)
    )
    shown = tuple(Shown(Combination("a"), each) for each in (numbers, panels))
    write_run(with_first_problem(invent({"a": 1}), exhibits=shown), tmp_path)
    first, second = read_run(tmp_path).problems[0].exhibits
    assert (first.about, first.exhibit) == (Combination("a"), numbers)
    sample, own = second.exhibit.rows[0]
    assert (sample.image, sample.marks, own.image.tolist()) == (3, (mark,), [[1, 0], [0, 1]])


def test_results_csv_has_the_promised_rows_and_no_formula(invent, tmp_path):
    run = invent({"=1+1": 1, Combination(model="direct"): 1}, splits=1, failing={("direct", 0)})
    write_run(run, tmp_path)
    rows = pd.read_csv(tmp_path / "results.csv", keep_default_na=False)
    assert (
        " ".join(rows.columns[:12])
        == "task dataset target similarity model selector classifier budget split metric value status"
    )
    assert rows[["similarity", "model", "metric", "status"]].to_numpy().tolist() == [
        *(["'=1+1", "", metric, "ok"] for metric in ("auc", "eer", "accuracy")),
        ["", "direct", "", "failed"],
    ]
    assert run.frame()["similarity"][0] == "=1+1"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('File "/home/ada/my work/edges.py", line 3', 'File "edges.py", line 3'),
        ('File "/opt/v/lib/site-packages/numpy/core.py"', 'File "numpy/core.py"'),
        (r'File "C:\Users\ada\edges.py"', 'File "edges.py"'),
        ("run --dataset /home/ada/cars --plugin /srv/a.py", "run --dataset cars --plugin a.py"),
        ("cannot open /home/ada/my work/a.png: gone", "cannot open a.png: gone"),
        ("dinov2[model=/home/ada/m]", "dinov2[model=m]"),
        ("in /home/ada", "in ~"),
        *(
            (same, same)
            for same in ("a / b and c/d", "</script>", "https://example.org/a/b", "../cars/a.png")
        ),
    ],
)
def test_absolute_paths_are_scrubbed(text, expected):
    assert scrub(text) == expected


def test_a_folder_holds_no_path_and_no_pickle(invent, tmp_path):
    run, secret = invent({"x[m=/home/ada/one/m]": 1, "x[m=/home/ada/two/m]": 1}), "/home/ada/cars"
    cell = replace(run.problems[0].cells[0], reason=secret, traceback=f'File "{secret}.py"')
    run = with_first_problem(run, cells=(cell,), settings={"at": Path(secret)})
    write_run(replace(run, command=f"run {secret}", configuration={"dataset": [secret]}), tmp_path)
    with zipfile.ZipFile(tmp_path / "scores.zip") as file:
        assert {Path(name).suffix for name in file.namelist()} == {".json", ".npy", ".png"}
        stored = file.read("contents.json")
    assert b"/home/ada" not in stored + b"".join(contents(tmp_path).values())
    assert len(read_run(tmp_path).leaderboard().entries) == 2


def test_a_pickled_array_is_refused_unopened(tmp_path):
    content = io.BytesIO()
    np.save(content, np.array([{}]), allow_pickle=True)
    with zipfile.ZipFile(tmp_path / "scores.zip", "w") as file:
        file.writestr("a.npy", content.getvalue())
    with pytest.raises(patchbench.DataError, match="damaged"):
        archive.Reader(tmp_path / "scores.zip").get_array("a.npy")


def test_the_same_results_are_replaced_and_others_are_kept(invent, tmp_path):
    run = invent({"a": 1})
    (tmp_path / "notes.txt").write_text("mine")
    write_run(run, tmp_path, "one")
    slower = with_first_problem(run, cells=(replace(run.problems[0].cells[0], train_seconds=9.0),))
    assert write_run(slower, tmp_path, "two").kept is None
    before = contents(tmp_path)
    written = write_run(invent({"a": 2}), tmp_path, "three")
    assert written.kept == tmp_path / "earlier" / "1" and str(written.kept) in written.notes[0]
    assert contents(written.kept) | {"notes.txt": b"mine"} == before
    (tmp_path / "results.csv").write_text("edited")
    assert (write_run(invent({"a": 2}), tmp_path).kept / "results.csv").read_text() == "edited"
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["results.csv", "report.html", "run.json", "scores.zip"])
def test_a_users_file_is_never_overwritten(invent, tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(patchbench.UsageError, match=name):
        write_run(invent({"a": 1}), tmp_path)
    with pytest.raises(patchbench.UsageError, match="not a folder"):
        check_destination(tmp_path / name / "below")
    assert [each.name for each in tmp_path.iterdir()] == [name]


def test_an_open_run_holds_no_file_and_follows_its_scores(invent, tmp_path):
    """Windows cannot replace a file that is open."""
    run = invent({"a": 1})
    for later in (run, invent({"a": 2})):
        write_run(run, tmp_path)
        opened = read_run(tmp_path)
        assert not [each for each in psutil.Process().open_files() if str(tmp_path) in each.path]
        write_run(later, tmp_path)
        for mine, stored in zip(run.problems, opened.problems, strict=True):
            np.testing.assert_array_equal(
                stored.cells[0].prediction().scores, mine.cells[0].prediction().scores
            )


def test_arrays_of_every_kind_come_back_from_their_stacks(invent, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "_STACK_BYTES", 100)
    arrays = [np.arange(6.0).reshape(2, 3).T * n for n in range(5)]
    arrays += [np.zeros((0, 4)), np.array(3), np.array(["a", "bc"]), np.ones(2, ">i2"), np.ones(2, bool)]
    run = invent({"a": 1})
    prediction = replace(
        run.problems[0].cells[0].prediction(), extras=dict(zip("abcdefghij", arrays, strict=True))
    )
    cell = replace(run.problems[0].cells[0], prediction=lambda: prediction)
    write_run(with_first_problem(run, cells=(cell,)), tmp_path)
    back = read_run(tmp_path).problems[0].cells[0].prediction().extras
    for mine, stored in zip(arrays, back.values(), strict=True):
        np.testing.assert_array_equal(stored, mine, strict=True)


@pytest.mark.parametrize("seed", range(3))
def test_no_spreadsheet_finds_a_formula_whatever_it_splits_on(seed):
    rng = np.random.default_rng(seed)
    for _ in range(500):
        text = "".join(rng.choice(list("=+-@a ,;\t\r\n'\""), rng.integers(1, 7)))
        line = styles.csv_line(["x", text])
        ((_, field),) = csv.reader(io.StringIO(line, newline=""))
        assert styles.original_text(field) == text
        for delimiter in ",;\t":
            cells = [
                cell for row in csv.reader(io.StringIO(line, newline=""), delimiter=delimiter) for cell in row
            ]
            assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)


def test_a_full_disk_changes_nothing(invent, tmp_path, monkeypatch):
    write_run(invent({"a": 1}), tmp_path, "one")
    before = contents(tmp_path)

    def full(*arguments):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(writing, "results_lines", full)
    with pytest.raises(patchbench.UsageError, match="No space left"):
        write_run(invent({"a": 2}), tmp_path, "two")
    assert contents(tmp_path) == before
    assert not (tmp_path / ".patchbench" / "new").exists()


KILLED = """
import itertools, os, signal, sys
from patchbench.results import read_run, write_run
renames = itertools.count()
@sys.addaudithook
def die(event, arguments):
    if event == "os.rename" and next(renames) == int(sys.argv[3]):
        os.kill(os.getpid(), signal.SIGKILL)
write_run(read_run(sys.argv[1]), sys.argv[2], "new")
"""


@pytest.mark.parametrize("rename", range(9))
def test_a_kill_at_any_rename_loses_nothing(invent, tmp_path, rename):
    new, out = tmp_path / "new", tmp_path / "out"
    write_run(invent({"a": 2}), new, "new")
    write_run(invent({"a": 1}), out, "old")
    before = contents(out)
    assert (
        subprocess.run([sys.executable, "-B", "-c", KILLED, new, out, str(rename)]).returncode
        == -signal.SIGKILL
    )
    assert contents(out).items() <= before.items() or contents(out).items() <= contents(new).items()
    write_run(read_run(new), out, "new")
    assert contents(out) == contents(new)
    assert contents(out / "earlier" / "1") == before


def test_damaged_and_newer_folders_get_a_clear_error(invent, tmp_path):
    write_run(invent({"a": 1}), tmp_path)
    good = contents(tmp_path)
    newer = json.dumps(json.loads(good["run.json"]) | {"format": 3}).encode()
    for name, content, message in [
        ("run.json", newer, "format 3"),
        ("run.json", b"{", "run.json is damaged"),
        ("scores.zip", good["scores.zip"][:-200], "scores.zip is damaged"),
        ("scores.zip", good["scores.zip"].replace(b"NUMPY", b"LUMPY"), "scores.zip is damaged"),
    ]:
        (tmp_path / name).write_bytes(content)
        with pytest.raises(patchbench.DataError, match=message):
            read_run(tmp_path)
        (tmp_path / name).write_bytes(good[name])
    with pytest.raises(patchbench.DataError, match="no such folder"):
        read_run(tmp_path / "absent")


@pytest.mark.parametrize("task", ["classification", "identification"])
def test_a_huge_data_set_keeps_the_images_of_its_worst_mistakes(invent, tmp_path, monkeypatch, task):
    monkeypatch.setattr(pictures, "MOST_IMAGES", 40)
    run = invent({"a": 1}, task, splits=1, units=300)
    write_run(run, tmp_path)
    images, truth, scores = (
        read_run(tmp_path).problems[0].images,
        run.problems[0].truths["all"],
        run.problems[0].cells[0].prediction().scores,
    )
    wrong = np.where(truth.labels == 0, scores, -np.inf)
    worst = wrong.argmax() if scores.ndim == 1 else (wrong.max(1) - scores.diagonal()).argmax()
    assert sum(map(images.has, range(len(images)))) == 40
    assert images.has(truth.rows[worst])


def test_differences_are_named(invent):
    earlier, later = invent({"a": 1}, splits=1), invent({"a": 1}, splits=1, seed=1)
    later.datasets[0].samples["digest"][3], later.datasets[0].samples["label"][4] = "other", "car"
    environment = {"versions": {"numpy": "2.1"}, "hardware": {"cores": 8}}
    later = with_first_problem(
        replace(later, plugins={"similarity a": "2"}, environment=environment), settings={"size": 9}
    )
    assert differences(earlier, later) == [
        "The pixels of 1 image of toy changed: 003.png.",
        "The label of 1 image of toy changed: 004.png.",
        "Splits of classification on toy (all) hold other samples: 0.",
        "The code of the similarity a changed.",
        "In classification on toy, the setting size was 8 and is now 9.",
        "The setting seed was 0 and is now 1.",
        "The environment's versions.numpy was 2.0 and is now 2.1.",
        "The environment's hardware.cores was 2 and is now 8.",
    ]


def test_a_folder_of_format_1_still_opens(tmp_path):
    run = read_run(shutil.copytree(FORMAT_1, tmp_path / "run"))
    assert results_csv(run) == (FORMAT_1 / "results.csv").read_text()
    for problem in run.problems:
        cell, metrics = (
            problem.cells[0],
            [patchbench.load_plugin("metric", each.name) for each in problem.metrics],
        )
        again = patchbench.evaluation.measure(problem.truths["all"], cell.prediction(), metrics)
        assert again.values == pytest.approx(cell.measurements["all"].values)
    assert patchbench.results.render(run).count("<html") == 1
