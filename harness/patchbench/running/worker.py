"""Running jobs one at a time in a process, which is replaced when a job crashes it, hangs or eats its memory."""

import pickle
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

from patchbench.running.cache import GIB
from patchbench.running.jobs import Job, Outcome
from patchbench.running.process import Process, ending

_POLL_SECONDS = 0.05
_CENSUS_SECONDS = 0.5
"""How often a job's own processes are looked for."""
_LOADING_SECONDS = 600
"""What imports and compiling may take beside a stage's timeout."""
_KILLED = -9, -15


@dataclass
class _Attempt:
    """A job in hand, as the watchdog sees it."""

    job: Job
    began: float = field(default_factory=time.monotonic)
    spent: float = 0.0
    censuses: int = 0
    descendants: int = 0
    """The bytes that its processes held at the last census."""
    verdict: Outcome | None = None


class Worker:
    def __init__(self) -> None:
        self.in_doubt = False
        """Its end says nothing against the job: it was killed from outside, or earlier jobs may hold its memory."""
        self._process = Process()
        self._attempt: _Attempt | None = None
        self._started = self._ticking = False
        self._jobs = 0
        threading.Thread(target=self._watch, daemon=True).start()

    @property
    def alive(self) -> bool:
        return self._process.status is None

    def run(self, job: Job) -> Outcome:
        self._attempt = attempt = _Attempt(job)
        self._jobs += 1
        process = self._process
        try:
            with suppress(OSError):  # If it has died, its replies say so.
                process.requests.write(pickle.dumps(job))
                process.requests.flush()
            while not isinstance(message := pickle.load(process.replies), Outcome):
                self._started, self._ticking = self._started or message, message
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            return self._post_mortem(attempt)
        finally:
            self._attempt = None
        return message._replace(output=process.output())

    def stop(self) -> None:
        self._process.kill()

    def _watch(self) -> None:
        last = time.monotonic()
        while True:
            time.sleep(_POLL_SECONDS)
            before, last = last, time.monotonic()
            if not self.alive:
                self.stop()  # With all that it started.
                return
            if attempt := self._attempt:
                attempt.spent += self._ticking * (last - max(before, attempt.began))
                if verdict := self._overrun(attempt, last - attempt.began):
                    attempt.verdict = verdict
                    self._process.interrupt()

    def _overrun(self, attempt: _Attempt, age: float) -> Outcome | None:
        timeout, memory = attempt.job.timeout, attempt.job.memory
        if memory and age > (attempt.censuses + 1) * _CENSUS_SECONDS:
            attempt.censuses, attempt.descendants = (
                attempt.censuses + 1,
                self._process.memory_of_descendants(),
            )
        if memory and (used := self._process.memory() + attempt.descendants) > memory:
            cause = f"It ran out of memory: {used / GIB:.1f} GiB, of {memory / GIB:.1f} (--memory)."
            return Outcome("failed", cause=cause)
        if timeout and max(attempt.spent, age - _LOADING_SECONDS) > timeout:
            return Outcome("timeout", cause=f"It took over {timeout:g} s (--timeout).")
        return None

    def _post_mortem(self, attempt: _Attempt) -> Outcome:
        self._process.wait()
        self.stop()
        status, output = self._process.status or 0, self._process.output()
        if attempt.verdict:
            self.in_doubt = attempt.verdict.status == "failed" and self._jobs > 1
            return attempt.verdict._replace(traceback=output)
        self.in_doubt = status in _KILLED
        if not self._started:
            return Outcome("fatal", cause=f"A worker could not start ({ending(status)}).\n{output}")
        hint = " The system does that when memory runs out." if status == -9 else ""
        return Outcome("failed", cause=f"It crashed its process ({ending(status)}).{hint}", traceback=output)


class Workers:
    """As many as there are threads that run jobs at once, started when first needed."""

    def __init__(self) -> None:
        self._all: set[Worker] = set()
        self._idle: list[Worker] = []
        self._lock = threading.Lock()
        self._stopped = False

    def start(self, count: int) -> None:
        """Ahead of their jobs, so that they import while this process plans."""
        with self._lock, suppress(OSError):  # A job will meet that error again, and report it.
            for _ in range(count):
                self._idle.append(self._new())

    def run(self, job: Job) -> Outcome:
        for fresh in (False, True):
            with self._lock:
                if self._stopped:
                    return Outcome("fatal", cause="The run was stopped.")
                self._idle = [each for each in self._idle if each.alive]
                try:
                    worker = self._idle.pop() if self._idle and not fresh else self._new()
                except OSError as error:
                    return Outcome("fatal", cause=f"A worker could not start: {error}")
            outcome = worker.run(job)
            with self._lock:
                self._idle.append(worker)
            if not worker.in_doubt:
                break
        return outcome

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            for worker in self._all:
                worker.stop()

    def _new(self) -> Worker:
        self._all = {each for each in self._all if each.alive} | {worker := Worker()}
        return worker
