"""Finding the stages that the cache lacks, and running each as soon as those it needs are done."""

import heapq
import queue
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache

import cloudpickle

from patchbench.errors import PatchbenchError, UsageError
from patchbench.planning.keys import Keys
from patchbench.running.backends import Backend
from patchbench.running.jobs import Job, Outcome, Stored
from patchbench.running.sources import file_digest
from patchbench.running.store import Provenance, Store
from patchbench.stages.graph import Inline, Stage, replace_stages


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
        rank = {key: place for place, key in enumerate(self.missing)}
        waiting = {
            key: set(map(self._keys.of, stage.needs)) & rank.keys() for key, stage in self.missing.items()
        }
        dependants = defaultdict(list)
        for key, needs in waiting.items():
            for need in needs:
                dependants[need].append(key)
        # Earliest first finishes cells one after another, so that an interrupted run has whole cells to show.
        ready = [(rank[key], key) for key, needs in waiting.items() if not needs]
        ended: queue.SimpleQueue[tuple[str, Callable[[], Outcome]]] = queue.SimpleQueue()
        running = 0

        def submit(key: str) -> None:
            backend.submit(self._job(key, template), lambda outcome: ended.put((key, outcome)))

        def abandon(key: str, failure: Failure) -> None:
            self.failed[key] = failure
            for dependant in dependants[key]:
                if dependant not in self.failed:
                    finished(self.missing[dependant], None)
                    abandon(dependant, failure)

        while ready or running:
            while ready and running < backend.capacity:
                submit(heapq.heappop(ready)[1])
                running += 1
            key, result = ended.get()
            running -= 1
            outcome = result()
            if outcome.status == "fatal":
                raise PatchbenchError(outcome.cause)
            finished(self.missing[key], outcome)
            if outcome.provenance is None:
                abandon(key, Failure(self.missing[key], outcome))
                continue
            self.done[key] = outcome.provenance
            for dependant in dependants[key]:
                waiting[dependant].remove(key)
                if not waiting[dependant]:
                    heapq.heappush(ready, (rank[dependant], dependant))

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
        return replace(
            template,
            key=key,
            call=call,
            modules=self._keys.modules(stage),
            inherited=inherited,
            of_plugin=bool(stage.blame),
        )
