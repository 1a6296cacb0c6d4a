import csv
import io
import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from patchbench.results import render, table

BOARD = "article.board:not([hidden])"
PHONE = {"viewport": {"width": 360, "height": 740}}


def names(page):
    cells = page.locator(f"{BOARD} .leaderboard tbody th")
    return cells.evaluate_all("cells => cells.map(cell => cell.firstChild.textContent)")


def saved(page, button):
    with page.expect_download() as download:
        page.locator(f"{BOARD} {button}:visible").first.click()
    return Path(download.value.path()).read_bytes().decode()


def rows_of(text):
    def value(field):
        return float(field) if re.fullmatch(r"-?(inf|[\d.]+(e[-+]\d+)?)", field) else field

    return [[value(field) for field in row] for row in csv.reader(io.StringIO(text))]


def drawn(page, section):
    plot = page.locator(f"{BOARD} .{section}-section .plot:visible").first
    plot.scroll_into_view_if_needed()
    plot.locator(".main-svg").first.wait_for()
    return plot


def test_the_verdict_is_on_the_first_screen_and_follows_the_metric(visit, ordinary):
    page, board = visit(ordinary), ordinary.leaderboards[0]
    lead = page.locator(f"{BOARD} .lead:visible")
    assert lead.inner_text() == board.ranking().verdict["best"]
    assert lead.bounding_box()["y"] < 600
    page.select_option(f"{BOARD} select.metric", "eer")
    assert lead.inner_text() == board.ranking("eer").verdict["best"]
    assert names(page)[:12] == [each.name for each in board.ranking("eer").standings[:12]]
    assert "Equal error rate" in page.locator(".glance").first.inner_text()


def test_the_leaderboard_sorts_with_missing_values_last(visit, ordinary):
    page, board = visit(ordinary, "1.rows=100"), ordinary.leaderboards[0]
    seconds = {each.name: each.query_seconds for each in board.entries}
    known = sorted(filter(None, seconds.values()))
    for expected, order in ((known, "ascending"), (known[::-1], "descending")):
        page.click(f"{BOARD} thead [name=query_seconds]")
        assert [seconds[name] for name in names(page)] == [*expected, None]
        assert page.get_attribute(f"{BOARD} [aria-sort]", "aria-sort") == order
    page.click(f"{BOARD} thead [name=map]")
    assert names(page) == [each.name for each in board.ranking("map").standings]


def test_the_leaderboard_filters(visit, ordinary):
    page, ranking = visit(ordinary), ordinary.leaderboards[0].ranking()
    assert names(page)[12:] == ["direct", "colours"]
    page.check(f"{BOARD} [name=tied]")
    assert names(page) == [each.name for each in ranking.tied][:12]
    page.uncheck(f"{BOARD} [name=tied]")
    page.select_option(f"{BOARD} [name=similarity]", "ncc")
    page.fill(f"{BOARD} [name=search]", "SVM cmi")
    assert sorted(names(page)) == [f"ncc · gamma · cmi · svm · {budget}" for budget in (10, 3, "all")]
    assert len(rows_of(saved(page, ".leaderboard [data-save=csv]"))) == 1 + 3
    page.fill(f"{BOARD} [name=search]", "failed")
    assert "raised" in page.inner_text(f"{BOARD} .leaderboard tbody")
    page.fill(f"{BOARD} [name=search]", "nothing like it")
    assert page.inner_text(f"{BOARD} .foot span") == "No combination passes the filters."


@pytest.mark.parametrize("which", ["ordinary", "hostile"])
def test_saved_tables_are_those_of_the_command(visit, request, which):
    run = request.getfixturevalue(which)
    page, board = visit(run, "1.metric=map"), run.leaderboards[0]
    for style in ("markdown", "latex"):
        assert saved(page, f".leaderboard [data-save={style}]") == table(board, style, "map")
    assert rows_of(saved(page, ".leaderboard [data-save=csv]")) == rows_of(table(board, "csv", "map"))


