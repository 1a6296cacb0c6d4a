"""Finding the stages that the cache lacks, and running each as soon as those it needs are done."""

import queue
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache

import cloudpickle

from patchbench.errors import PatchbenchError, UsageError
from patchbench.planning.keys import Keys
from patchbench.running.agenda import Agenda
from patchbench.running.backends import Backend
from patchbench.running.jobs import Job, Outcome, Stored
from patchbench.running.sources import file_digest
from patchbench.running.store import Provenance, Store
from patchbench.stages.graph import Inline, Stage, replace_stages

_CTRL_C_SECONDS = 0.25
"""On Windows, Ctrl-C does not interrupt a wait."""


@dataclass(frozen=True)
class Failure:
    """Why a stage has no result. `stage` is where it went wrong, which may be further up."""

    stage: Stage
    outcome: Outcome


class Schedule:
    """The work that `wanted` needs. A stage above a cached result is neither loaded nor run."""

    def __init__(self, wanted: Iterable[Stage], keys: Keys, store: Store) -> None:
        self.done: dict[str, Provenance] = {}
        self.failed: dict[str, Failure] = {}
        self.missing: dict[str, Stage] = {}
        """In an order in which they could run."""
        self.changed_files: dict[str, str] = {}
        """For a stage that is cached but out of date, a file that a plugin read and has since changed."""
        self._keys, self._store = keys, store
        self._file_digest = cache(file_digest)
        for stage in wanted:
            self._want(stage)

    def _want(self, stage: Stage) -> None:
        key = self._keys.of(stage)
        if key in self.done or key in self.missing:
            return
        if provenance := self._store.verified(key):
            changed = [path for path, digest in provenance.files.items() if self._file_digest(path) != digest]
            if not changed:
                self.done[key] = provenance
                return
            self.changed_files[key] = changed[0]
        for need in stage.needs:
            self._want(need)
        self.missing[key] = stage

    def run(self, backend: Backend, template: Job, finished: Callable[[Stage, Outcome | None], None]) -> None:
        """Run what is missing. `finished` hears of each stage, with None if one that it needs has failed."""
        agenda = Agenda(
            {key: stage.function for key, stage in self.missing.items()},
            {key: map(self._keys.of, stage.needs) for key, stage in self.missing.items()},
        )
        ended: queue.SimpleQueue[tuple[str, Callable[[], Outcome]]] = queue.SimpleQueue()
        running = 0

        def submit(key: str) -> None:
            backend.submit(self._job(key, template), lambda outcome: ended.put((key, outcome)))

        while True:
            while running < backend.capacity and (key := agenda.take(idle=running < backend.width)):
                submit(key)
                running += 1
            if not running:
                return
            try:
                key, result = ended.get(timeout=_CTRL_C_SECONDS)
            except queue.Empty:
                continue
            running -= 1
            outcome = result()
            if outcome.status == "fatal":
                raise PatchbenchError(outcome.cause)
            finished(self.missing[key], outcome)
            if outcome.provenance:
                self.done[key] = outcome.provenance
                agenda.complete(key)
            else:
                self.failed[key] = failure = Failure(self.missing[key], outcome)
                for dependant in agenda.abandon(key):
                    self.failed[dependant] = failure
                    finished(self.missing[dependant], None)

    def failure_of(self, stage: Stage) -> Failure | None:
        """The first failure that `stage` rests on, in the graph's order rather than in the order of time."""
        failure = self.failed.get(self._keys.of(stage))
        if failure and self._keys.of(failure.stage) != self._keys.of(stage):
            return next(filter(None, map(self.failure_of, stage.needs)))
        return failure

    def _job(self, key: str, template: Job) -> Job:
        stage = self.missing[key]
        arguments = replace_stages(stage.arguments, lambda need: Stored(self._keys.of(need)))
        try:
            call = cloudpickle.dumps(Inline(stage.function, arguments))
        except Exception as error:
            raise UsageError(
                f"The {stage.blame or stage.name} cannot be sent to a worker: {error}. "
                "Define it in a file, and create that object inside it."
            ) from None
        needs = [self.done[self._keys.of(need)] for need in stage.needs]
        inherited = Provenance(
            {key: seconds for need in needs for key, seconds in need.seconds.items()},
            {path: digest for need in needs for path, digest in need.files.items()},
        )
        return template._replace(
            key=key,
            call=call,
            reach=self._keys.reach(stage),
            inherited=inherited,
            of_plugin=bool(stage.blame),
        )
