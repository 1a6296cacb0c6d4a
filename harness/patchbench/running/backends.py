"""Where jobs run on this machine: in worker processes, or in this process under a debugger."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol, TypeAlias

from patchbench.running.jobs import Job, Outcome, execute
from patchbench.running.store import Store
from patchbench.stages.seeds import global_generators_kept

Done: TypeAlias = Callable[[Callable[[], Outcome]], None]
"""Called from any thread when a job ends, with a function that returns its outcome."""


class Backend(Protocol):
    @property
    def width(self) -> int:
        """How many jobs it runs at once."""

    @property
    def capacity(self) -> int:
        """How many it wants in hand."""

    def submit(self, job: Job, done: Done) -> None: ...

    def close(self) -> None:
        """Stop at once, leaving no process behind."""


class LocalBackend:
    def __init__(self, jobs: int) -> None:
        from patchbench.running.worker import Workers

        self.width = jobs
        self.capacity = 2 * jobs  # One waiting for each that runs, so that no worker idles between jobs.
        self._threads = ThreadPoolExecutor(jobs)
        self.workers = Workers()

    def submit(self, job: Job, done: Done) -> None:
        self._threads.submit(self.workers.run, job).add_done_callback(lambda future: done(future.result))

    def close(self) -> None:
        self.workers.stop()
        self._threads.shutdown(cancel_futures=True)


class DebugBackend:
    """Breakpoints work here, and the first error is raised with its frames intact."""

    width = capacity = 1

    def __init__(self, store: Store) -> None:
        self._store = store

    def submit(self, job: Job, done: Done) -> None:
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1), global_generators_kept():
            outcome = execute(job, self._store)
        done(lambda: outcome)

    def close(self) -> None:
        pass
