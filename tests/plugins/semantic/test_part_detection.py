from dataclasses import replace

import numpy as np
import pytest

import patchbench
from patchbench.data import Dataset, Sample, Split, open_dataset
from patchbench.evaluation import Prediction, measure
from patchbench_plugins.parts.section import parts_on_test_images
from patchbench_plugins.parts.task import PartDetection
from patchbench_plugins.semantic.claims import claims_of_part_3

METRICS = [patchbench.load_plugin("metric", name) for name in ("accuracy", "parts_found")]
HALVES = Split(np.arange(4), np.arange(4, 8))


def marked(images, landmarks, **columns):
    samples = (
        Sample(f"image {n}", image, landmarks=marks, **{name: values[n] for name, values in columns.items()})
        for n, (image, marks) in enumerate(zip(images, landmarks, strict=True))
    )
    return open_dataset(Dataset("things", tuple(samples)), options={"duplicates": "exact"})


@pytest.fixture(scope="module")
def run(objects, tmp_path_factory):
    images, corners = objects(24)
    data = marked(images, [{"hub": tuple(each + 7.5), "rim": tuple(each - 4.0)} for each in corners])
    task, out = "part-detection[roots=2]", tmp_path_factory.mktemp("parts") / "run"
    return patchbench.run(
        task=task, dataset=data, similarity="dncc", splits=1, out=out, quiet=True, debug=True
    )


def test_context_finds_a_part_that_no_look_and_no_position_gives_away(run):
    table = run.frame.query("metric == 'accuracy'").pivot(index="model", columns="target", values="value")
    assert sorted(table.columns) == ["all", "hub", "rim"]
    assert table.loc["semantic"].min() == 1
    assert table.loc["visual", "rim"] == 1
    assert table.loc["visual", "all"] == table.loc["visual", "hub"] < 0.4
    assert table.loc["root-position", "all"] < 0.7


def test_the_report_shows_the_misses_and_judges_the_claims(run):
    board = run.run.leaderboard()
    table, menu = parts_on_test_images(board.ranking())
    assert table.rows[-1][:2] == ("all", "100%")
    (right,), (wrong,) = (menu.options[f"dncc · {model}"]() for model in ("semantic", "visual"))
    assert len(right.rows) == 1
    assert {mark.label for mark in wrong.rows[1][0].marks if mark.value == -1} == {"hub"}
    (claims,) = claims_of_part_3(board)
    assert [row[-1] for row in claims.rows] == ["holds", "holds"]
    assert not list(parts_on_test_images(run.run.leaderboard(target="hub").ranking()))


def test_a_part_is_right_within_a_fifth_of_the_eyes_distance_at_the_images_own_size(clutter):
    data = marked(clutter(8), [{"left_eye": (20, 10), "right_eye": (20, 50)}] * 8)
    plan = PartDetection(size=(32, 128), roots=2).plan(data, "all", HALVES, 0)
    errors = np.array([[(7.9, 0), (0, 7.9)], [(8.1, 0), (0, 0)], [(0, 8.1), (6, 6)], [(0, 0), (0, 0)]])
    scores = np.repeat((plan.truths["all"].extras["points"] + errors * [0.5, 2])[:, None], 2, axis=1)
    values = {name: measure(truth, Prediction(scores), METRICS).values for name, truth in plan.truths.items()}
    assert values["all"] == {"accuracy": 0.5, "parts_found": 0.625}
    assert (values["left_eye"]["accuracy"], values["right_eye"]["accuracy"]) == (0.5, 0.75)
    chance = measure(plan.truths["left_eye"], Prediction(scores), METRICS).chance
    assert chance["accuracy"] == pytest.approx(np.pi * 8**2 / 64**2)


def test_learning_is_given_no_landmark_but_the_roots(clutter):
    data = marked(clutter(8), [{"hub": (30, 1)}] * 8)
    plan = PartDetection(roots=1).plan(data, "all", HALVES, 0)
    moved = [
        each if n == plan.roots[0, 0] else replace(each, landmarks={"hub": (9, 9)})
        for n, each in enumerate(data.samples)
    ]
    other = PartDetection(roots=1).plan(replace(data, samples=tuple(moved)), "all", HALVES, 0)
    assert np.array_equal(plan.roots, other.roots)
    assert plan.roots[0, 2] == 0
    assert plan.roots[0, 1:3] + other.anchors[0, 0] == pytest.approx([30, 1])


def test_a_missing_landmark_is_neither_a_root_nor_scored(clutter):
    data = marked(clutter(8), [{"hub": (30, 30), "rim": (9, 9)}] * 8)
    samples = [
        replace(each, landmarks={"hub": (30, 30)}) if n % 2 else each for n, each in enumerate(data.samples)
    ]
    plan = PartDetection().plan(replace(data, samples=tuple(samples)), "all", HALVES, 0)
    assert set(plan.roots[1::2, 0]) == {0, 2}
    assert plan.truths["hub"].labels.tolist() == [1, 1, 1, 1]
    assert plan.truths["rim"].labels.tolist() == plan.truths["all"].labels.tolist() == [1, -1, 1, -1]


def test_no_group_straddles_a_split(clutter):
    data = marked(clutter(18), [{"hub": (30, 30)}] * 18, group=[str(n // 4) for n in range(18)])
    for seed in range(5):
        split = PartDetection().split(data, "all", np.random.default_rng(seed))
        train, test = ({data.samples[n].group for n in side} for side in (split.train, split.test))
        assert len(split.train) == 9
        assert test and not train & test


def test_unsuitable_data_is_declined_with_the_reason(clutter):
    with pytest.raises(patchbench.Skip, match="needs landmarks"):
        PartDetection().problems(Dataset.from_arrays(clutter(4)))
    with pytest.raises(patchbench.Skip, match="1 would train"):
        PartDetection().split(marked(clutter(3), [{"hub": (3, 3)}] * 3), "all", np.random.default_rng(0))


def test_context_on_photographs(photographs, tmp_path):
    results = patchbench.run(
        task="part-detection[roots=1]",
        dataset="london-faces",
        similarity="dncc",
        splits=1,
        out=tmp_path,
        quiet=True,
    )
    found = results.frame.query("metric == 'parts_found' and target == 'all'").set_index("model").value
    assert found["semantic"] > 0.8
    assert found["semantic"] > found["visual"] + 0.1 > found["root-position"] + 0.1
