import unicodedata
from collections import Counter

import numpy as np
import pytest

from patchbench import DataError, PatchbenchError
from patchbench.data import classes, open_dataset
from patchbench_datasets import _table

CLEAN = """path,identity,camera,x,y,width,height,left_eye_x,left_eye_y
in/a.png,007,1,4,2,40,20,10.5,8.25
in/b.png,7,2,,,,,,
in/é.png,NA,1,0,0,64,32,3,4
in/d.png,1E5,2,1,1,30,30,5,6
"""
HEADER, *ROWS = CLEAN.splitlines()
SAVED = {
    "semicolons": CLEAN.replace(",", ";").replace("10.5", "10,5").replace("8.25", "8,25"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "Excel's Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "loose header": "\n".join([" File Name ,IDENTITY, Camera,X,Y,Width,Height,Left Eye X,leftEyeY", *ROWS]),
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "title": "Cars, March; final\npath\n\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "backslashes": CLEAN.replace("in/", ".\\IN\\"),
    "decomposed": unicodedata.normalize("NFD", CLEAN),
    "trailing commas": "\n".join([HEADER, *(row + "," for row in ROWS)]),
    "short rows": CLEAN.replace(",,,,,,", ""),
    "spaces and quotes": "\n".join(
        ", ".join(f'"{cell}"' for cell in row.split(",")) for row in (HEADER, *ROWS)
    ),
    "index column": "\n".join(["," + HEADER, *(f"{i},{row}" for i, row in enumerate(ROWS))]),
    "missing numbers spelt out": CLEAN.replace(",,,,,,", ",NA" * 6),
    "reordered and joined": "\n".join([HEADER, *ROWS[::-1], HEADER, ROWS[0]]),
}


@pytest.fixture
def manifest(write):
    folder = write(["in/a.png", "in/b.png", "in/é.png", "in/d.png"])

    def read(text):
        (folder / "manifest.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return open_dataset(folder)

    return read


def test_text_stays_text_and_landmarks_follow_the_crop(manifest):
    dataset = manifest(CLEAN)
    samples = {each.identity: each for each in dataset.samples}
    assert samples.keys() == {"007", "7", "NA", "1E5"} and dataset.name == "photos"
    assert (samples["007"].shape, samples["007"].landmarks) == ((20, 40), {"left_eye": (6.25, 6.5)})
    assert (samples["7"].shape, samples["7"].landmarks) == ((32, 64), {})


@pytest.mark.parametrize("form", SAVED)
def test_as_spreadsheets_save_it(manifest, form):
    assert manifest(SAVED[form]).digest == manifest(CLEAN).digest


def test_absolute_paths_are_not_shown(manifest, tmp_path):
    dataset = manifest(CLEAN.replace("in/", f"{tmp_path}/photos/in/"))
    assert {each.name for each in dataset.samples} == {each.name for each in manifest(CLEAN).samples}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("picture,label\na,b", "no header with the column path; its first line is 'picture,label'"),
        ("path,kind\nin/a.png,b", "needs a column label or identity"),
        ("path,label\n", "no rows"),
        ("path,label,Label\nin/a.png,a,b", "row 1: the header repeats the column label"),
        ("Title\n\npath,label\nin/a.png,", "row 4, column label: it is empty"),
        ("path,label\nin/a.png,car, red", "row 2: 'red' lies beyond"),
        ('path,label\nin/a.png,"car\nin/b.png,bus\n', "row 2: a quote is never closed"),
        ("path,label\nin/a.png,car\nin/b.png,Car", "row 3, column label: 'Car' differs from 'car'"),
        ("path,label,group\nin/a.png,a,P1\nin/b.png,a,p1", "row 3, column group: 'p1' differs from 'P1'"),
        ("path;label;eye_x;eye_y;note\nin/a.png;a;1.125;8.25;3,4", "column eye_x: '1.125' is ambiguous"),
        ("path,label\nin/a.png,car\nin/a.png,bus", "row 3, column label: .* 'car' in row 2"),
        ("path,label\nin/z.png,car", r"in/z.png \(manifest.csv, row 2\): no such file"),
        ("path,label,split\nin/a.png,car,tset", "row 2, column split: .*'tset'"),
        ("path,label,split\nin/a.png,car,train\nin/b.png,car,", "row 3, column split: it is empty"),
        ("path,label,x,y\nin/a.png,car,1,1", "lacks the column width, height"),
        ("path,label\nin/é.png,car".encode("cp1252"), "row 2: this is not UTF-8"),
        (CLEAN.replace(",40,", ",4o,"), "row 2, column width: expected a number, got '4o'"),
        (CLEAN.replace(",40,", ",0.4,"), "row 2, column width: .* in pixels"),
        ("path;label;frame\nin/a.png;car;1.040", "row 2, column frame: '1.040' is ambiguous"),
        ("path,label\nin/a.png,\x1b[1mcar", "row 2, column label: .* control character"),
        (CLEAN.replace("8.25", ""), "row 2, column left_eye_y: the number is missing"),
        (CLEAN.replace("NA,1", "NA,"), "row 4, column camera: it is empty"),
    ],
)
def test_errors_give_the_row_and_the_column(manifest, text, message):
    with pytest.raises(DataError, match=message):
        manifest(text)


