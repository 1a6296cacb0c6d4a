"""Running jobs on a Dask cluster.

Each Dask thread hands its jobs to the same kind of subprocess as a local run, so a plugin that crashes or hangs
costs the cluster nothing. Results pass through the cache folder, which every machine must share.
"""

import pickle
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from patchbench.errors import UsageError
from patchbench.running.backends import Done
from patchbench.running.cache import is_held
from patchbench.running.jobs import Job, Outcome
from patchbench.running.worker import Workers

_CONNECT_SECONDS = 10
_workers: dict[str, Workers] = {}


class ClusterBackend:
    """`versions` are those of the packages that the run relies on; a worker must have the same."""

    def __init__(self, address: str, versions: Mapping[str, str], say: Callable[[str], None]) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise UsageError(
                "--cluster needs Dask. Install patchbench with its extra: '.[cluster]'."
            ) from None
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UsageError(f"No Dask scheduler answers at {address}: {error}") from None
        self._run = _remote_runner(dict(versions))
        self._futures: set[Any] = set()
        self._session = ""
        self._threads, self._counted = sum(self._client.nthreads().values()), time.monotonic()
        if not self._threads:
            say(f"Waiting for a worker to join {address}.")

    @property
    def width(self) -> int:
        if time.monotonic() - self._counted > 5:
            self._threads, self._counted = sum(self._client.nthreads().values()), time.monotonic()
        return max(int(self._threads), 1)

    @property
    def capacity(self) -> int:
        return 4 * self.width

    def submit(self, job: Job, done: Done) -> None:
        self._session = job.session
        future = self._client.submit(self._run, pickle.dumps(job), job.session, pure=False)
        self._futures.add(future)

        def outcome() -> Outcome:
            self._futures.discard(future)
            try:
                result: Outcome | str = future.result()
            except Exception as error:
                result = f"The cluster lost a stage: {error!r}. The same command finishes what is missing."
            return Outcome("fatal", cause=result) if isinstance(result, str) else result

        future.add_done_callback(lambda _: done(outcome))

    def close(self) -> None:
        if self._session and self._client.status == "running":
            self._client.cancel(list(self._futures))
            self._client.run(_stop_workers, self._session, on_error="ignore")
        self._client.close()


def _remote_runner(versions: dict[str, str]) -> Callable[[bytes, str], Outcome | str]:
    """A function that travels by value and names nothing of ours, so it can report that patchbench is absent."""

    def run(job: bytes, session: str) -> Any:
        import pathlib
        import sys
        from importlib import metadata

        import distributed

        worker: Any = distributed.get_worker()
        if getattr(worker, "patchbench_session", None) != session:
            who = f"The Dask worker {worker.address}"
            for name, wanted in versions.items():
                try:
                    found = "{}.{}".format(*sys.version_info) if name == "python" else metadata.version(name)
                except metadata.PackageNotFoundError:
                    return f"{who} lacks {name} {wanted}. Install it there."
                if found != wanted:
                    return f"{who} has {name} {found}, and this run needs {wanted}."
            if not pathlib.Path(session).exists():
                cache = pathlib.Path(session).parents[2]
                return f"{who} cannot see {cache}. Set PATCHBENCH_CACHE to a folder that all machines share."
            worker.patchbench_session = session
        from patchbench.running.cluster import run_here

        return run_here(pickle.loads(job))

    return run


def run_here(job: Job) -> Outcome:
    if job.session not in _workers and not is_held(lease := Path(job.session).parent):
        return Outcome(
            "fatal",
            cause=f"A Dask worker cannot see the run's lock in {lease}. "
            "Set PATCHBENCH_CACHE to a folder whose file locks hold across machines.",
        )
    workers = _workers.setdefault(job.session, fresh := Workers())
    if workers is fresh:
        threading.Thread(target=_stop_when_abandoned, args=(job.session,), daemon=True).start()
    return workers.run(job)


def _stop_workers(session: str) -> None:
    if workers := _workers.get(session):
        workers.stop()


def _stop_when_abandoned(session: str) -> None:
    """A run that is killed cannot say so, but its lease lapses."""
    while is_held(Path(session).parent):
        time.sleep(1)
    _workers.pop(session).stop()
