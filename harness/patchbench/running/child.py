"""The program that a worker process runs: jobs arrive on standard input, and outcomes leave on standard output."""

import ctypes
import faulthandler
import gc
import importlib
import os
import pickle
import queue
import signal
import sys
import threading
from functools import cache
from pathlib import Path
from typing import BinaryIO

from patchbench.running.jobs import Job, Session, execute, failure
from patchbench.running.sources import Snapshot, note_files_read
from patchbench.stages.clock import stop_clocks_while_compiling

# Imported before any clock starts, so that the first stage to need one is not charged for it.
_LIBRARIES = ("cv2", "sklearn.linear_model", "sklearn.naive_bayes", "sklearn.pipeline", "sklearn.svm")
_PR_SET_PDEATHSIG = 1


def serve() -> None:
    """Between a job and its outcome, True and False are sent as the stage's clock starts and stops."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    faulthandler.enable(all_threads=False)
    if sys.platform == "linux":
        # A plugin that hangs inside C code never lets the thread below run.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if sys.platform != "win32":
        faulthandler.register(signal.SIGTERM, all_threads=True, chain=True)
    jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=(requests, jobs), daemon=True).start()

    def send(message: object) -> None:
        replies.write(pickle.dumps(message))
        replies.flush()

    for library in _LIBRARIES:
        importlib.import_module(library)
    gc.freeze()  # Or each full collection walks the libraries' objects, on some stage's clock.
    stop_clocks_while_compiling(lambda compiling: send(not compiling))
    while True:
        job = jobs.get()
        send(True)
        try:
            outcome = execute(job, _enter(job.session).store)
        except BaseException as error:
            outcome = failure(error)
        send(outcome)


def _receive(requests: BinaryIO, jobs: "queue.SimpleQueue[Job]") -> None:
    """Pass jobs on, and end the process, with any that it started, once the run has gone."""
    try:
        while True:
            jobs.put(pickle.load(requests))
    finally:
        if sys.platform != "win32":
            os.killpg(0, signal.SIGKILL)
        os._exit(0)


@cache
def _enter(path: Path) -> Session:
    session: Session = pickle.loads(path.read_bytes())
    sys.path.extend(folder for folder in session.search_path if folder not in sys.path)
    sys.meta_path.insert(0, Snapshot(session.sources))
    note_files_read(session.sources, session.store.folder.parent)
    return session
