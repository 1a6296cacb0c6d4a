"""A process that runs jobs one at a time, and is replaced when a job crashes it, hangs or eats its memory.

It is a plain subprocess. The pools built on `multiprocessing` import the user's script again in each child, and
cannot start inside a Dask worker.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import replace
from typing import IO

import psutil

from patchbench.running.cache import GIB
from patchbench.running.jobs import Job, Outcome

_ONE_THREAD = ["OMP", "OPENBLAS", "MKL", "NUMBA", "NUMEXPR"]
_ENVIRONMENT = {f"{library}_NUM_THREADS": "1" for library in _ONE_THREAD} | {
    "OPENCV_FOR_THREADS_NUM": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
    "PYTHONIOENCODING": "utf-8",
}
_POLL_SECONDS = 0.05
_MOST_OUTPUT = 20_000
_LOADING_SECONDS = 600
"""What imports and compiling may take beside a stage's timeout."""
_GUARD = ["/bin/sh", "-c", "read line; kill -s KILL 0"]
"""Kills its process group when its input closes, as it does however the run ends. A worker cannot do that for
itself while a plugin hangs in C code."""


class Worker:
    def __init__(self) -> None:
        self._stopped = self._used = self._crowded = False
        self._guard: subprocess.Popen[bytes] | None = None
        if sys.platform != "win32":
            self._guard = subprocess.Popen(_GUARD, stdin=subprocess.PIPE, process_group=0)
        self._log = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self._messages: queue.SimpleQueue[Outcome | bool | None] = queue.SimpleQueue()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-u", "-c", "from patchbench.running.child import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | _ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            process_group=self._guard.pid if self._guard else None,
        )
        threading.Thread(target=self._listen, args=(self._process.stdout,), daemon=True).start()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    @property
    def ended_in_doubt(self) -> bool:
        """Its end says nothing against the job: it was killed from outside, or earlier jobs may hold its memory."""
        return self._crowded or (not self._stopped and self._process.poll() in (-9, -15))

    def run(self, job: Job) -> Outcome:
        assert self._process.stdin
        with suppress(OSError, ValueError):  # If it has died, the listener says so.
            self._process.stdin.write(pickle.dumps(job))
            self._process.stdin.flush()
        started, ticking, spent, last = False, False, 0.0, time.monotonic()
        began, used_before, self._used = last, self._used, True
        while True:
            try:
                message = self._messages.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                message = ticking
                if not self.alive:
                    self._kill()  # A process that it forked would keep the listener waiting.
                elif job.memory and (used := self._memory()) > job.memory:
                    self._crowded = used_before
                    cause = (
                        f"It ran out of memory: {used / GIB:.1f} GiB, of {job.memory / GIB:.1f} (--memory)."
                    )
                    return self._interrupt(Outcome("failed", cause=cause))
            if isinstance(message, Outcome):
                return replace(message, output=self._output())
            if message is None:
                return self._post_mortem(started)
            now = time.monotonic()
            spent, last = spent + ticking * (now - last), now
            started, ticking = started or message, message
            if job.timeout and max(spent, now - began - _LOADING_SECONDS) > job.timeout:
                return self._interrupt(
                    Outcome("timeout", cause=f"It took over {job.timeout:g} s (--timeout).")
                )

    def stop(self) -> None:
        self._stopped = True
        self._kill()

    def _kill(self) -> None:
        with suppress(OSError):
            if sys.platform != "win32" and self._guard and self._guard.returncode is None:
                os.killpg(self._guard.pid, signal.SIGKILL)
        for process in filter(None, (self._process, self._guard)):
            process.kill()
            process.wait()
            with suppress(OSError):
                assert process.stdin
                process.stdin.close()

    def _listen(self, replies: IO[bytes]) -> None:
        with replies, suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._messages.put(pickle.load(replies))
        self._messages.put(None)

    def _memory(self) -> int:
        """Resident bytes, less the pages of the cache that all workers share."""
        try:
            usage = psutil.Process(self._process.pid).memory_info()
        except psutil.Error:
            return 0
        return int(usage.rss - getattr(usage, "shared", 0))

    def _interrupt(self, outcome: Outcome) -> Outcome:
        self._process.terminate()  # It answers by writing where it was.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self.stop()
        return replace(outcome, traceback=self._output())

    def _post_mortem(self, started: bool) -> Outcome:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self._kill()
        code = self._process.returncode
        how = (
            f"{signal.Signals(-code).name}, {signal.strsignal(-code)}" if code < 0 else f"exit status {code}"
        )
        if not started:
            return Outcome("fatal", cause=f"A worker could not start ({how}).\n{self._output()}")
        hint = " The system does that when memory runs out." if code == -9 else ""
        return Outcome("failed", cause=f"It crashed its process ({how}).{hint}", traceback=self._output())

    def _output(self) -> str:
        size = self._log.seek(0, os.SEEK_END)
        if not size:
            return ""
        self._log.seek(max(size - _MOST_OUTPUT, 0))
        text = self._log.read().decode(errors="replace")
        self._log.truncate(0)
        self._log.seek(0)
        return text


class Workers:
    """A worker for each thread that runs jobs, started when first needed."""

    def __init__(self) -> None:
        self._of_thread: dict[int, Worker] = {}
        self._lock = threading.Lock()
        self._stopped = False

    def run(self, job: Job) -> Outcome:
        for _ in range(2):
            with self._lock:
                if self._stopped:
                    return Outcome("fatal", cause="The run was stopped.")
                worker = self._of_thread.get(threading.get_ident())
                if worker is None or not worker.alive:
                    if worker:
                        worker.stop()
                    worker = self._of_thread[threading.get_ident()] = Worker()
            outcome = worker.run(job)
            if not worker.ended_in_doubt:
                break
        return outcome

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            for worker in self._of_thread.values():
                worker.stop()
