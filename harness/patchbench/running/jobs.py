"""One stage as it travels to a worker, and how it is computed there."""

import errno
import pickle
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from patchbench.errors import DataError, PluginError, Skip
from patchbench.running.sources import Scope, Source, files_read_by
from patchbench.running.store import Provenance, Store
from patchbench.stages import Stopwatch
from patchbench.stages.graph import Inline, Keyed, Later
from patchbench.stages.seeds import global_generators_seeded


@dataclass(frozen=True)
class Session:
    """What all the jobs of a run share."""

    store: Store
    sources: Mapping[str, Source]
    search_path: tuple[str, ...]


@dataclass(frozen=True)
class Stored:
    """Stands for the result of a stage among a job's arguments."""

    key: str


@dataclass(frozen=True)
class Job:
    key: str
    call: bytes
    """A pickled `Inline`. Only the process that runs it may open it, for opening it imports plugins."""
    modules: frozenset[Scope]
    """The local modules that it may run."""
    inherited: Provenance
    session: Path
    timeout: float | None = None
    memory: int | None = None
    of_plugin: bool = False
    """Then a `DataError` is that plugin's failure, and does not end the run."""


@dataclass(frozen=True)
class Outcome:
    status: Literal["ok", "skipped", "failed", "timeout", "fatal"]
    """``fatal`` is no plugin's fault, and ends the run."""
    provenance: Provenance | None = None
    cause: str = ""
    traceback: str = ""
    culprit: str | None = None
    output: str = ""
    """What the stage printed."""


def execute(job: Job, store: Store) -> Outcome:
    """Compute a stage and store its result. Its errors propagate."""
    call: Inline = pickle.loads(job.call)
    try:
        with global_generators_seeded(0):  # A similarity is built here, and must be the same for every stage.
            arguments = resolve(call.arguments, store)
        with global_generators_seeded(arguments.get("seed", 0)), Stopwatch() as watch:
            value = call.function(**arguments)
    except Skip as skip:
        return Outcome("skipped", cause=str(skip))
    provenance = Provenance(
        {**job.inherited.seconds, job.key: watch.seconds},
        {**job.inherited.files, **files_read_by(job.modules)},
    )
    try:
        store.write(job.key, value, provenance)
    except OSError as error:
        return Outcome("fatal", cause=cannot_write(store.folder, error))
    return Outcome("ok", provenance)


def failure(error: BaseException, job: Job) -> Outcome:
    if isinstance(error, DataError) and not job.of_plugin:
        return Outcome("fatal", cause=str(error))
    trace = "".join(traceback.format_exception(error))
    if isinstance(error, PluginError):
        return Outcome("failed", cause=str(error), traceback=trace, culprit=error.culprit)
    kind = "It ran out of memory. MemoryError" if isinstance(error, MemoryError) else type(error).__name__
    return Outcome("failed", cause=f"{kind}: {error}".removesuffix(": "), traceback=trace)


def cannot_write(folder: Path, error: OSError) -> str:
    full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    advice = "Free some space" if full else "Set PATCHBENCH_CACHE to a folder that you can write to"
    return (
        f"Cannot write to the cache {folder}: {error.strerror}. "
        f"{advice}; the same command then finishes what is missing."
    )


def resolve(value: Any, store: Store) -> Any:
    if isinstance(value, Stored):
        return store.read(value.key)
    if isinstance(value, Inline):
        return value.function(**resolve(value.arguments, store))
    if isinstance(value, Later):
        return lambda: resolve(value.value, store)
    if isinstance(value, Keyed):
        return value.value
    if type(value) in (list, tuple):
        return type(value)(resolve(item, store) for item in value)
    if type(value) is dict:
        return {name: resolve(item, store) for name, item in value.items()}
    return value
