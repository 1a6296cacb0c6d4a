import csv
import io
from dataclasses import astuple, replace

import numpy as np
import pytest
from pytest import approx

import patchbench
from patchbench.results import Combination, table

DIRECT = Combination(model="direct")


def test_the_verdict_names_the_best_the_tied_the_cheapest_and_the_margin(invent):
    board = invent({"a": 3, "b": 3, "c": 0.5, DIRECT: 0}, units=400, splits=10).leaderboard()
    for metric in ("auc", "eer"):
        ranking = board.ranking(metric)
        assert {each.name for each in ranking.tied} == {"a", "b"}
        assert ranking.cheapest.name == "b"
        assert (
            ranking.margin.second == DIRECT and ranking.margin.significant and ranking.margin.first_is_ahead
        )
        assert ranking.sign * ranking.quotable.value < ranking.sign * ranking.best.score.value
        assert ranking.best.score.value == approx(board.values(metric)[ranking.best.index].mean())
        assert "1 of the 3 other" in ranking.verdict["ties"]
        assert "leads the best baseline, direct" in ranking.verdict["baseline"]
        assert ranking.verdict["chance"] == "Chance is 0.500."


def test_a_cheap_choice_that_trails_is_not_recommended(invent):
    skills = {f"s{index}": 2.0 for index in range(40)} | {"cheap": 1.5}
    ranking = invent(skills, splits=1, units=300).leaderboard().ranking()
    assert ranking.cheapest.name == "cheap" != ranking.cheapest_close.name
    assert ranking.verdict["cheapest"].startswith(
        f"The cheapest that comes close is {ranking.cheapest_close.name}:"
    )


def test_of_equally_cheap_choices_the_best_is_named(invent):
    skills = {f"s{index}": 0 for index in range(60)} | {"better": 2.5, "cheaper": 2.0}
    ranking = invent(skills, splits=1).leaderboard().ranking()
    assert [each.name for each in ranking.tied[:2]] == ["better", "cheaper"]
    assert ranking.cheapest.name == "better"


def test_an_unsteady_combination_is_no_bargain(invent):
    runs = [invent({"steady": 3, "unsteady": skill}, units=400) for skill in (0, 3, 1)]
    problems = tuple(run.problems[split] for split, run in enumerate(runs))
    ranking = replace(runs[0], problems=problems).leaderboard().ranking()
    assert len(ranking.close) == 2 and ranking.cheapest.name == "unsteady"
    assert ranking.verdict["cheapest"].startswith("Nothing cheaper than the best comes close")


@pytest.mark.parametrize(("values", "cut"), [([1, 30], True), ([-1, 30], False)])
def test_the_interval_of_a_count_stops_at_zero(invent, monkeypatch, values, cut):
    board = invent({"a": 2, "b": 1}, splits=2).leaderboard()
    monkeypatch.setattr(type(board), "values", lambda *_: np.array([values, [2, 40]], float))
    ranking = board.ranking("eer")
    scores = [ranking["a"].score, ranking.quotable, *ranking.effects[0].levels.values()]
    assert all((each.low == 0 if cut else each.low < 0) and each.high > 40 for each in scores)
    assert ranking.compare("a", "b").difference.low < 0


def test_a_ratio_of_errors_is_not_negative(invent):
    ranking = invent({"a": 3, "b": 0.5}, splits=1, units=80).leaderboard().ranking("auc")
    rows = [np.eye(1, ranking.vectors.shape[1])[0] - each for each in ranking.vectors]
    plain = replace(ranking.design, unsigned=False).ratio(*rows)
    assert -1 < plain.low < 0
    assert ranking.ratio("a", "b", complement=True) == replace(plain, low=0)


def test_pairs_compare_at_once_as_they_do_singly(invent):
    ranking = invent({"a": 2, "b": 1, "c": 1}, failing={("c", 1)}).leaderboard().ranking()
    pairs = [("a", "b"), ("c", "a"), ("b", "a")]
    for found, pair in zip(ranking.compare_pairs(pairs), pairs, strict=True):
        alone = ranking.compare(*pair)
        assert (found.first, found.splits) == (Combination(pair[0]), 2 if "c" in pair else 3)
        assert astuple(found.difference) == approx(astuple(alone.difference))


@pytest.mark.parametrize("shape", [(3, 9), (9, 3)])
def test_effects_on_a_grid_with_holes_are_those_of_least_squares(invent, shape):
    cells = [(row, column) for row, column in np.ndindex(shape) if (2 * row + column) % 5]
    board = invent(
        {Combination(f"s{row}", "m", f"x{column}"): row / 4 for row, column in cells}
    ).leaderboard()
    rows, columns = np.array(cells).T
    indicators = np.hstack([np.eye(shape[0])[rows], np.eye(shape[1])[columns]])
    fitted = np.linalg.lstsq(indicators, board.values("auc").mean(1))[0]
    effect = next(each for each in board.ranking().effects if each.axis == "similarity")
    means = [effect.levels[f"s{row}"].value for row in range(shape[0])]
    assert means == approx(fitted[: shape[0]] + fitted[shape[0] :][columns].mean())


