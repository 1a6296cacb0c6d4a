import csv
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

import patchbench
from patchbench.cli import results as commands
from patchbench.exhibits import Panel, Panels
from patchbench.results import Combination, Shown, import_scores, join, read_run, write_run

app = typer.Typer()
for command in (commands.report, commands.compare, commands.export, commands.import_scores):
    app.command()(command)


def call(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def stored(invent, tmp_path):
    return lambda name, *arguments, **options: (
        write_run(invent(*arguments, **options), tmp_path / name).folder
    )


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_report_renders_again(stored):
    folder = stored("run", {"unheard-of": 2})
    assert call("report", folder, "--metric", "eer", "--no-photographs").exit_code == 0
    assert "unheard-of" in (folder / "report.html").read_text()
    with pytest.raises(patchbench.UsageError, match="Unknown metric"):
        call("report", folder, "--metric", "rank1")
    with pytest.raises(patchbench.UsageError, match="exists"):
        call("report", folder, "--out", folder / "results.csv")


def photographs_in(folder):
    """The files that hold a sample's image, or the pixels that an exhibit brought."""

    def shows(path):
        if path.suffix != ".zip":
            return b'href="data:image/' in path.read_bytes().partition(b'id="plotly"')[0]
        with zipfile.ZipFile(path) as file:
            return any(
                name.startswith("images/") or b"\x07" * 81 in file.read(name) for name in file.namelist()
            )

    return {
        path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file() and shows(path)
    }


@pytest.fixture
def pictured(invent, tmp_path):
    run = invent({"a": 2}, splits=1)
    fragment = Shown(Combination("a"), Panels("Fragments", "", ((Panel(np.full((9, 9), 7, np.uint8)),),)))
    write_run(invent({"a": 1}), tmp_path / "run")
    write_run(replace(run, problems=(replace(run.problems[0], exhibits=(fragment,)),)), tmp_path / "run")
    call("report", tmp_path / "run")
    return tmp_path / "run"


def test_a_folder_without_photographs_holds_none_and_loses_nothing(pictured):
    call("export", pictured, "figures")
    (pictured / "notes.txt").write_text("mine")
    before, table = photographs_in(pictured), (pictured / "results.csv").read_bytes()
    assert {"report.html", "scores.zip", "earlier/1/scores.zip"} < before
    for _ in range(2):
        assert "files of your own: notes.txt" in call("report", pictured, "--no-photographs").output
        assert photographs_in(pictured) == set() and (pictured / "results.csv").read_bytes() == table
        (kept,) = pictured.parent.glob("run-*")
        assert photographs_in(kept) == before and read_run(kept).problems[0].exhibits
    call("report", pictured)
    assert "caution broken" not in (pictured / "report.html").read_text("utf-8")


def test_a_run_can_leave_the_photographs_behind(pictured):
    before, images = photographs_in(pictured), np.random.default_rng(0).random((12, 16, 16))
    cells = {"similarity": "ncc", "selector": "mi", "classifier": "logistic", "budget": 3, "baseline": "none"}
    results = patchbench.run(
        images=images, labels=[0, 1] * 6, splits=1, out=pictured, photographs=False, debug=True, **cells
    )
    assert not results.failed and photographs_in(pictured) == set()
    assert photographs_in(pictured.with_name("run-with-photographs")) == before


def test_every_other_way_out_can_leave_the_photographs_behind(pictured, tmp_path):
    out, before = tmp_path / "out", photographs_in(pictured)
    call("export", pictured, "--no-photographs", "--out", out)
    assert "still holds" in call("report", pictured, "--no-photographs", "--out", out / "page.html").output
    call("compare", pictured, pictured, "--no-photographs", "--out", out / "both")
    (scores,) = out.glob("predictions*")
    call("import-scores", pictured, scores, "--name", "x", "--no-photographs", "--out", out / "more")
    assert photographs_in(out) == set() and photographs_in(pictured) == before


@pytest.mark.parametrize(
    ("later", "options", "status", "word"),
    [
        ({"a": 2, "b": 2}, {}, 0, "Changed: 0"),
        ({"a": 2, "b": 2}, {"noise": 1}, 0, "within noise"),
        ({"a": 2, "b": 4}, {}, 0, "better"),
        ({"a": 2, "b": 0.5}, {}, 1, "worse"),
        ({"a": 2, "b": 2}, {"failing": {("b", 0)}}, 1, "now fails"),
    ],
)
@pytest.mark.parametrize("metric", ["auc", "eer"])
def test_compare_fails_only_on_a_real_regression(stored, later, options, status, word, metric):
    folders = stored("old", {"a": 2, "b": 2}, units=400), stored("new", later, units=400, **options)
    found = call("compare", *folders, "--fail-on-regression", "--metric", metric)
    assert (found.exit_code, word in found.output) == (status, True)
    assert call("compare", *folders).exit_code == 0


def test_compare_writes_a_joined_run(stored, tmp_path):
    call(
        "compare",
        stored("old", {"a": 2, "b": 2}),
        stored("new", {"a": 2, "b": 1, "c": 1}),
        "--out",
        tmp_path / "both",
    )
    assert [each.name for each in read_run(tmp_path / "both").leaderboard().entries] == [
        "a",
        "b · @ old",
        "b · @ new",
        "c",
    ]
    assert (tmp_path / "both" / "report.html").exists()


def test_other_splits_are_not_paired_and_cannot_pass_the_gate(stored):
    folders = stored("old", {"a": 2}), stored("new", {"a": 0}, seed=1)
    assert "new is not paired with old. Their splits differ" in call("compare", *folders).output
    with pytest.raises(patchbench.UsageError, match="no regression could be seen"):
        call("compare", *folders, "--fail-on-regression")


def test_pairing_follows_the_content_of_the_data_and_not_its_name(invent):
    old, edited = invent({"a": 2}), invent({"b": 2})
    edited.datasets[0].samples["digest"][0] = "other"
    apart = join({"old": old, "new": edited})
    assert [each.dataset for each in apart.run.leaderboards] == ["toy", "toy @ new"]
    assert "pixels of 1 image" in apart.notes[0]
    assert "not paired" in join({"old": old, "new": invent({"a": 2}, units=60, dataset="other")}).notes[0]
    together = join({"old": old, "new": invent({"b": 2}, splits=5, dataset="moved")})
    assert together.run.leaderboard().ranking().compare("a", "b").splits == 3
    assert "only the 3 splits" in together.notes[0]


@pytest.mark.parametrize("task", ["classification", "identification"])
def test_exported_predictions_import_to_the_same_statistics(invent, tmp_path, task):
    run = invent({"a": 1, "b": 3}, task, units=40)
    run.datasets[0].samples["name"][:4] = ["=1+1", "007", "7", 'a,"b"']
    folder = write_run(run, tmp_path / "run").folder
    call("export", folder, "predictions", "splits", "tables")
    scores = folder / "export" / f"predictions-{task}-on-toy.csv"
    assert "'=1+1" in scores.read_text()
    assert (
        call("import-scores", folder, scores, "--name", "theirs", "--out", tmp_path / "both").exit_code == 0
    )
    ranking = read_run(tmp_path / "both").leaderboard().ranking()
    assert ranking["theirs"].score == ranking["b"].score
    tested = [
        row for row in rows(folder / "export" / "splits.csv") if (row["split"], row["role"]) == ("1", "test")
    ]
    assert [row["digest"] for row in tested] == [f"digest{index}" for index in run.problems[1].split.test]
    assert {row["is_query"] for row in tested} == ({"0", "1"} if task == "identification" else {""})


def test_export_replaces_nothing_unasked(stored):
    folder = stored("run", {"a": 1})
    for _ in range(2):
        assert call("export", folder, "splits").exit_code == 0
    (folder / "export" / "splits.csv").write_text("mine")
    with pytest.raises(patchbench.UsageError, match="--force"):
        call("export", folder, "tables", "splits")
    assert [each.read_text() for each in (folder / "export").iterdir()] == ["mine"]
    call("export", folder, "splits", "--force")
    assert len(rows(folder / "export" / "splits.csv")) == 360
    with pytest.raises(patchbench.UsageError, match="names no combination"):
        call("export", folder, "predictions", "--combination", "z")


PERFECT = [f"{index:03}.png,{int(index % 3 != 2)}" for index in range(120)]


def test_one_distance_for_each_image_serves_every_split(invent, tmp_path):
    (tmp_path / "theirs.csv").write_text("\n".join(["\ufeffName,Score", *reversed(PERFECT)]))
    board = import_scores(invent({"a": 1}), tmp_path / "theirs.csv", distances=True).leaderboard()
    np.testing.assert_allclose(board.values("auc")[board.index("theirs")], [1, 1, 1])


def test_rows_of_several_methods_may_come_in_any_order(invent, tmp_path, monkeypatch):
    monkeypatch.setattr("patchbench.results.score_table._CHUNK", 7)
    lines = [f"{method},{line[:-1]}{sign}{line[-1]},inf" for line in PERFECT for method, sign in ("x-", "y+")]
    (tmp_path / "theirs.csv").write_text(
        "\n".join(["method,name,score,threshold", *lines[:9], ",,,", *lines[9:]])
    )
    ranking = import_scores(invent({"a": 1}), tmp_path / "theirs.csv").leaderboard().ranking()
    assert (ranking["x"].score.value, ranking["y"].score.value) == (1, 0)


def test_scores_for_some_splits_are_not_ranked(invent, tmp_path):
    (tmp_path / "theirs.csv").write_text("\n".join(["split,name,score", *(f"0,{line}" for line in PERFECT)]))
    standing = import_scores(invent({"a": 1}), tmp_path / "theirs.csv").leaderboard().ranking()["theirs"]
    assert (standing.rank, standing.splits) == (None, 1)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["name,score", *PERFECT[20:]], r"no score for \d+ of the 60 test samples, such as 0"),
        (["name,score", *PERFECT, *PERFECT], "several scores"),
        (["name,score", *PERFECT, "nobody.png,1"], "no image named nobody.png"),
        (["name,score", "000.png,nan"], "row 2: the score must be a finite number, but is 'nan'"),
        (["name,score", "000.png,1", "", "001.png,2", "002.png,x"], "row 5: the score"),
        (["name,score", "000.png,0,5"], "row 2: more fields"),
        (["name,score,split", "000.png,1,3"], "split '3', but the run has: 0, 1, 2"),
        (["query,gallery,score", "000.png,001.png,1"], "scores pairs"),
        (["path,value"], "It has: path, value"),
        (["name,score"], "no scores"),
        ([], "It has: nothing"),
        (["name,score", "000.png,1", "001.png,1,2,3"], "in line 3"),
        (["name;score", "000.png;0,5"], "row 2: the score .* '0,5'"),
        (["name,score,threshold", "000.png,1,0", "001.png,1,high"], "row 3: the threshold"),
    ],
)
def test_a_bad_score_table_is_refused_with_its_fault(invent, tmp_path, lines, message):
    (tmp_path / "theirs.csv").write_text("\n".join(lines))
    with pytest.raises(patchbench.DataError, match=f"theirs.csv.*{message}"):
        import_scores(invent({"a": 1}), tmp_path / "theirs.csv")


def test_scores_must_say_which_class_they_are_for(invent, tmp_path):
    run = invent({"a": 1}, splits=1)
    run = replace(run, problems=tuple(replace(run.problems[0], name=name) for name in ("cars", "cows")))
    (tmp_path / "theirs.csv").write_text("\n".join(["name,score", *PERFECT]))
    with pytest.raises(patchbench.DataError, match="needs a column class, to choose among: cars, cows"):
        import_scores(run, tmp_path / "theirs.csv")


def test_a_task_with_other_parameters_is_paired_with_its_nearest_kin(invent):
    def with_tasks(*tasks):
        runs = [invent({"a": 1 + len(task) / 10}, task) for task in tasks]
        return replace(runs[0], problems=tuple(problem for run in runs for problem in run.problems))

    (change,) = join({"old": with_tasks("t"), "new": with_tasks("t[size=9]")}).changes
    assert change.comparison.first_is_ahead
    (change,) = join({"old": with_tasks("t"), "new": with_tasks("t[size=9]", "t")}).changes
    assert change.comparison.difference.value == 0
