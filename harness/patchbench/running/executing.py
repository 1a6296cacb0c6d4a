"""Running a schedule on the backend that the experiment asks for."""

import pickle
import sys
from collections.abc import Mapping
from contextlib import closing
from functools import cached_property
from pathlib import Path

from patchbench.planning.experiment import Experiment
from patchbench.planning.keys import Keys
from patchbench.running import machine
from patchbench.running.backends import Backend, DebugBackend, LocalBackend
from patchbench.running.cache import GIB, writing_to
from patchbench.running.jobs import Job, Session
from patchbench.running.scheduler import Schedule
from patchbench.running.store import Store
from patchbench.terminal import Terminal

_MEMORY_SHARE = 0.8
_EARLY_WORKERS = 4


class Executor:
    """It starts no process until it is asked to, and leaves none once it is closed."""

    def __init__(self, experiment: Experiment, store: Store, scratch: Path, debug: bool) -> None:
        self._experiment, self._store, self._scratch, self._debug = experiment, store, scratch, debug
        self._jobs = experiment.jobs or machine.cores()

    def expect_work(self) -> None:
        if not self._debug and not self._experiment.cluster:
            self._local.workers.start(min(self._jobs, _EARLY_WORKERS))

    def run(self, schedule: Schedule, keys: Keys, versions: Mapping[str, str], terminal: Terminal) -> None:
        experiment = self._experiment
        memory = int(experiment.memory * GIB) if experiment.memory else None
        session = self._session(keys)
        backend: Backend
        if self._debug:
            backend = DebugBackend(self._store)
        elif experiment.cluster:
            from patchbench.running.cluster import ClusterBackend

            python = {"python": "{}.{}".format(*sys.version_info)}
            backend = ClusterBackend(experiment.cluster, {**versions, **python}, terminal.say)
        else:
            backend = self._local
            memory = memory or max(int(_MEMORY_SHARE * machine.memory() / self._jobs), 2 * GIB)
        stages = list(schedule.missing.values())
        with closing(backend), terminal.progress(stages, live=not self._debug) as finished:
            schedule.run(backend, Job(session=session, timeout=experiment.timeout, memory=memory), finished)

    def close(self) -> None:
        if "_local" in vars(self):
            self._local.close()

    @cached_property
    def _local(self) -> LocalBackend:
        return LocalBackend(self._jobs)

    def _session(self, keys: Keys) -> str:
        # A cluster's workers have libraries of their own, and need only the folders with the user's code.
        folders = (Path(each).absolute() for each in sys.path)
        own = (each for each in folders if not any(map(each.is_relative_to, (sys.prefix, sys.base_prefix))))
        session = Session(self._store, keys.reader.sources, tuple(map(str, own)), keys.reader.harness_digest)
        with writing_to(self._store.folder.parent):
            (path := self._scratch / "session").write_bytes(pickle.dumps(session))
        return str(path)
