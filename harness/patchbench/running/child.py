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
from contextlib import chdir
from functools import cache
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numba.core import config

from patchbench.folders import cache_folder
from patchbench.running.jobs import Job, Session, execute, failure
from patchbench.running.sources import Snapshot, note_files_read
from patchbench.running.store import allow_many_maps
from patchbench.stages.clock import stop_clocks_while_loading


def serve() -> None:
    """Between a job and its outcome, True and False are sent as the stage's clock starts and stops."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    faulthandler.enable(all_threads=False)
    allow_many_maps()
    if sys.platform != "win32":
        faulthandler.register(signal.SIGTERM, all_threads=True, chain=True)
    jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=(requests, jobs), daemon=True).start()

    def send(message: object) -> None:
        replies.write(pickle.dumps(message))
        replies.flush()

    gc.set_threshold(20_000)  # Or collections keep walking the libraries' objects, on some stage's clock.
    stop_clocks_while_loading(lambda loading: send(not loading))
    while True:
        job = jobs.get()
        send(True)
        try:
            with chdir("."), np.errstate():  # What a plugin sets of these must not reach the next.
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


@cache
def _enter(path: Path) -> Session:
    session: Session = pickle.loads(path.read_bytes())
    sys.path.extend(folder for folder in session.search_path if folder not in sys.path)
    sys.meta_path.insert(0, Snapshot(session.sources))
    note_files_read(session.sources, session.store.folder.parent)
    # Numba's own cache, of a plugin's ``cache=True``, misses an edit to a callee in another file.
    state = hashlib.sha256(repr(sorted(session.sources.items())).encode()).hexdigest()[:16]
    os.environ["NUMBA_CACHE_DIR"] = str(cache_folder() / "numba" / state)
    config.reload_config()
    return session
