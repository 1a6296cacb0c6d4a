"""A whole run, from an experiment to its folder. The command line and `patchbench.run` both come through here."""

import gc
import re
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from patchbench import summary
from patchbench.errors import PluginError
from patchbench.finished import Results
from patchbench.folders import cache_folder
from patchbench.inputs import with_arrays
from patchbench.planning import recording
from patchbench.planning.blaming import blaming
from patchbench.planning.code import CodeReader
from patchbench.planning.experiment import Experiment, read_experiment
from patchbench.planning.explaining import Ingredients
from patchbench.planning.keys import Keys
from patchbench.planning.problems import PlannedProblem, Planner
from patchbench.registry.catalogue import Catalogue, installed
from patchbench.registry.scanning import declared
from patchbench.results import Run, Written, check_destination, differences, read_run, render, write_run
from patchbench.running.cache import lease, prune, size_limit
from patchbench.running.collecting import Collector, choices_in, versions
from patchbench.running.executing import Executor
from patchbench.running.scheduler import Schedule
from patchbench.running.store import Store, allow_many_maps
from patchbench.terminal import Terminal


@contextmanager
def _few_collections() -> Iterator[None]:
    """A run builds many small objects and frees few, so Python's collector would keep walking them in vain."""
    before = gc.get_threshold()
    gc.set_threshold(max(before[0], 500_000) if before[0] else 0)
    try:
        yield
    finally:
        gc.set_threshold(*before)


@_few_collections()
def run(
    config: str | Path | None = None, *, debug: bool = False, quiet: bool = False, **settings: Any
) -> Results:
    """Run an experiment. `settings` are the keys of a TOML file, and take precedence over those in `config`.

    On an axis, a function, a class or an estimator may stand for a name. In place of ``dataset``, ``images`` takes
    arrays, with their ``labels`` or ``identities``, and optionally ``cameras`` and ``groups``.
    """
    started, terminal = time.monotonic(), Terminal(quiet)
    request = _Request(config, settings, terminal)
    experiment = request.experiment
    allow_many_maps()
    with _cache(debug) as (cache, scratch):
        store = Store(cache / "stages")
        with closing(Executor(experiment, store, scratch, debug)) as executor:
            if not store.folder.exists():
                executor.expect_work()
            problems, keys, schedule = request.plan(store)
            out = experiment.out or _default_folder(problems)
            check_destination(out)
            summary.announce_work(terminal, problems, schedule, keys)
            if schedule.missing:
                Ingredients(cache, keys, experiment.seed).remember(problems)
                executor.run(schedule, keys, versions(problems, keys), terminal)
        configuration = recording.configuration(experiment, request.planner.grids, problems)
        record = Collector(schedule, keys, store).run(problems, configuration, request.command)
        metric = problems[0].metrics[0].label if experiment.metric else None
        written = request.publish(record, metric, out)
        summary.announce_results(terminal, record, metric, written, time.monotonic() - started)
    if schedule.missing and not debug:
        prune(cache, size_limit())
    failed = sum(cell.status in ("failed", "timeout") for each in record.problems for cell in each.cells)
    return Results(written.folder, failed, len(schedule.missing))


def dry_run(config: str | Path | None = None, **settings: Any) -> None:
    """Print what `run` would compute, what is cached, and why the rest is not."""
    request = _Request(config, settings, terminal := Terminal())
    problems, keys, schedule = request.plan(Store(cache_folder() / "stages"))
    ingredients = Ingredients(cache_folder(), keys, request.experiment.seed)
    summary.announce_dry_run(terminal, problems, schedule, keys, ingredients)
    summary.announce_work(terminal, problems, schedule, keys)


class _Request:
    """An experiment with its names resolved. Whatever is wrong with the call is raised on construction."""

    def __init__(self, config: str | Path | None, settings: dict[str, Any], terminal: Terminal) -> None:
        file = Path(config) if config else None
        asked = Experiment.of(with_arrays(settings))
        self.command = recording.command(file, asked)
        self.experiment = asked.over(read_experiment(file)) if file else asked
        self._terminal, self._catalogue = terminal, _catalogue(self.experiment.plugin, terminal)
        if self.experiment.preset:
            preset = self._catalogue.choose("preset", self.experiment.preset)
            with blaming(preset):
                ready = Experiment.of(dict(preset.build()()), f"The {preset}: ")
            self.experiment = self.experiment.over(ready)
        if self.experiment.out:
            check_destination(self.experiment.out)
        self.planner = Planner(self.experiment, self._catalogue)

    def plan(self, store: Store) -> tuple[list[PlannedProblem], Keys, Schedule]:
        """Read the data, lay out the stages, and find which of them `store` lacks."""
        problems = self.planner.problems()
        summary.announce_problems(self._terminal, problems)
        targets = {choice.plugin.target for choice in choices_in(problems)}
        own = {each.__module__.partition(".")[0] for each in targets if declared(each)}
        keys = Keys(CodeReader(own, Store(store.folder.with_name("code"))))
        return problems, keys, Schedule((stage for each in problems for stage in each.stages), keys, store)

    def publish(self, record: Run, metric: str | None, out: Path) -> Written:
        if earlier := self.experiment.splits_from:
            summary.announce_differences(self._terminal, differences(read_run(earlier), record))
        report, photographs = None, self.experiment.photographs
        try:
            report = render(record, self._catalogue, metric=metric, photographs=photographs)
        finally:  # The results are worth keeping even if a section of the report fails.
            written = write_run(record, out, report, photographs=photographs)
        return written


def _catalogue(files: Sequence[str | Path], terminal: Terminal) -> Catalogue:
    """A broken package is a warning. A broken file is an error, since the user asked for its plugins."""
    catalogue = Catalogue(files) if files else installed()
    for broken in catalogue.broken:
        if broken.source in (Path(file).name for file in files):
            raise PluginError(f"The plugin file {broken.source} failed to load. {broken.error}")
        terminal.say(f"Warning: {broken.source} failed to load. {broken.error}", "yellow")
    return catalogue


@contextmanager
def _cache(debug: bool) -> Iterator[tuple[Path, Path]]:
    """The cache and a scratch folder in it. Debugging starts from an empty one, so that every breakpoint is hit."""
    if debug:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            yield Path(folder), Path(folder)
        return
    size_limit()  # A wrong one is refused before the work, and not after it.
    with lease(cache := cache_folder()) as scratch:
        yield cache, scratch


def _default_folder(problems: Sequence[PlannedProblem]) -> Path:
    names = dict.fromkeys(problem.dataset.name for problem in problems)
    return Path("runs") / (re.sub(r"[^\w+-]+", "-", "+".join(names)).strip("-")[:60] or "run")
