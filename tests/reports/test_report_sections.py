import re
import subprocess
import sys
from dataclasses import replace
from html import unescape
from textwrap import dedent
from xml.etree import ElementTree

import numpy as np
import pytest

from patchbench import Plugin
from patchbench.evaluation import IGNORED, Prediction, Truth
from patchbench.exhibits import Curves, Heatmap, Panel, Panels, Series
from patchbench.registry.catalogue import Catalogue
from patchbench.results import Combination, Shown, figures, read_run, render, write_run
from patchbench_reports import _figures
from patchbench_reports.answers import read_answers
from patchbench_reports.sections import axes, cost, mistakes, versus

IMPORTS = """
import numpy as np
import patchbench
from patchbench.exhibits import *
from patchbench.sections import *
"""


@pytest.fixture(scope="module")
def small(runs):
    return runs.made_up(runs.grid(classifiers=["sum"], budgets=[3]), splits=1)


@pytest.fixture
def with_sections(tmp_path):
    def rendered(run, source):
        file = tmp_path / f"sections_{tmp_path.name}.py"
        file.write_text(IMPORTS + dedent(source))
        return render(run, Catalogue([file]))

    return rendered


def sections_of(page):
    return dict(re.findall(r'<section [^>]*data-section="(.*?)"(.*?)</section>', page, re.S))


def test_a_section_is_drawn_for_what_it_names_in_its_order(with_sections, ordinary):
    page = with_sections(
        ordinary,
        """
        @patchbench.section(title="<Once>")
        def once(run):
            return f"<b>{len(run.problems)} problems"

        @patchbench.section(order=15)
        def for_boards(board, metric):
            yield f"board {board.task} {metric}."

        @patchbench.section
        def for_metrics(ranking):
            return [f"ranking {ranking.metric.name}."]

        @patchbench.section
        def silent(board):
            return Menu("Empty", {"a": [], "b": [Folded("Empty too", [])]})

        @patchbench.section
        def declines(run):
            raise patchbench.Skip("not for this run")
        """,
    )
    assert page.count("&lt;b&gt;5 problems") == 1 and "<h2>&lt;Once&gt;</h2>" in page
    assert re.findall(r"<p>board (\w+) (\w+)\.", page) == [
        ("identification", "rank1"),
        ("classification", "eer"),
    ]
    assert re.findall(r"<p>ranking (\w+)\.", page) == [
        m.name for each in ordinary.leaderboards for m in each.metrics
    ]
    assert list(sections_of(page))[:3] == ["verdict", "for-boards", "leaderboard"]
    assert not {"silent", "declines"} & sections_of(page).keys()
    assert "caution broken" not in page


@pytest.mark.parametrize(
    ("arguments", "body", "said"),
    [
        ("board", "yield 'half'; 1 / 0", "ZeroDivisionError"),
        ("run", "raise SystemExit('<enough>')", "SystemExit: <enough>"),
        ("bord", "return 'x'", "board"),
        ("run", "return 42", "not 42"),
        ("run", "return Table('T', '', ('a', 'b'), ((1,),))", "2 columns"),
        ("run", "return Curves('C', '', 'x', 'y', (Series('s', np.ones(2), np.ones(3)),))", "(2,)"),
        ("run", "return Heatmap('H', '', 'x', 'y', (1, 2), (1,), np.ones((2, 2)))", "should have (1, 2)"),
        ("board", "return Panels('P', '', ((Panel(10**6),),))", "sample 1000000"),
        ("run", "return Panels('P', '', ((Panel(3),),))", "sample 3"),
    ],
)
def test_a_broken_section_costs_only_itself(with_sections, small, tmp_path, arguments, body, said):
    page = with_sections(small, f"@patchbench.section(order=1)\ndef mine({arguments}):\n    {body}")
    sections = sections_of(page)
    assert said in unescape(re.search(r"could not be drawn.*?</p>", sections["mine"], re.S)[0])
    assert page.count("caution broken") == 1 and {"verdict", "mistakes", "reproduce"} <= sections.keys()
    assert str(tmp_path) not in page


