"""Rendering and opening reports of the demo's size, and of 1,000 combinations on 10 splits."""

import runpy
import shutil
from pathlib import Path

import pytest

from patchbench.results import render

RUNS = runpy.run_path(str(Path(__file__).parents[1] / "reports" / "made_up.py"))


def large(budgets, classifiers, similarities, **settings):
    skills = RUNS["grid"](similarities, ("random", "mi", "cmi", "max-min"), ["first"], budgets)
    return RUNS["multiplied"](RUNS["made_up"](skills, **settings), classifiers)


def demo_sized():
    axes = (1, 3, 5, 10, 20, "all"), 8, ("ncc", "dncc", "sift", "oriented")
    cars = large(*axes, splits=1, units=174, size=(64, 128), dataset="cars")
    return RUNS["joined"](
        cars, large(*axes, splits=1, units=200, size=(24, 24), paired=False, dataset="faces")
    )


def thousand_by_ten():
    similarities = "ncc", "dncc", "sift", "oriented", "colour"
    return large(
        (3, 5, 10, 20, "all"),
        10,
        similarities,
        splits=10,
        units=174,
        size=(144, 192),
        targets=("all", "some"),
    )


@pytest.fixture(scope="module")
def thousand():
    return thousand_by_ten()


def test_render_a_demo_sized_run(benchmark):
    benchmark.pedantic(render, [demo_sized()], rounds=3)


def test_render_a_thousand_combinations_on_ten_splits(benchmark, thousand):
    page = benchmark.pedantic(render, [thousand], rounds=3)
    benchmark.extra_info["megabytes"] = size = len(page.encode()) / 1e6
    assert size < 10 and benchmark.stats["max"] < 10


def test_open_a_thousand_combinations_on_ten_splits(benchmark, thousand, tmp_path):
    """Until the leaderboard has been sorted."""
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("no chromium on PATH")
    from playwright.sync_api import sync_playwright

    (tmp_path / "report.html").write_text(render(thousand), encoding="utf-8")

    def open_and_sort(page):
        page.goto((tmp_path / "report.html").as_uri())
        page.locator("thead [name=query_seconds]").first.click()
        page.locator("[aria-sort] [name=query_seconds]").wait_for()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        benchmark.pedantic(open_and_sort, setup=lambda: ([browser.new_page()], {}), rounds=3)
    assert benchmark.stats["median"] < 2