def test_any_two_combinations_compare_as_they_do_in_python(visit, ordinary):
    page, rng = visit(ordinary), np.random.default_rng(0)
    for number, board in enumerate(ordinary.leaderboards):
        page.locator(".glance").nth(number).click()
        ranked = [each.name for each in board.ranking().standings if each.rank]
        among, judged = len(ranked) * (len(ranked) - 1) // 2, set()
        for a, b in [
            (ranked[0], ranked[-1]),
            *(rng.choice(ranked, 2, replace=False).tolist() for _ in range(6)),
        ]:
            page.select_option(f"{BOARD} [name=a]", a)
            page.select_option(f"{BOARD} [name=b]", b)
            rows = page.locator(f"{BOARD} .versus tbody tr").evaluate_all(
                "rows => rows.map(row => [...row.cells].map(cell => cell.dataset.exact ?? cell.textContent))"
            )
            for metric, (*_, value, low, high, better) in zip(board.metrics, rows, strict=True):
                found = board.ranking(metric.name).compare(a, b)
                gap, ahead = found.difference, "A" if found.first_is_ahead else "B"
                assert [float(value), float(low), float(high)] == pytest.approx(
                    [gap.value, gap.low, gap.high], rel=1e-3, abs=2e-4
                )
                picked = board.ranking(metric.name).compare(a, b, among=among).significant
                assert better == (
                    f"{ahead}, even if picked" if picked else ahead if found.significant else "cannot tell"
                )
                judged.add((picked, found.significant))
        assert len(judged) == 3


def test_pictures_follow_the_pair(visit, ordinary):
    page = visit(ordinary)
    pictures = page.locator(f"{BOARD} .versus-section [data-option]:visible")
    best = ordinary.leaderboards[0].ranking().best.name
    assert f"Only {best} is right" in pictures.inner_text()
    page.select_option(f"{BOARD} [name=b]", "colours")
    assert pictures.count() == 0
    (pair,) = page.select_option(f"{BOARD} .versus-section .menu select", index=3)
    assert pictures.get_attribute("data-option") == pair
    assert " against ".join(page.input_value(f"{BOARD} [name={side}]") for side in "ab") == pair


def test_curves_are_drawn_for_the_chosen_combinations(visit, ordinary):
    page, board = visit(ordinary), ordinary.leaderboards[0]
    plot = drawn(page, "curves")
    page.select_option(f"{BOARD} .curves select", label="colours")
    page.click(f"{BOARD} .curves [name=add]")
    page.click(f"{BOARD} [aria-label='Remove direct']")
    traces = plot.evaluate("plot => plot.data.map(trace => [trace.name, trace.y])")
    assert [name for name, _ in traces][-1] == "colours" and "direct" not in dict(traces)
    for name, heights in traces:
        assert heights == pytest.approx(board.curves("cmc")[1][board.index(name)], abs=1e-4)


def test_the_address_restores_the_view(visit, ordinary):
    page = visit(ordinary)
    page.locator(".glance").nth(1).click()
    page.select_option(f"{BOARD} select.metric", "auc")
    page.select_option(f"{BOARD} [name=budget]", "10")
    page.click(f"{BOARD} thead [name=train_seconds]")
    page.select_option(f"{BOARD} [name=b]", "colours")
    page.select_option(f"{BOARD} .mistakes-section .menu select", "direct")
    page.click(f"{BOARD} [data-go=protocol]")
    again = visit(ordinary, page.url.partition("#")[2])
    for part in ("leaderboard", "versus", "mistakes"):
        assert again.inner_text(f"{BOARD} .{part}-section") == page.inner_text(f"{BOARD} .{part}-section")
    assert again.inner_text(f"{BOARD} h2").startswith("classification on things")
    assert len(names(again)) == 8
    assert again.evaluate("document.activeElement.dataset.section") == "protocol"


def test_a_mangled_address_opens_the_default_view(visit, ordinary):
    keys = "metric", "sort", "rows", "a", "b", "drawn", "cost", "mistakes"
    page = visit(ordinary, "board=x&at=%22]&" + "&".join(f"1.{key}=constructor" for key in keys))
    assert names(page)[0] == ordinary.leaderboards[0].ranking().best.name


def test_figures_are_saved_as_svg(visit, ordinary):
    page = visit(ordinary, color_scheme="dark")
    curve = saved(page, ".curves [data-save=svg]")
    assert "direct" in "".join(ElementTree.fromstring(curve).itertext())
    assert "rgb(21, 24, 28)" not in curve
    panels = ElementTree.fromstring(saved(page, ".evidence-section [data-save=svg]"))
    used = {each.get("href") for each in panels.findall(".//{*}use")}
    assert used == {f"#{each.get('id')}" for each in panels.findall(".//{*}image")} and len(used) == 6


