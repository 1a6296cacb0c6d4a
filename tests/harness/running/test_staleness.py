"""Each kind of edit recomputes just what it should."""

import re
import shutil

import cv2
import numpy as np
import pytest

PLUGINS = """
    from pathlib import Path
    import numpy as np
    import patchbench

    @patchbench.similarity
    def bent(image, gain=1.0):
        import curve
        return curve.bend(gain * image)

    @patchbench.selector
    def skipping(information):
        return np.argsort(-information.alone())[10:]

    @patchbench.selector
    def listed(information):
        return np.loadtxt(Path(__file__).with_name("order.txt"), dtype=int)
"""
GRID = {"plugin": "mine.py", "similarity": "ncc,bent", "selector": "mi,skipping,listed"}


@pytest.fixture(scope="module")
def finished(make_project):
    project = make_project()
    project.write("mine.py", PLUGINS)
    project.write("curve.py", "def bend(image):\n    return image ** 2\n")
    project.write("order.txt", "1 2 3")
    project.run(**GRID)
    shutil.copytree(project.folder, project.folder.with_suffix(".saved"), symlinks=True)
    return project


@pytest.fixture
def edited(finished):
    yield finished
    shutil.rmtree(finished.folder)
    shutil.copytree(finished.folder.with_suffix(".saved"), finished.folder, symlinks=True)


def pending(project, **options):
    """From a dry run: why each combination would run, and the kinds of stage that would."""
    output = project.run(dry_run=True, **GRID | options)
    reasons = dict(re.findall(r"^  (\S+ · holistic · \S+) .* to run +(.*)$", output, re.MULTILINE))
    stages = re.findall(r"^  ([a-z ]+?) +\d+$", output.partition("Stages to compute")[2], re.MULTILINE)
    return {name.replace(" · holistic · ", " "): why for name, why in reasons.items()}, set(stages)


def changed(before, after):
    return {(key[1], key[3]) for key in before if before[key] != after[key]}


def test_a_second_run_computes_nothing_and_reports_the_first_run_s_times(edited):
    assert "0 stages to compute" in edited.run(**GRID, out="again", jobs=2)
    assert edited.rows("again") == edited.rows()
    assert all(float(row["train_seconds"]) > 0 for row in edited.rows("again"))


def test_editing_a_selector_recomputes_its_cells_and_matches_no_candidate(edited):
    edited.edit("mine.py", "[10:]", "[99:]")
    reasons, stages = pending(edited)
    assert reasons == dict.fromkeys(
        ["ncc skipping", "bent skipping"], "the code of the selector skipping changed"
    )
    assert "select fragments" in stages
    assert not stages & {"match candidates", "encode images"}
    edited.run(**GRID, out="again")
    assert changed(edited.values(), edited.values("again")) == {("ncc", "skipping"), ("bent", "skipping")}


def test_editing_a_helper_recomputes_the_plugins_that_use_it(edited):
    edited.edit("curve.py", "** 2", "** 9")
    assert set(pending(edited)[0]) == {"bent mi", "bent skipping", "bent listed"}
    edited.run(**GRID, out="again")
    assert {similarity for similarity, _ in changed(edited.values(), edited.values("again"))} == {"bent"}


def test_editing_a_file_that_a_plugin_reads_recomputes_its_cells(edited):
    edited.edit("order.txt", "1 2 3", "7 8 9")
    reasons, _ = pending(edited)
    assert set(reasons) == {"ncc listed", "bent listed"}
    assert reasons["ncc listed"].endswith("order.txt changed")


def test_editing_an_image_recomputes_everything(edited):
    path = str(edited.folder / "images" / "ring" / "3.png")
    cv2.imwrite(path, np.fliplr(cv2.imread(path)))
    reasons, stages = pending(edited)
    assert len(reasons) == 6
    assert all(why.startswith("the images") for why in reasons.values())
    assert "read images" in stages


def test_editing_a_label_recomputes_learning_but_neither_reads_nor_encodes(edited):
    (edited.folder / "images/ring/3.png").rename(edited.folder / "images/background/was-ring.png")
    reasons, stages = pending(edited)
    assert len(reasons) == 6
    assert all(why.startswith("the labels") for why in reasons.values())
    assert not stages & {"read images", "encode images"}


def test_a_parameter_or_the_seed_recomputes_what_takes_it(edited):
    reasons, _ = pending(edited, similarity="ncc,bent[gain=2]")
    assert {name.split()[0] for name in reasons} == {"bent[gain=2]"}
    reasons, stages = pending(edited, seed=1)
    assert len(reasons) == 6
    assert "encode images" not in stages


def test_adding_a_plugin_and_reordering_the_grid_touches_no_other_cell(edited):
    added = "# A comment.\n@patchbench.selector\ndef last(information):\n    return [9, 8, 7]\n\n@patchbench.similarity"
    edited.edit("mine.py", "@patchbench.similarity", added)
    grid = {"similarity": "bent,ncc", "selector": "last,listed,skipping,mi"}
    assert pending(edited, **grid)[0] == dict.fromkeys(["ncc last", "bent last"], "the selector last is new")
    edited.run(**GRID | grid, out="again")
    assert edited.values().items() < edited.values("again").items()


def test_damaged_entries_are_computed_again(edited):
    for number, path in enumerate(sorted((edited.cache / "stages").glob("*/*"))):
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
        path.write_bytes([content, content[:-7], b""][number % 3])
    assert "6 to run" in edited.run(**GRID, out="again")
    assert edited.values("again") == edited.values()


def test_a_later_run_reuses_the_splits_and_names_what_differs(edited):
    edited.edit("mine.py", "[10:]", "[99:]")
    output = edited.run(**GRID, splits_from="out", seed=5, out="again")
    assert "The code of the selector skipping changed." in output

    from patchbench.results import read_splits

    assert read_splits(edited.folder / "again") == read_splits(edited.folder / "out")