def test_a_clear_winner_is_quoted_as_it_is(invent):
    ranking = invent({"a": 0, DIRECT: 3}, units=400).leaderboard().ranking()
    assert ranking.quotable == ranking.best.score
    assert ranking.verdict["best"].startswith("The best is the baseline direct")
    assert "trails" in ranking.verdict["baseline"]


def test_the_best_of_many_guesses_is_not_above_chance(invent):
    ranking = invent({f"s{index}": 0 for index in range(60)}).leaderboard().ranking()
    assert ranking.best.score.value > 0.58
    assert 0.5 in ranking.quotable
    assert len(ranking.tied) == 60
    assert "not clearly better" in ranking.verdict["chance"]


def test_a_combination_cannot_win_by_missing_a_split(invent):
    ranking = invent({"a": 5, "b": 1}, failing={("a", 1)}).leaderboard().ranking()
    assert ranking.best.name == "b"
    assert (ranking["a"].rank, ranking["a"].tied, ranking["a"].splits) == (None, False, 2)
    assert (
        ranking.verdict["faults"] == "Of 6 cells: 1 failed. 1 combination is not ranked for missing a split."
    )
    values = ranking.board.values("auc")[:, [0, 2]].mean(1)
    assert ranking.compare("a", "b").difference.value == approx(values[0] - values[1])


def test_a_run_in_which_everything_failed_has_a_verdict_and_tables(invent):
    board = invent({"a": 1}, splits=1, failing={("a", 0)}).leaderboard()
    assert board.ranking().best is board.ranking().quotable is board.curves("roc") is None
    assert "none is ranked" in board.ranking().verdict["best"]
    assert "a (failed)" in table(board)


def test_an_axis_gains_nothing_from_running_only_in_good_company(invent):
    skills = {
        Combination(s, "m", x): skill for s, skill in (("weak", 0), ("strong", 2)) for x in ("mi", "cmi")
    }
    run = invent(skills | {Combination("strong", "m", "picky"): 2}, units=1000, splits=10)
    similarity, selector = run.leaderboard().ranking().effects
    assert (similarity.axis, list(similarity.levels), similarity.significant) == (
        "similarity",
        ["strong", "weak"],
        True,
    )
    assert selector.spread.value < 0.04 and not selector.significant


def test_on_a_full_grid_a_level_is_its_plain_mean(invent):
    board = invent({Combination(s, "m", x): 1 for s in "ab" for x in "xyz"}).leaderboard()
    effect = next(each for each in board.ranking().effects if each.axis == "similarity")
    assert effect.levels["a"].value == approx(board.values("auc")[:3].mean())


def test_queries_without_a_match_are_counted_aloud(invent):
    run = invent({"a": 2}, "identification", splits=1, units=40)
    run.problems[0].truths["all"].labels[[0, 1], [0, 1]] = 0
    verdict = run.leaderboard().ranking().verdict
    assert verdict["unmatched"].startswith("2 queries have no match")
    assert "20 queries against a gallery of 20" in verdict["samples"]
    assert "one split" in verdict["splits"]


def test_the_order_of_the_grid_changes_nothing(invent):
    run = invent({f"s{index}": index / 4 for index in range(8)})
    turned = replace(
        run, problems=tuple(replace(each, cells=each.cells[::-1]) for each in run.problems[::-1])
    )
    assert table(run.leaderboard(), "csv") == table(turned.leaderboard(), "csv")


def test_a_ratio_of_errors(invent):
    ranking = invent({"a": 2, "b": 1}, units=400).leaderboard().ranking("accuracy")
    ratio = ranking.ratio("a", "b", complement=True)
    assert ratio.value == approx((1 - ranking["a"].score.value) / (1 - ranking["b"].score.value))
    assert 0 < ratio.low < ratio.value < ratio.high < 1


def test_a_name_must_fit_one_combination(invent):
    board = invent({Combination("ncc", "m", x): 1 for x in ("mi", "cmi")}).leaderboard()
    assert board.index("cmi ncc") == 1
    with pytest.raises(patchbench.UsageError, match="names 2 of"):
        board.index("ncc")
    with pytest.raises(patchbench.UsageError, match="Did you mean 'auc'"):
        board.ranking("auk")


def test_users_text_stays_text_in_tables(invent):
    board = invent({"=1+1": 3, "50%_a": 0, "</script>|x": 0}, units=400, splits=10).leaderboard()
    first, *others = csv.DictReader(io.StringIO(table(board, "csv")))
    assert (first["similarity"], first["auc_tied"], others[0]["auc_tied"]) == ("'=1+1", "True", "False")
    assert np.all(np.diff([float(first[name]) for name in ("auc_low", "auc", "auc_high")]) > 0)
    assert r"50\%\_a" in table(board, "latex") and table(board, "latex").count(r"\textbf") == 3
    assert r"\</script\>\|x" in table(board, "markdown")
