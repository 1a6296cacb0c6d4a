import numpy as np
import pytest

import patchbench
from patchbench.data import Split
from patchbench.evaluation import Prediction, Truth, measure, metric_info
from patchbench.results import Cell, Combination, DatasetRecord, Problem, Run


def invented_run(
    skills, task="classification", splits=3, units=120, seed=0, failing=(), noise=0, dataset="toy"
):
    """A run in which each combination separates the classes by its skill. `failing` holds (combination, split)."""
    paired = task == "identification"
    names = ["rank1", "map", "auc"] if paired else ["auc", "eer", "accuracy"]
    metrics = [patchbench.load_plugin("metric", name) for name in names]
    count = 2 * units if paired else units
    images = list(np.random.default_rng(0).integers(0, 256, (count, 6, 8), np.uint8))
    problems = []
    for number in range(splits):
        order = np.random.default_rng([seed, number]).permutation(units)
        train, test = np.sort(order[: units // 2]), np.sort(order[units // 2 :])
        if paired:
            split = Split(np.r_[train, train + units], np.r_[test, test + units])
            truth = Truth(np.eye(len(test), dtype=np.int8), test, test, test + units, test)
        else:
            split, truth = Split(train, test), Truth(test % 3 // 2, test, test)
        cells = []
        for index, (who, skill) in enumerate(skills.items()):
            who = Combination(similarity=who) if isinstance(who, str) else who
            baseline = not who.similarity
            if (str(who), number) in failing:
                cells.append(Cell(who, "failed", baseline, f"similarity {who} raised", "Traceback"))
                continue
            errors = np.random.default_rng([seed, noise, index]).normal(
                size=(units, units) if paired else units
            )
            errors = errors[np.ix_(test, test)] if paired else errors[test]
            prediction = Prediction((skill * truth.labels + errors).astype(np.float32), skill / 2)
            measured = {"all": measure(truth, prediction, metrics)}
            costs = {"train_seconds": 1.0 + index, "query_seconds": 0.01 / (1 + index), "features": 10}
            cells.append(Cell(who, "ok", baseline, "", "", measured, lambda kept=prediction: kept, **costs))
        infos = tuple(map(metric_info, metrics))
        problems.append(
            Problem(
                task,
                dataset,
                "all",
                number,
                split,
                {"all": truth},
                infos,
                {"size": 8},
                "Invented.",
                tuple(cells),
                (),
                images,
            )
        )
    samples = {
        "name": [f"{index:03}.png" for index in range(count)],
        "digest": [f"digest{index}" for index in range(count)],
        "label": [None if paired else "car" if index % 3 == 2 else "background" for index in range(count)],
        "identity": [str(index % units) if paired else None for index in range(count)],
        "camera": ["ab"[index // units] if paired else None for index in range(count)],
        "group": [None] * count,
    }
    environment = {"versions": {"numpy": "2.0"}, "hardware": {"cores": 2}}
    record = DatasetRecord(dataset, samples, True, "", (), ())
    return Run(
        {"seed": seed}, "patchbench run", environment, {"similarity a": "1"}, (record,), tuple(problems)
    )


@pytest.fixture
def invent():
    return invented_run