def test_every_kind_of_block_is_drawn(with_sections, small, visit):
    source = """
        @patchbench.section(order=1)
        def mine(board):
            yield Table("Claims", "", ("Claim", "Gap", "Outcome"), (("a", 0.123456, "holds"), ("b", None, "fails")))
            line = Series("<a href='x'>line</a>", np.arange(3), np.array([1, np.nan, np.inf]))
            yield Curves("Lines", "", "x", "y", (line,))
            yield Heatmap("Heat", "", "x", "y", (0.5, 1.5), ("up", "down"), np.eye(2), (line,))
            marks = Mark("point", 1, 1, label="<i>"), Mark("region", 0, 0, 3, 3)
            yield Panels("Own", "", ((Panel(np.eye(4), "float", marks), Panel(0, crop=(2, 2, 8, 8))), ()))
    """
    section = visit(with_sections(small, source), viewport={"width": 1200, "height": 2000}).locator(
        ".mine-section"
    )
    assert section.locator("td").all_inner_texts() == ["a", "0.123", "holds", "b", "", "fails"]
    section.locator(".hm image").wait_for(state="attached")
    assert section.locator(".legendtext").all_text_contents() == ["<a href='x'>line</a>"] * 2
    assert (
        section.locator(".panels use").count() == 2
        and section.locator(".panels text").text_content() == "<i>"
    )


def test_a_long_menu_stops_and_says_so(with_sections, small):
    source = """
        @patchbench.section
        def mine(run):
            return Menu("Which", {str(n): lambda n=n: ["x" * 100_000 if n < 50 else 1 / 0] for n in range(100)})
    """
    section = sections_of(with_sections(small, source))["mine"]
    assert f"no room for {100 - section.count('data-option')} more" in section


def test_exhibits_of_the_leaders_come_first(ordinary):
    first = re.search(r'data-option="(.*?)"', render(ordinary).partition('data-section="evidence"')[2])[1]
    assert first == str(replace(ordinary.leaderboards[0].ranking().best.entry.combination, classifier=""))


def test_the_page_says_what_a_reviewer_needs(ordinary):
    page = render(ordinary, metric="auc")
    sections = sections_of(page)
    assert "5 failed" in page.partition("<main>")[0] and "generated data" in page
    assert "Traceback of ncc" in sections["faults"] and "A warning." in sections["verdict"]
    assert "Nobody in particular" in sections["data"] and ordinary.command in sections["reproduce"]
    assert page.count('<option value="auc" selected>') == 2


def test_photographs_can_be_left_out(ordinary):
    def pictures(**options):
        return render(ordinary, **options).partition('id="plotly"')[0].count("data:image")

    assert pictures() > 50 and pictures(photographs=False) == 0


def test_a_stored_run_gives_the_same_sections(ordinary, tmp_path):
    write_run(ordinary, tmp_path)
    assert sections_of(render(read_run(tmp_path))) == sections_of(render(ordinary))


def test_views_that_do_not_apply_drop_out(runs):
    """Detections: one axis, rows that all count as 1, scores of another shape, no curves, costs or images."""
    run = runs.made_up({Combination(model="a"): 1, Combination(model="b"): 2}, paired=False, splits=1)
    (problem,) = run.problems
    truth = replace(problem.truths["all"], labels=np.ones(30, int), score_shape=(30, None))
    cells = [
        replace(
            cell,
            baseline=False,
            prediction=lambda: Prediction(np.ones((30, 7))),
            measurements={"all": replace(cell.measurements["all"], curves={})},
            train_seconds=None,
            query_seconds=None,
        )
        for cell in problem.cells
    ]
    page = render(
        replace(run, problems=(replace(problem, truths={"all": truth}, cells=tuple(cells), images=()),))
    )
    assert list(sections_of(page)) == [
        "verdict",
        "leaderboard",
        "axes",
        "versus",
        "protocol",
        "data",
        "reproduce",
    ]
    assert "caution broken" not in page


def test_answers_for_queries_count_ties_against_them():
    labels = np.array([[1, 0, 0], [0, 1, IGNORED], [0, 0, 0], [0, 0, 1]])
    truth = Truth(labels, np.arange(4), np.arange(4), np.array([10, 11, 12]), np.arange(3))
    found = read_answers(truth, Prediction(np.array([[5, 5, 1], [1, 2, 9], [1, 2, 3], [3, 2, 1]])))
    assert found.samples.tolist() == [0, 1, 3] and found.ranks.tolist() == [2, 1, 3]
    assert found.given.tolist() == [11, 11, 10] and found.labels.tolist() == [10, 11, 12]


def test_answers_for_several_classes():
    truth = Truth(np.array([0, 2, IGNORED, 1]), np.arange(4), np.arange(4))
    found = read_answers(truth, Prediction(np.array([[3, 1, 0], [0, 5, 1], [9, 9, 9], [0, 2, 1]])))
    assert found.given.tolist() == [0, 1, 1] and found.margins.tolist() == [2, -4, 1]


