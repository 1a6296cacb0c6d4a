"""A worker's process and all that it starts: how they begin, what memory they hold, and how they end.

It is a plain subprocess. The pools built on `multiprocessing` import the user's script again in each child, and
cannot start inside a Dask worker.
"""

import os
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress

import psutil

_ONE_THREAD = ["OMP", "OPENBLAS", "MKL", "NUMBA", "NUMEXPR"]
_ENVIRONMENT = {f"{library}_NUM_THREADS": "1" for library in _ONE_THREAD} | {
    "OPENCV_FOR_THREADS_NUM": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
    "PYTHONIOENCODING": "utf-8",
}
_MOST_OUTPUT = 20_000
_GUARD = ["/bin/sh", "-c", "read line; kill -s KILL 0"]
"""Kills its process group when its input closes, as it does however the run ends. A worker cannot do that for
itself while a plugin hangs in C code."""


class Process:
    """It reads `requests` and writes `replies`. What it prints is kept for `output`."""

    def __init__(self) -> None:
        self._guard: subprocess.Popen[bytes] | None = None
        self._killing = threading.Lock()
        self._log = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        if sys.platform != "win32":
            self._guard = subprocess.Popen(_GUARD, stdin=subprocess.PIPE, process_group=0)
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-u", "-c", "from patchbench.running.child import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=os.environ | _ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            # Either keeps Ctrl-C from it, which is the run's to hear.
            process_group=self._guard.pid if self._guard else None,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        assert self._child.stdin and self._child.stdout
        self.requests, self.replies = self._child.stdin, self._child.stdout

    @property
    def status(self) -> int | None:
        """Its exit status, or the negative of the signal that ended it. None while it lives."""
        return self._child.poll()

    def memory(self) -> int:
        """Resident bytes, less the pages of the cache that all workers share."""
        with suppress(psutil.Error):
            return _resident(psutil.Process(self._child.pid))
        return 0

    def memory_of_descendants(self) -> int:
        """What they hold alone, for a fork shares most of its pages. Finding them reads the table of processes."""
        total = 0
        for process in self._descendants():
            with suppress(psutil.Error):
                try:
                    total += process.memory_full_info().uss
                except psutil.AccessDenied:  # macOS tells that to root alone.
                    total += _resident(process)
        return total

    def interrupt(self) -> None:
        """Have it write where it is, and end."""
        if sys.platform != "win32":
            self._child.terminate()
            self.wait()
        self.kill()

    def wait(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(1)

    def kill(self) -> None:
        with self._killing:
            if sys.platform == "win32":
                for descendant in self._descendants() if self.status is None else ():
                    with suppress(psutil.Error):
                        descendant.kill()
            elif self._guard and self._guard.returncode is None:
                with suppress(OSError):
                    os.killpg(self._guard.pid, signal.SIGKILL)
            for process in filter(None, (self._child, self._guard)):
                process.kill()
                process.wait()
                for pipe in filter(None, (process.stdin, process.stdout)):
                    with suppress(OSError):
                        pipe.close()

    def output(self) -> str:
        """The end of what it has printed since the last call."""
        size = self._log.seek(0, os.SEEK_END)
        if not size:
            return ""
        self._log.seek(max(size - _MOST_OUTPUT, 0))
        text = self._log.read().decode(errors="replace").replace("\r\n", "\n")
        self._log.truncate(0)
        self._log.seek(0)
        return text

    def _descendants(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            return list(psutil.Process(self._child.pid).children(recursive=True))
        return []


def ending(status: int) -> str:
    """In words. Windows reports a crash as a status such as 0xc0000005."""
    if status >= 0:
        return f"exit status {status if status < 256 else hex(status)}"
    names = {each.value: each.name for each in signal.Signals}
    return f"{names.get(-status, f'signal {-status}')}, {signal.strsignal(-status)}"


def _resident(process: psutil.Process) -> int:
    usage = process.memory_info()
    return int(usage.rss - getattr(usage, "shared", 0))
