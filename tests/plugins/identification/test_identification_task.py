from dataclasses import replace

import numpy as np
import pytest

import patchbench
from patchbench.contracts import Setup
from patchbench.data import open_dataset
from patchbench.exhibits import Table
from patchbench.registry.catalogue import installed
from patchbench_plugins.ferencz.figures import hyper_features_paper
from patchbench_plugins.identification.blocks import count
from patchbench_plugins.identification.task import CarIdentification


@pytest.fixture(scope="module")
def dataset():
    return open_dataset("generated-cars", installed(), options={"identities": 60, "seed": 3})


def plan_of(dataset, **parameters):
    task = CarIdentification(**parameters)
    return task.plan(dataset, "all", task.split(dataset, "all", np.random.default_rng(0)), 0)


def test_training_pairs_hold_no_test_identity(dataset):
    plan = plan_of(dataset)
    trained = {
        dataset.samples[k].identity for block in plan.lesson.blocks for k in (*block.queries, *block.gallery)
    }
    tested = {dataset.samples[k].identity for k in (*plan.test.queries, *plan.test.gallery)}
    assert len(trained) == len(tested) == 30
    assert not trained & tested


def test_only_data_that_is_split_many_ways_has_all_its_pairs_matched(dataset):
    def matched(data):
        axes = {"similarity": "ncc", "model": "gamma", "selector": "mi", "classifier": "logistic"}
        setup = Setup(*(patchbench.load_plugin(*each) for each in axes.items()), 3)
        stages = plan_of(data).pipeline(setup).answer.lineage
        return sum(
            count(each.arguments["pairs"].arguments["block"]) for each in stages if each.name == "match pairs"
        )

    marked = (replace(each, split="train" if each.identity < "0030" else "test") for each in dataset.samples)
    assert matched(dataset) == 60 * 60
    assert matched(replace(dataset, samples=tuple(marked))) == 2 * 30 * 30


@pytest.mark.parametrize(
    ("parameters", "complaint"),
    [
        ({"patch": 80}, "do not fit"),
        ({"step": 1}, "Raise step"),
        ({"calibrations": "cameras.toml"}, "without rectify"),
    ],
)
def test_an_impossible_setting_is_refused(dataset, parameters, complaint):
    with pytest.raises(patchbench.UsageError, match=complaint):
        plan_of(dataset, **parameters)


@pytest.fixture(scope="module")
def preset(tmp_path_factory):
    out, task = tmp_path_factory.mktemp("ferencz") / "run", "car-identification[rectify=wheels,size=(32,64)]"
    data = "generated-cars[identities=40,seed=3]"
    results = patchbench.run(preset="ferencz", task=task, dataset=data, splits=1, jobs=1, out=out, quiet=True)
    assert results.failed == 0
    return results


def test_the_preset_judges_every_claim_and_draws_every_figure(preset):
    run = preset.run
    blocks = list(hyper_features_paper(run, run.leaderboard()))
    unmeasured = [row[0] for row in blocks[0].rows if row[4].startswith("not measured")]
    assert unmeasured == ["10 patches choose 1 of 87 correctly 93% of the time"]
    wanted = [
        "Fig. 3",
        "Fig. 4",
        "Fig. 5",
        "Fig. 6",
        "Fig. 7, left",
        "Fig. 7, centre",
        "Fig. 7, right",
        "Terms",
        "Calibration",
    ]
    assert [title for title in wanted if not any(each.title.startswith(title) for each in blocks)] == []
    page = (preset.folder / "report.html").read_text(encoding="utf-8")
    assert [each.title for each in blocks if each.title not in page] == []


def test_a_claim_is_the_difference_of_the_runs_own_figures(preset):
    run, frame = preset.run, preset.frame.query("metric == 'pair_ap'").set_index("model")
    table = next(each for each in hyper_features_paper(run, run.leaderboard()) if isinstance(each, Table))
    assert table.rows[0][4].startswith(f"{frame.value['histogram'] - frame.value['direct']:.3f} [")


def test_other_runs_have_no_such_section(preset):
    run = replace(preset.run, configuration={"preset": None})
    assert list(hyper_features_paper(run, run.leaderboard())) == []