def test_the_worst_mistake_comes_first_with_its_gallery_in_order(ordinary):
    board = ordinary.leaderboards[0]
    scores, truth = board.entries[board.index("direct")].cells[0].prediction().scores, board.truths[0]
    worst = (scores.max(1) - scores.diagonal()).argmax()
    menu = next(mistakes.mistakes(ordinary, board, "rank1"))
    query, *gallery = next(menu.options["direct"]()).rows[0]
    assert query.image == truth.rows[worst]
    assert [each.image for each in gallery[:5]] == truth.columns[np.argsort(-scores[worst])[:5]].tolist()
    assert [each.image for each in gallery if each.marks] == [truth.columns[worst]]


def test_disagreements_are_right_for_one_and_wrong_for_the_other(ordinary):
    board = ordinary.leaderboards[1]
    _, menu = versus.versus(ordinary, board, "eer")
    pair, blocks = next(iter(menu.options.items()))
    predictions = [board.entries[board.index(name)].cells[0].prediction() for name in pair.split(" against ")]
    a, b = ((each.scores > each.threshold) == board.truths[0].labels for each in predictions)
    panels = next(blocks())
    assert {each.image for each in panels.rows[0]} <= set(board.truths[0].rows[a & ~b])
    assert f"gets {(a & ~b).sum()} right" in panels.caption


def test_the_grid_and_the_budget_lines_hold_the_scores(ordinary):
    ranking = ordinary.leaderboards[1].ranking("eer")
    scores = {each.entry.combination: each.score.value for each in ranking.standings}
    square = [score for who, score in scores.items() if (who.similarity, who.selector) == ("sift", "random")]
    _, grids = axes.axes(ranking)
    assert grids.options["the mean"][0].shades.values[1, 0] == pytest.approx(np.mean(square))
    assert grids.options["the best"][0].shades.values[1, 0] == pytest.approx(min(square))
    (chart,) = next(axes.budget(ranking)).options["selector"]
    line = [
        replace(ranking.best.entry.combination, selector="random", budget=each) for each in ("3", "10", "all")
    ]
    assert chart.traces[0].y.tolist() == pytest.approx([scores[each] for each in line])


@pytest.mark.parametrize("seed", range(5))
def test_the_pareto_front_is_what_nothing_dominates(seed):
    costs, gains = np.random.default_rng(seed).integers(0, 12, (2, 30)).astype(float)
    points = set(zip(costs, gains, strict=True))
    front = sorted(p for p in points if not any(q != p and q[0] <= p[0] and q[1] >= p[1] for q in points))
    assert [(costs[at], gains[at]) for at in cost.pareto_front(costs, gains)] == front


def test_figures_are_well_formed_svg_with_names_as_text(hostile):
    name = hostile.datasets[0].warnings[2]
    line = Series(f"_{name}", np.arange(3.0), np.arange(3.0))
    exhibits = (
        Curves("Lines", name, name, "y", (line,)),
        Heatmap("Heat", "", "x", "y", (0.0, 1.0, 2.0), (name, "b"), np.ones((2, 3)), (line,)),
        Panels("Own", name, ((Panel(np.eye(4), name),),)),
    )
    first = replace(hostile.problems[0], exhibits=tuple(Shown(Combination(), each) for each in exhibits))
    drawn = figures(replace(hostile, problems=(first, *hostile.problems[1:])))
    assert all(re.fullmatch(r"[a-z0-9-]+", each) for each in drawn)
    texts = {each: "".join(ElementTree.fromstring(svg).itertext()) for each, svg in drawn.items()}
    for ending in ("leaderboard", "each-axis", "selector", "against-budget", "lines", "heat", "own"):
        assert "50%_a $x$ {y}" in next(text for each, text in texts.items() if each.endswith(ending))


def test_a_broken_section_costs_only_its_own_figures(small):
    def broken(board):
        raise ValueError("no")

    def whole(run):
        return Curves("Of the run", "", "x", "y", ())

    sections = [Plugin("section", each.__name__, each, {"order": 1}) for each in (broken, whole)]
    with pytest.warns(UserWarning, match="section broken"):
        assert list(_figures.figures(small, sections, {})) == ["of-the-run"]


def test_rendering_imports_no_plotting_library(small, tmp_path):
    write_run(small, tmp_path)
    code = (
        "import sys; from patchbench.results import read_run, render; render(read_run(sys.argv[1]));"
        "print(sorted({'plotly', 'matplotlib', 'pandas', 'scipy', 'sklearn'} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True).strip() == "[]"
