import numpy as np
import pytest

import patchbench
from patchbench import PluginError, UsageError
from patchbench.data import Split, open_dataset
from patchbench.planning.experiment import Experiment, read_experiment
from patchbench.planning.problems import Planner
from patchbench.planning.splits import draw_splits
from patchbench.registry.catalogue import installed
from patchbench_plugins.classification.task import FragmentClassification

ONE = 'selector = "mi"\nclassifier = "logistic"\nbudget = 3\nbaseline = "none"\nsplits = 1\n'


@pytest.fixture
def plan(project):
    def problems(text, **overrides):
        project.write("experiment.toml", text)
        experiment = Experiment.of(overrides).over(read_experiment(project.folder / "experiment.toml"))
        return Planner(experiment, installed()).problems()

    return problems


def labels(problem, *axes):
    return [tuple(getattr(cell.entry.combination, axis) for axis in axes) for cell in problem.cells]


def test_the_demo_is_64_combinations_on_each_task(plan):
    problems = plan("splits = 1")
    assert [(each.task.label, each.dataset.name) for each in problems] == [
        ("car-identification", "generated-cars"),
        ("fragment-classification", "lfw-faces"),
    ]
    for problem in problems:
        assert all(cell.pipeline for cell in problem.cells)
        assert (
            len({each for each in labels(problem, "similarity", "selector", "classifier") if all(each)}) == 64
        )


def test_a_sweep_shows_in_names_that_the_command_line_takes(plan):
    (swept,) = plan(ONE + 'dataset = "images"\nsimilarity = ["ncc", {name = "dncc", sigma = [1.5, 2]}]')
    assert labels(swept, "similarity") == [("ncc",), ("dncc[sigma=1.5]",), ("dncc[sigma=2]",)]
    (named,) = plan(ONE + 'dataset = "images"', similarity="ncc,dncc[sigma=1.5],dncc[sigma=2]")
    assert labels(named, "similarity") == labels(swept, "similarity")


def test_a_task_s_parameters_sweep_over_the_same_splits(plan):
    task = 'task = {name = "fragment-classification", size = [24, 32], radius = [2, 4]}'
    first, second = plan(f'{ONE}dataset = "images"\n{task}')
    assert first.task.label == "fragment-classification[radius=2,size=(24,32)]"
    assert second.plan.settings["radius"] == 4
    assert first.split.train.tolist() == second.split.train.tolist()


def test_grids_unite_and_exclusions_subtract(plan):
    (problem,) = plan(
        ONE
        + """dataset = "images"
        [[grid]]
        similarity = "ncc,dncc[sigma=2]"
        selector = "mi,cmi"
        [[grid]]
        similarity = ["ncc", "sift"]
        [[exclude]]
        similarity = "dncc"
        selector = "cmi"
        """
    )
    expected = [("ncc", "mi"), ("ncc", "cmi"), ("dncc[sigma=2]", "mi"), ("sift", "mi")]
    assert labels(problem, "similarity", "selector") == expected


def test_several_data_sets_each_get_the_tasks_that_they_support(plan):
    problems = plan(ONE + 'dataset = ["images", "lfw-faces", "generated-cars"]')
    assert {(each.dataset.name, each.task.label[:3]) for each in problems} == {
        ("images", "fra"),
        ("lfw-faces", "fra"),
        ("generated-cars", "car"),
    }


