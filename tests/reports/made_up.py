"""Runs with no matching behind them, for reports to draw."""

from dataclasses import replace
from itertools import product

import numpy as np
from PIL import Image

import patchbench
from patchbench.data import Split
from patchbench.evaluation import IGNORED, Prediction, Truth, measure, metric_info
from patchbench.exhibits import Mark, Panel, Panels
from patchbench.results import Cell, Combination, DatasetRecord, Problem, Run, Shown

PAIRED = ("rank1", "rank5", "map", "pair_ap", "auc", "eer")
SINGLE = ("eer", "auc", "ap", "accuracy")


def grid(
    similarities=("ncc", "sift"),
    selectors=("random", "cmi"),
    classifiers=("sum", "svm"),
    budgets=(3, 10, "all"),
):
    """Each combination's skill, which rises along every axis, and two baselines."""
    axes = [
        [(str(label), at / max(len(axis) - 1, 1)) for at, label in enumerate(axis)]
        for axis in (similarities, selectors, classifiers, budgets)
    ]
    skills = {
        Combination(a, "gamma", b, c, d): 1.2 + 1.0 * i + 0.4 * j + 0.1 * k + 0.8 * n
        for (a, i), (b, j), (c, k), (d, n) in product(*axes)
    }
    return skills | {Combination(model="direct"): 1.0, Combination(model="colours"): 0.4}


def made_up(
    skills,
    paired=True,
    splits=2,
    units=60,
    size=(24, 48),
    dataset="toy",
    failing=(),
    targets=("all",),
    shots=1,
):
    """`failing` holds (combination, split). A second target counts only every other row.

    The gallery has `shots` images of each identity.
    """
    metrics = [patchbench.load_plugin("metric", name) for name in (PAIRED if paired else SINGLE)]
    count, problems = units * (1 + paired * shots), []
    coarse = np.random.default_rng(0).integers(0, 256, (count, size[0] // 8, size[1] // 8, 3), np.uint8)
    images = [np.asarray(Image.fromarray(each).resize(size[::-1])) for each in coarse]
    for number in range(splits):
        train, test = map(np.sort, np.array_split(np.random.default_rng(number).permutation(units), 2))
        if paired:
            split = Split(*((each + np.c_[:count:units]).ravel() for each in (train, test)))
            gallery = split.test[len(test) :]
            labels = np.tile(np.eye(len(test), dtype=np.int8), shots)
            truth = Truth(labels, test, test, gallery, gallery % units)
        else:
            split, truth = Split(train, test), Truth(test % 2, test, test)
        some = truth.labels.copy()
        some[::2] = IGNORED
        truths = dict(zip(targets, (truth, replace(truth, labels=some)), strict=False))
        cells = [
            Cell(who, "failed", not who.similarity, f"the model of {who} raised", f"Traceback of {who}")
            if (who, number) in failing
            else _cell(who, skill, [index, number], truths, metrics)
            for index, (who, skill) in enumerate(skills.items())
        ]
        abouts = dict.fromkeys(
            replace(who, classifier="") for who in skills if who.similarity and number == 0
        )
        exhibits = tuple(Shown(about, _matched(test, units * paired, size)) for about in abouts)
        about = "identification" if paired else "classification", dataset, "all", number, split, truths
        infos = tuple(map(metric_info, metrics))
        problems.append(Problem(*about, infos, {"size": size}, "Made up.", tuple(cells), exhibits, images))
    samples = {
        "name": [f"{index:03}.png" for index in range(count)],
        "digest": [f"digest{index}" for index in range(count)],
        "label": [None if paired else ("background", "car")[index % 2] for index in range(count)],
        "identity": [str(index % units) if paired else None for index in range(count)],
        "camera": ["ab"[index >= units] if paired else None for index in range(count)],
        "group": [None] * count,
    }
    record = DatasetRecord(dataset, samples, True, "Nobody in particular", ("A note.",), ("A warning.",))
    environment = {"versions": {"numpy": "2.0"}, "hardware": {"cores": 2}}
    return Run({"seed": 0}, "patchbench run --seed 0", environment, {}, (record,), tuple(problems))


def multiplied(run, classifiers, seed=0):
    """Measuring every cell of a large run would take minutes, so each classifier jitters the first one's values."""
    rng = np.random.default_rng(seed)

    def copy(cell, number):
        factor = 1 - 0.01 * rng.random()
        measurements = {
            target: replace(each, values={name: factor * value for name, value in each.values.items()})
            for target, each in cell.measurements.items()
        }
        combination = replace(cell.combination, classifier=f"classifier-{number}")
        return replace(cell, combination=combination, measurements=measurements)

    def cells(problem):
        for cell in problem.cells:
            yield from [cell] if cell.baseline else (copy(cell, number) for number in range(classifiers))

    return replace(run, problems=tuple(replace(each, cells=tuple(cells(each))) for each in run.problems))


def joined(*runs):
    datasets, problems = (sum((getattr(run, part) for run in runs), ()) for part in ("datasets", "problems"))
    return replace(runs[0], datasets=datasets, problems=problems)


def _cell(who, skill, seed, truths, metrics):
    truth = next(iter(truths.values()))
    scores = skill * truth.labels + np.random.default_rng(seed).normal(size=truth.labels.shape)
    prediction = Prediction(scores.astype(np.float32), skill / 2)
    measured = {target: measure(each, prediction, metrics) for target, each in truths.items()}
    costs = 1.0 + seed[0], 1e-3 * skill**3 * (1 + seed[0] % 7), 10
    return Cell(who, "ok", not who.similarity, "", "", measured, lambda: prediction, *costs)


def _matched(test, offset, size):
    marks = tuple(
        Mark("box", at * size[0] // 16, at * size[1] // 16, 8, 8, value=at / 5 - 1) for at in range(10)
    )
    rows = tuple(
        sum(
            (
                (Panel(query, "query", marks), Panel(other + offset, "match", marks, joined=True))
                for other in test[:3].tolist()
            ),
            (),
        )
        for query in test[:3].tolist()
    )
    return Panels("Matched patches", "Joined to their matches.", rows)
