"""The statistics against a known truth. Run as a script with a range of seeds, it prints
the table in docs/statistics.md.

Fifty cells are equally good and one is better. A unit is hard or easy for every cell, and for each cell in
its own way; its samples share both. In every other experiment, half of a cell's own way is
drawn again for each split, as when a model trained afresh makes other mistakes.

Splits halve one pool of units, so they overlap. A cell's skill on a
split depends on which units trained it, and on its seed. One split cannot see that, and speaks only of the
models that it trained; so the split that is judged alone has no such luck in it.
"""

import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import patchbench
from patchbench.evaluation import Design, Prediction, Truth, measure, quotable, tied_with_best

METRICS = {
    "classification": ["auc", "eer", "ap", "accuracy", "recall[far=0.05]"],
    "identification": ["rank1", "map", "pair_ap", "auc", "eer"],
}
UNITS = {"classification": 300, "identification": 174}
SKILL = {"classification": 2.0, "identification": 3.0}
ADVANTAGE, TRAINING_NOISE, SPLITS = 1.0, 0.08, 10


@cache
def metrics(shape):
    return [patchbench.load_plugin("metric", name) for name in METRICS[shape]]


@cache
def signs(shape):
    return np.array([1 if metric.trait("higher_is_better") else -1 for metric in metrics(shape)])


def draw_errors(shape, rng, units):
    """Unit variance, clustered: two images to a group, or pairs that share a query or a gallery identity."""
    if shape == "classification":
        return 0.8 * rng.normal(size=(units, 1)) + 0.6 * rng.normal(size=(units, 2))
    query, gallery = rng.normal(size=(units, 1)), rng.normal(size=units)
    return 0.4 * query + 0.4 * gallery + np.sqrt(0.68) * rng.normal(size=(units, units))


def truth_of(shape, test, units):
    if shape == "classification":
        return Truth((test % 2).repeat(2), np.arange(2 * len(test)), units.repeat(2))
    return Truth(np.eye(len(test), dtype=np.int8), test, units, test, units)


def measured(shape, truth, errors, skill):
    prediction = Prediction(skill * truth.labels + errors.reshape(truth.labels.shape), SKILL[shape] / 2)
    return measure(truth, prediction, metrics(shape))


@cache
def population(shape, samples):
    """Each metric's expected value on a fresh test split, as a polynomial in the skill."""
    rng, size = np.random.default_rng(1), UNITS[shape] // 2
    truth, skills = (
        truth_of(shape, np.arange(size), np.arange(size)),
        SKILL[shape] + np.linspace(-0.4, ADVANTAGE + 0.4, 5),
    )
    draws = (draw_errors(shape, rng, size) for _ in range(samples))
    values = [
        [list(measured(shape, truth, each, skill).values.values()) for skill in skills] for each in draws
    ]
    return np.polynomial.polynomial.polyfit(skills, np.mean(values, 0), 4)


