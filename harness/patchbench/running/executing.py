"""Running a schedule on the backend that the experiment asks for."""

import os
import pickle
import sys
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

import psutil

from patchbench.planning.experiment import Experiment
from patchbench.planning.keys import Keys
from patchbench.running.backends import Backend, DebugBackend, LocalBackend
from patchbench.running.cache import GIB
from patchbench.running.jobs import Job, Session
from patchbench.running.scheduler import Schedule
from patchbench.running.store import Provenance, Store
from patchbench.terminal import Terminal

_MEMORY_SHARE = 0.8


def execute_schedule(
    schedule: Schedule,
    keys: Keys,
    store: Store,
    scratch: Path,
    experiment: Experiment,
    versions: Mapping[str, str],
    terminal: Terminal,
    debug: bool,
) -> None:
    # A cluster's workers have libraries of their own, and need only the folders with the user's code.
    folders = (str(Path(each).absolute()) for each in sys.path)
    own = tuple(each for each in folders if not each.startswith((sys.prefix, sys.base_prefix)))
    session = scratch / "session"
    session.write_bytes(pickle.dumps(Session(store, keys.reader.sources, own)))
    memory = int(experiment.memory * GIB) if experiment.memory else None
    backend: Backend
    if debug:
        backend = DebugBackend(store)
    elif experiment.cluster:
        from patchbench.running.cluster import ClusterBackend

        python = {"python": "{}.{}".format(*sys.version_info)}
        backend = ClusterBackend(experiment.cluster, {**versions, **python}, terminal.say)
    else:
        jobs = experiment.jobs or _cores()
        backend = LocalBackend(jobs)
        memory = memory or max(int(_MEMORY_SHARE * psutil.virtual_memory().total / jobs), 2 * GIB)
    template = Job("", b"", frozenset(), Provenance({}, {}), session, experiment.timeout, memory)
    with closing(backend), terminal.progress(list(schedule.missing.values()), live=not debug) as finished:
        schedule.run(backend, template, finished)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