def test_what_cannot_exist_is_skipped_with_its_reason(plan):
    cars, faces = plan(ONE + 'similarity = "ncc"\nmodel = "gamma"', budget="3,500")
    assert [cell.skipped for cell in cars.cells] == [
        "",
        "A budget of 500 exceeds the 105 patches of a query.",
    ]
    assert "model gamma does not belong" in faces.cells[0].skipped


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('simlarity = "ncc"', "experiment.toml: Unknown key 'simlarity'. Did you mean 'similarity'"),
        ('[[grid]]\nselectr = "mi"', "Did you mean 'selector'"),
        ('selector = "maxmin"', "Did you mean 'max-min'"),
        ('similarity = "dncc[sigm=2]"', "Did you mean 'sigma'"),
        ('similarity = "dncc[sigma=wide]"', "sigma='wide'"),
        ('[[exclude]]\nclassifier = "logistc"', "Did you mean 'logistic'"),
        ('[[exclude]]\ndataset = "lfw-face"', "Did you mean 'lfw-faces'"),
        ("similarity = {sigma = 2}", "needs a name"),
        ("similarity = 3", "3"),
        ("similarity = []", "similarity"),
        ("budget = 0", "A budget is a whole number"),
        ("budget = 2.5", "A budget is a whole number"),
        ("splits = 0", "splits is 0"),
        ("similarity = 2020-01-01", "similarity is 2020-01-01, which TOML reads as a date"),
        ("[[grid]]\ndataset = [{name = 07:30:00}]", "grid dataset name is 07:30:00"),
        ('out = "a\\u0000"', "null character"),
        ("timeout = inf", "timeout is inf"),
        ("memory = 1e308", "memory is 1e+308"),
        ("splits = ", "not valid TOML"),
        ('metric = "rank2"', "Unknown metric"),
        (f"budget = {list(range(1, 5000))}", "limit is 200,000"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_refused_before_any_work(plan, text, message):
    with pytest.raises(UsageError) as raised:
        plan(text)
    assert message in str(raised.value)


def test_a_preset_keeps_its_grids_under_a_file(tmp_path):
    (tmp_path / "a.toml").write_text("splits = 2\nout = '~nobody-at-all/runs'")
    asked = Experiment.of({}).over(read_experiment(tmp_path / "a.toml"))
    merged = asked.over(Experiment.of({"grid": [{"selector": "mi"}]}))
    assert (merged.splits, [grid.selector for grid in merged.grid]) == (2, [["mi"]])


@pytest.mark.parametrize("method", ["__init__", "problems", "split", "plan"])
def test_an_error_in_a_task_is_one_message_with_its_line(plan, method):
    broken = type("Broken", (FragmentClassification,), {method: lambda *_: 1 / 0})
    with pytest.raises(PluginError, match=r"task broken failed. ZeroDivisionError.*test_experiment.py, line"):
        plan(ONE + 'dataset = "images"', task=broken)


def test_an_error_in_a_preset_is_one_message(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "bad_preset.py").write_text("import patchbench\n@patchbench.preset\ndef bad(): return 1 / 0")
    with pytest.raises(PluginError, match=r"preset bad failed. ZeroDivisionError.*bad_preset.py, line 3"):
        patchbench.run(plugin=tmp_path / "bad_preset.py", preset="bad")


def test_a_file_as_windows_saves_it_reads_the_same(tmp_path):
    text = "dataset = 'data\\cars'\nsplits = 2\n"
    (tmp_path / "a.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    experiment = read_experiment(tmp_path / "a.toml")
    assert (experiment.dataset, experiment.splits) == ([str(tmp_path / "data" / "cars")], 2)
    (tmp_path / "a.toml").write_bytes(text.encode("utf-16"))
    with pytest.raises(UsageError, match="Save it as UTF-8"):
        read_experiment(tmp_path / "a.toml")


@pytest.mark.parametrize(
    "options",
    [
        {"similarity": "nc"},
        {"dataset": "nowhere/at/all"},
        {"task": "car-identification"},
        {"plugin": "no.py"},
    ],
)
def test_a_wrong_call_is_one_message_and_status_2(project, options):
    output = project.run(status=2, **options)
    assert output.startswith("Error: ")
    assert output.count("\n") == 1
    assert not (project.folder / "out").exists()


def test_a_task_that_tests_on_its_training_images_is_refused():
    class Leaky:
        def split(self, dataset, problem, rng):
            return Split(np.array([0, 1]), np.array([1, 2]))

    with pytest.raises(PluginError, match="may not test on what it trains on"):
        draw_splits(Leaky(), open_dataset("lfw-faces"), "face", 1, 0)


def test_a_subclass_of_a_task_keeps_its_models_unless_it_has_its_own_plan(plan):
    class Halved(FragmentClassification):
        def split(self, dataset, problem, rng):
            return super().split(dataset, problem, rng)

    class Replanned(FragmentClassification):
        def plan(self, *arguments):
            return super().plan(*arguments)

    kept, lost = plan(ONE, task=[Halved, Replanned], dataset="lfw-faces", similarity="ncc", model="semantic")
    assert not kept.cells[0].skipped
    assert "does not belong" in lost.cells[0].skipped