def simulate(shape, seed, cells=51):
    """One experiment: each cell's skill, values and deviations on each split, and who tested and trained."""
    rng, units = np.random.default_rng([2, seed]), UNITS[shape]
    common = draw_errors(shape, rng, units)
    fresh = 0.2 * (seed % 2)
    errors = [
        np.sqrt(0.6) * common + np.sqrt(0.4 - fresh) * draw_errors(shape, rng, units) for _ in range(cells)
    ]
    influence, numbers = rng.normal(size=(cells, units)), rng.permutation(units)
    skills, found, tested, trained = [], [], [], []
    for split in range(SPLITS + 1):
        order = rng.permuted(np.arange(units).reshape(-1, 2), axis=0).ravel()  # Half of each class trains.
        train, test = order[: units // 2], order[units // 2 :]
        luck = 0.8 * influence[:, train].sum(1) / np.sqrt(len(train)) + 0.6 * rng.normal(size=cells)
        luck *= split > 0
        skills.append(SKILL[shape] + TRAINING_NOISE * luck + ADVANTAGE * (np.arange(cells) == cells - 1))
        truth = truth_of(shape, test, numbers[test])
        part = test if shape == "classification" else np.ix_(test, test)
        found.append(
            [
                measured(
                    shape, truth, each[part] + np.sqrt(fresh) * draw_errors(shape, rng, len(test)), skill
                )
                for each, skill in zip(errors, skills[-1], strict=True)
            ]
        )
        tested.append(numbers[test])
        trained.append(train)
    values = np.array([[list(each.values.values()) for each in split] for split in found])
    deviations = np.array([[list(each.deviations.values()) for each in split] for split in found])
    return np.array(skills).T, values.transpose(2, 1, 0), deviations.transpose(2, 1, 0, 3), tested, trained


def erratic(value, deviation, trained, rng):
    """A quarter of the cells gain training noise of three times a split's test noise."""
    influence = rng.normal(size=(len(value), max(map(max, trained)) + 1))
    shared = np.array([influence[:, each].sum(1) / np.sqrt(len(each)) for each in trained]).T
    size = 3 * np.sqrt(np.square(deviation).sum(-1).mean()) * (np.arange(len(value)) % 4 == 0)[:, None]
    return value + size * (0.8 * shared + 0.6 * rng.normal(size=value.shape))


def judge(shape, experiment, splits, curve, rng):
    """For each metric: how some of this experiment's splits fared against the truth."""
    skills, values, deviations, tested, trained = experiment
    used, noise = (slice(1), 0) if splits == 1 else (slice(1, splits + 1), TRAINING_NOISE)
    usual = skills[:, :1] + np.array([-noise, noise])
    true = np.polynomial.polynomial.polyval(usual, curve).mean(-1)
    design, rows = replace(Design.of(tested[used], trained[used]), fractions=True), []
    for sign, truth, value, deviation in zip(signs(shape), true, values, deviations, strict=True):
        vectors = design.vectors(value[:, used], deviation[:, used])
        means, gaps = design.scores(vectors), design.differences(vectors[1:] - vectors[:-1])
        equals, best = sign * vectors[:-1], (sign * vectors[:-1, 0]).argmax()
        tied, with_better = tied_with_best(design, equals), tied_with_best(design, sign * vectors)
        quote = quotable(design, vectors[:-1], tied, sign)
        shaken = erratic(value[:, used], deviation[:, used], trained[used], rng) if noise else value[:, used]
        shaken = design.vectors(shaken, deviation[:, used])[:-1]
        rows.append(
            {
                "mean covered": np.mean((means[:, 1] <= truth) & (truth <= means[:, 2])),
                "difference covered": np.mean(
                    (gaps[:, 1] <= np.diff(truth)) & (np.diff(truth) <= gaps[:, 2])
                ),
                "quotable covered": truth[best] in quote,
                "false winner": tied.sum() == 1,
                "any equal dropped": not tied.all(),
                "erratic, covered": np.mean(design.p_values(shaken[:-1:4] - shaken[1::4]) >= 0.05),
                "erratic, any dropped": not tied_with_best(design, sign * shaken).all(),
                "pair found": np.mean(design.p_values(vectors[-1] - vectors[:-1]) < 0.05),
                "worse dropped": 1 - with_better[:-1].mean(),
                "bias of best": sign * (vectors[best, 0] - truth[best]),
                "bias of quotable": sign * (quote.value - truth[best]),
            }
        )
    return rows


def summary(shape, experiments, splits, curve):
    """Each figure of `judge`, for each metric, averaged over the experiments."""
    rows = [
        judge(shape, each, splits, curve, np.random.default_rng(seed))
        for seed, each in enumerate(experiments)
    ]
    return {name: np.mean([[metric[name] for metric in row] for row in rows], 0) for name in rows[0][0]}


@pytest.mark.parametrize("shape", METRICS)
def test_intervals_cover_equals_stay_tied_and_a_real_difference_is_found(shape):
    curve, experiments = population(shape, 400), [simulate(shape, seed, cells=9) for seed in range(60)]
    for splits in (1, 3, 10):
        found = {name: figures.mean() for name, figures in summary(shape, experiments, splits, curve).items()}
        assert 0.93 <= found["mean covered"] < 0.995
        assert 0.93 <= found["difference covered"] < 0.995
        assert found["false winner"] <= found["any equal dropped"] <= 0.06
        assert found["erratic, any dropped"] <= 0.1
        assert found["pair found"] > 0.75
        assert abs(found["bias of quotable"]) < found["bias of best"] / 2


def print_table(shape, experiments, curve):
    for splits in (1, 3, 10):
        print(f"\n{shape}, {splits} splits", *METRICS[shape])
        for name, figures in summary(shape, experiments, splits, curve).items():
            print(f"{name:>20}", *(f"{100 * figure:6.1f}" for figure in figures))


if __name__ == "__main__":
    for shape in METRICS:
        print_table(
            shape, [simulate(shape, seed) for seed in range(*map(int, sys.argv[1:]))], population(shape, 3000)
        )
