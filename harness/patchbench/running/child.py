"""The program that a worker process runs: jobs arrive on standard input, and outcomes leave on standard output."""

import faulthandler
import gc
import hashlib
import os
import pickle
import queue
import signal
import sys
import threading
import warnings
from contextlib import chdir
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numba.core import config

from patchbench.folders import cache_folder
from patchbench.running.cache import CacheError
from patchbench.running.jobs import Job, Session, execute, failure
from patchbench.running.sources import Snapshot, harness_digest, note_files_read
from patchbench.running.store import allow_many_maps
from patchbench.stages.clock import stop_clocks_while_loading


def serve() -> None:
    """Beside outcomes, True and False are sent as the stages' clock starts and stops."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    faulthandler.enable(all_threads=False)
    allow_many_maps()
    if sys.platform != "win32":
        faulthandler.register(signal.SIGTERM, all_threads=True, chain=True)
        # A fork must not hold the replies open, or write to them.
        os.register_at_fork(after_in_child=lambda: os.dup2(2, replies.fileno(), inheritable=False))
    jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=(requests, jobs), daemon=True).start()

    def send(message: object) -> None:
        replies.write(pickle.dumps(message))
        replies.flush()

    gc.set_threshold(20_000)  # Or collections keep walking the libraries' objects.
    stop_clocks_while_loading(lambda loading: send(not loading))
    _show_warnings_once()
    send(True)
    while True:
        job = jobs.get()
        try:
            # What a plugin sets of these must not reach the next.
            with chdir("."), np.errstate(), warnings.catch_warnings():
                outcome = execute(job, _enter(job.session).store)
        except BaseException as error:
            outcome = failure(error, job)
        send(outcome)


def _receive(requests: BinaryIO, jobs: "queue.SimpleQueue[Job]") -> None:
    """Pass jobs on, and end the process once the run has gone."""
    try:
        while True:
            jobs.put(pickle.load(requests))
    finally:
        os._exit(0)


def _show_warnings_once() -> None:
    """Python forgets which it has shown whenever the filters are restored, as they are after each job."""
    show, shown = warnings.showwarning, set()

    def show_if_new(message: Any, category: Any, filename: str, lineno: int, *more: Any) -> None:
        if (warning := (str(message), filename, lineno)) not in shown:
            shown.add(warning)
            show(message, category, filename, lineno, *more)

    warnings.showwarning = show_if_new  # type: ignore[assignment]


@cache
def _enter(path: str) -> Session:
    session: Session = pickle.loads(Path(path).read_bytes())
    if session.harness != harness_digest():
        raise CacheError(
            f"The patchbench of a worker, in {Path(__file__).parents[1]}, differs from the one that began the run. "
            "Install the same on every machine, and run again."
        )
    sys.path.extend(folder for folder in session.search_path if folder not in sys.path)
    sys.meta_path.insert(1, Snapshot(session.sources))  # Behind the finder that stops the clocks.
    note_files_read(session.sources, session.store.folder.parent)
    # Numba's own cache, of a plugin's ``cache=True``, misses an edit to a callee in another file.
    state = hashlib.sha256(repr(sorted(session.sources.items())).encode()).hexdigest()[:16]
    os.environ["NUMBA_CACHE_DIR"] = str(cache_folder() / "numba" / state)
    config.reload_config()
    return session