def test_predictions_are_saved_for_every_split(visit, ordinary):
    page = visit(ordinary)
    for number, (board, metric) in enumerate(zip(ordinary.leaderboards, ("rank1", "accuracy"), strict=True)):
        page.locator(".glance").nth(number).click()
        _, *rows = rows_of(saved(page, "[name=predictions]"))
        assert [row[1] for row in rows] == [
            f"{sample:03}.png" for truth in board.truths for sample in truth.rows
        ]
        score = board.ranking(metric)[board.ranking().best.name].score.value
        assert np.mean([row[2] == row[3] for row in rows]) == pytest.approx(score)
        assert np.mean([row[5] in (1, "True") for row in rows]) == pytest.approx(score)


def test_hostile_names_stay_text(visit, hostile):
    page = visit(hostile)
    assert page.inner_text("h1") == hostile.datasets[0].name
    for section in ("cost", "budget", "axes"):
        assert "</script><img" in drawn(page, section).text_content()
    assert page.locator("img").count() == 0
    assert not any(
        str(field).startswith("=") for row in rows_of(saved(page, "[name=predictions]")) for field in row
    )
    page.click(f"{BOARD} .protocol-section summary")
    settings = ".protocol-section figure:last-child"
    assert "'=1+1," in saved(page, f"{settings} [data-save=csv]")
    assert r"50\%\_a \$x\$ \{y\} \textbackslash{}" in saved(page, f"{settings} [data-save=latex]")


def test_it_works_by_keyboard(visit, ordinary):
    page = visit(ordinary)

    def tab_to(selector):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    tab_to(".glance:last-child")
    page.keyboard.press("Enter")
    tab_to("select.metric")
    page.keyboard.press("ArrowDown")
    tab_to("thead [name=name]")
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    assert page.url.endswith("#board=classification-on-things&2.metric=auc&2.sort=name&2.reversed=yes")
    assert names(page)[0] == "sift · gamma · random · svm · all"


@pytest.mark.parametrize("which", ["ordinary", "hostile"])
def test_a_phone_needs_no_sideways_scrolling(visit, request, which):
    page = visit(request.getfixturevalue(which), **PHONE)
    drawn(page, "axes")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_paper_gets_every_chart_of_every_leaderboard_on_white(visit, ordinary):
    page = visit(ordinary, color_scheme="dark")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    papers = page.locator(".plot:visible").evaluate_all(
        "plots => plots.map(plot => plot.layout.paper_bgcolor)"
    )
    assert papers == ["#ffffff"] * (7 + 6)
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert page.locator("article.board:visible").count() == 1


def test_a_large_page_carries_its_plotting_script_compressed(visit, ordinary, files, monkeypatch):
    size = files(ordinary).stat().st_size
    monkeypatch.setattr("patchbench_reports._page._LARGE", 0)
    assert len(html := render(ordinary)) < size - 2e6
    assert "Pareto front" in drawn(visit(html), "cost").text_content()


def test_without_scripts_the_verdicts_and_leaders_remain(visit, ordinary):
    text = visit(ordinary, java_script_enabled=False).inner_text("main")
    for board in ordinary.leaderboards:
        assert board.ranking().verdict["best"] in text and board.ranking().standings[5].name in text


def test_thin_runs_open_cleanly(visit, runs):
    one = dict([next(iter(runs.grid().items()))])
    failed = runs.made_up(one, splits=1, failing={(*one, 0)}, dataset="failed")
    page = visit(runs.joined(runs.made_up(one, splits=1, units=4), failed))
    assert page.inner_text(f"{BOARD} .lead:visible").startswith("Only ncc")
    drawn(page, "curves")
    page.locator(".glance").nth(1).click()
    assert "raised" in page.inner_text(f"{BOARD} .leaderboard tbody")
    page.locator(f"{BOARD} .caution a:visible").click()
    page.click(".faults-section summary")
    assert "Traceback of ncc" in page.inner_text(".faults-section")
    assert visit(render(replace(failed, problems=()))).inner_text("h1") == "failed"
