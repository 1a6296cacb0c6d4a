import html
import os
import re
import sys
import types

import numpy as np
import pytest
import skimage.data
from sklearn.svm import SVC

import patchbench

FACES = {"images": skimage.data.lfw_subset()[80:120], "labels": ["<b>face"] * 20 + ["background"] * 20}
SMALL = {"task": "fragment-classification[candidates=100]", "selector": "mi", "budget": 3, "splits": 1}
SMALL |= {"classifier": "likelihood-ratio", "similarity": "ncc", "baseline": "none", "jobs": 1, "quiet": True}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    def blank(image):
        return 0 * image

    def thumbnail(image):
        return image[::3, ::3]

    objects = {"similarity": ["ncc", blank], "classifier": SVC(C=10), "baseline": thumbnail}
    settings = SMALL | objects | {"budget": np.array([3]), "splits": np.int64(2)}
    return patchbench.run(**FACES, **settings, out=tmp_path_factory.mktemp("api"), debug=True)


def test_the_frame_the_leaderboard_and_a_comparison_agree(results):
    errors = results.frame.query("metric == 'eer'").groupby(["similarity", "model"]).value.mean()
    board = results.leaderboard().set_index(["similarity", "model"])
    assert set(board.index) == {("ncc", "holistic"), ("blank", "holistic"), ("", "thumbnail")}
    assert board.eer.to_dict() == pytest.approx(errors.to_dict())
    assert (
        board.eer.round(9).is_monotonic_increasing
        and ((board.low <= board.eer) & (board.eer <= board.high)).all()
    )
    gain = results.compare("ncc SVC(C=10)", "blank")
    assert gain.difference.value == pytest.approx(errors["ncc", "holistic"] - 0.5)
    assert gain.first_is_ahead
    assert results.compare("ncc", "blank", among=2).p_value == pytest.approx(min(2 * gain.p_value, 1))
    assert results.ranking().best.name in results.verdict
    assert "auc" in results.leaderboard("auc")


def test_the_record_names_objects_without_their_addresses(results):
    assert "--similarity ncc,blank" in results.run.command
    assert "0x" not in results.run.command + repr(results.run.configuration)


def test_results_and_reports_display_as_html_with_the_users_text_escaped(results):
    assert "&lt;b&gt;face" in results._repr_html_() and "<b>face" not in results._repr_html_()
    page = re.fullmatch(r'<iframe [^<>]*srcdoc="([^"<>]*)"></iframe>', results.report._repr_html_())[1]
    assert html.unescape(page).replace('<base href="about:srcdoc">', "") == results.report.html
    assert os.fspath(results.report) == str(results.folder / "report.html")


def test_a_folder_opens_again(results):
    again = patchbench.Results(results.folder)
    assert again.failed == 0 and again.frame.equals(results.frame)


def test_a_notebooks_plugin_runs_in_workers_is_cached_and_is_recomputed_after_an_edit(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", notebook := types.ModuleType("__main__"))
    exec("import numpy as np\nPOWER = 1\ndef mine(image): return np.abs(image) ** POWER", vars(notebook))

    def run():
        return patchbench.run(**FACES, **SMALL | {"similarity": notebook.mine}, out=tmp_path)

    first, second = run(), run()
    notebook.POWER = 0
    third = run()
    assert (first.failed, first.computed > 0, second.computed, third.computed > 0) == (0, True, 0, True)
    # Only now is the first read, after the third has taken its place in the folder.
    assert (first.folder, third.folder) == (tmp_path / "earlier" / "1", tmp_path)
    assert first.leaderboard().eer[0] < 0.4 and third.leaderboard().eer[0] == 0.5


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"images": FACES["images"]}, "needs labels="),
        ({"labels": [1, 2]}, "describes images="),
        (FACES | {"dataset": "lfw-faces"}, "not both"),
        (FACES | {"labels": [1]}, "40 images but 1 labels"),
        (FACES | {"images": "photos"}, "use dataset="),
        (FACES | {"images": np.zeros((40, 64))}, r"Reshape it"),
        ({"dataset": (FACES["images"], FACES["labels"])}, "Pass arrays as images="),
        ({"similarity": [lambda image: image, lambda image: -image]}, "Two different .* called lambda"),
    ],
)
def test_a_wrong_call_says_what_to_write(settings, error, tmp_path):
    with pytest.raises(patchbench.PatchbenchError, match=error):
        patchbench.run(**settings, out=tmp_path)