@pytest.mark.parametrize(
    ("cells", "x"),
    [
        ("10,125;8,25", 10.125),
        ("1.125;8,25", 1125),
        ("1.125;8.25", 1.125),
        ("1,125;8.25", 1125),
        ("1 125,5;8", 1125.5),
    ],
)
def test_the_rest_of_the_file_settles_what_three_digits_mean(manifest, cells, x):
    assert manifest(f"path;label;eye_x;eye_y\nin/a.png;a;{cells}").samples[0].landmarks["eye"][1] == x


def test_prose_does_not_settle_what_three_digits_mean(manifest):
    (sample,) = manifest("path\tlabel\teye_x\teye_y\tnote\nin/a.png\ta\t10.125\t8\tsee 3,4 too").samples
    assert sample.landmarks["eye"] == (8, 10.125)


@pytest.mark.parametrize("name", ["set", "subset", "phase"])
def test_a_split_under_another_name_is_a_warning(manifest, name):
    (warning,) = manifest(f"path,label,{name}\nin/a.png,car,train\nin/b.png,car,Test").warnings
    assert name in warning and "rename it to split" in warning


def test_a_misspelt_column_is_a_warning(manifest):
    (warning,) = manifest("path,label,gruop\nin/a.png,car,1").warnings
    assert "gruop" in warning and "rename it to group" in warning


def test_scenes_have_a_row_for_each_box(manifest):
    rows = [
        "in/a.png,car,5,2,20,10",
        "in/a.png,car,30,2,20,10",
        "in/b.png,,,,,",
        "in/é.png,car,,,,",
        "in/d.png,background,,,,",
    ]
    dataset = manifest("\n".join(["path,label,object_x,object_y,object_width,object_height", *rows]))
    assert {each.name: each.objects for each in dataset.samples} == {
        "in/a.png": ((2, 5, 10, 20), (2, 30, 10, 20)),
        "in/b.png": (),
        "in/é.png": None,
        "in/d.png": None,
    }
    assert classes(dataset) == ["car"]


def test_one_file_may_give_several_crops(manifest):
    dataset = manifest("path,label,x,y,width,height\nin/a.png,a,0,0,30,30\nin/a.png,b,30,0,30,20")
    assert {each.label: each.shape for each in dataset.samples} == {"a": (30, 30), "b": (20, 30)}


def test_too_many_rows_are_refused(manifest, monkeypatch):
    monkeypatch.setattr(_table, "MOST_SAMPLES", 100)
    with pytest.raises(DataError, match="limit of 100 rows"):
        manifest(HEADER + "\n" + f"{ROWS[0]}\n" * 200)


def test_fuzzed_manifests_give_a_data_set_or_a_clear_error(manifest):
    pieces = [
        *',;\t"\n\r\\/.-0 \0',
        "",
        "nan",
        "1e999",
        "9" * 30,
        "..",
        "é",
        "path",
        "split",
        "frame",
        "object_x",
        "x" * 300,
        "²",
        "C:\\",
    ]
    outcomes = Counter()
    for seed in range(400):
        rng, text = np.random.default_rng(seed), CLEAN
        for _ in range(rng.integers(1, 4)):
            at = rng.integers(len(text))
            text = text[:at] + pieces[rng.integers(len(pieces))] + text[at + rng.integers(3) :]
        try:
            outcomes["read"] += all(min(each.shape) > 0 for each in manifest(text).samples)
        except PatchbenchError as error:
            outcomes["error"] += "manifest.csv" in str(error)
    assert outcomes["read"] > 20 and outcomes.total() == 400
