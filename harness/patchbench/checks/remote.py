"""Making one call in a real worker."""

import atexit
import pickle
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import cloudpickle

from patchbench.errors import PluginError
from patchbench.running.jobs import Job, Session
from patchbench.running.sources import harness_digest
from patchbench.running.store import Store
from patchbench.running.worker import Workers
from patchbench.stages.graph import Inline, keyed

_MOST_SECONDS = 600


def in_worker(function: Callable[..., Any], **arguments: Any) -> Any:
    call = cloudpickle.dumps(
        Inline(function, {name: keyed(value, by="") for name, value in arguments.items()})
    )
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        store, session = Store(Path(folder)), Path(folder) / "session"
        search_path = tuple(str(Path(each).absolute()) for each in sys.path)
        session.write_bytes(pickle.dumps(Session(store, {}, search_path, harness_digest())))
        outcome = _workers().run(Job("call", call, session=str(session), timeout=_MOST_SECONDS))
        if outcome.status != "ok":
            raise PluginError(outcome.cause)
        return store.read("call")


def replace_worker() -> None:
    _workers().stop()
    _workers.cache_clear()


@cache
def _workers() -> Workers:
    """Starting one takes longer than most checks, so it stays until this process ends."""
    workers = Workers()
    atexit.register(workers.stop)
    return workers
