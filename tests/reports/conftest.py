import os
import runpy
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from patchbench.results import Combination, render

HOSTILE = ("</script><img src=x onerror=alert(1)>", "=1+1", "50%_a $x$ {y} \\ <!-- \x07;@a %s $& `")


@pytest.fixture(scope="session")
def runs():
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("made_up.py"))))


@pytest.fixture(scope="session")
def ordinary(runs):
    """Two tasks. In the first, one combination failed on every split and another on one."""
    skills = runs.grid()
    first, second, *_ = skills
    identification = runs.made_up(skills, splits=4, failing={(second, 1), *((first, n) for n in range(4))})
    return runs.joined(
        identification, runs.made_up(skills, paired=False, splits=1, units=240, dataset="things")
    )


@pytest.fixture(scope="session")
def hostile(runs):
    """Markup, formulas and TeX wherever a user's text can go."""
    skills = runs.grid(HOSTILE, HOSTILE[:2], ("sum",), (3, "all")) | {Combination(model=HOSTILE[0]): 1}
    run = runs.made_up(skills, dataset=HOSTILE[0], failing={(next(iter(skills)), 0)})
    (dataset,) = run.datasets
    samples = {
        name: [f"{HOSTILE[at % 3]}{each}" for at, each in enumerate(column)]
        for name, column in dataset.samples.items()
    }
    dataset = replace(dataset, samples=samples, credit=HOSTILE[0], notes=HOSTILE, warnings=HOSTILE)
    problems = [
        replace(
            each,
            protocol=HOSTILE[0],
            settings=dict.fromkeys(HOSTILE, HOSTILE[0]),
            metrics=tuple(replace(metric, title=metric.title + HOSTILE[0]) for metric in each.metrics),
        )
        for each in run.problems
    ]
    return replace(run, command=HOSTILE[0], datasets=(dataset,), problems=tuple(problems))


@pytest.fixture(scope="session")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        if os.environ.get("CI") == "true":
            pytest.fail("The report's browser tests must run in CI, but there is no chromium on PATH.")
        pytest.skip("the report's browser tests need chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """The report of each run, rendered once."""
    written = {}

    def file(run):
        if run not in written:
            written[run] = tmp_path_factory.mktemp("report") / "report.html"
            written[run].write_text(run if isinstance(run, str) else render(run), encoding="utf-8")
        return written[run]

    return file


@pytest.fixture
def visit(browser, files):
    """Opens a run's report, or some HTML. The test fails on any error in the console, dialog or request."""
    troubles, contexts = [], []

    def open_page(run, fragment="", **options):
        address = files(run).as_uri()
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        page.on("console", lambda message: message.type == "error" and troubles.append(message.text))
        page.on("pageerror", lambda error: troubles.append(error.stack))
        page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
        page.on(
            "request",
            lambda each: each.url.startswith((address, "data:", "blob:")) or troubles.append(each.url),
        )
        page.goto(f"{address}#{fragment}")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert troubles == []
