"""One stage as it travels to a worker, and how it is computed there."""

import pickle
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from patchbench.errors import DataError, PluginError, Skip
from patchbench.running import machine
from patchbench.running.cache import CacheError
from patchbench.running.sources import Reach, Source, files_read_by
from patchbench.running.store import Provenance, Store, short
from patchbench.stages import Stopwatch
from patchbench.stages.graph import Inline, Keyed, Later
from patchbench.stages.seeds import seed_global_generators


@dataclass(frozen=True)
class Session:
    """What all the jobs of a run share."""

    store: Store
    sources: Mapping[str, Source]
    search_path: tuple[str, ...]
    harness: str
    """The digest of the patchbench that made the keys."""


@dataclass(frozen=True)
class Stored:
    """Stands for the result of a stage among a job's arguments."""

    key: str


class Job(NamedTuple):
    key: str = ""
    call: bytes = b""
    """A pickled `Inline`. Only the process that runs it may open it, for opening it imports plugins."""
    reach: Reach = {}  # noqa: RUF012
    inherited: Provenance = Provenance()
    session: str = ""
    """The file that holds its `Session`."""
    timeout: float | None = None
    memory: int | None = None
    of_plugin: bool = False
    """Then a `DataError` is that plugin's failure, and does not end the run."""


class Outcome(NamedTuple):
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
        seed_global_generators(0)  # A similarity is built here, and must be the same for every stage.
        arguments = resolve(call.arguments, store)
        seed_global_generators(arguments.get("seed", 0))
        with Stopwatch() as watch:
            value = call.function(**arguments)
    except Skip as skip:
        return Outcome("skipped", cause=str(skip))
    provenance = Provenance(
        {**job.inherited.seconds, short(job.key): watch.seconds},
        {**job.inherited.files, **files_read_by(job.reach)},
        machine.description(),
    )
    store.write(job.key, value, provenance)
    return Outcome("ok", provenance)


def failure(error: BaseException, job: Job) -> Outcome:
    if isinstance(error, CacheError) or (isinstance(error, DataError) and not job.of_plugin):
        return Outcome("fatal", cause=str(error))
    trace = "".join(traceback.format_exception(error))
    if isinstance(error, PluginError):
        return Outcome("failed", cause=str(error), traceback=trace, culprit=error.culprit)
    kind = "It ran out of memory. MemoryError" if isinstance(error, MemoryError) else type(error).__name__
    return Outcome("failed", cause=f"{kind}: {error}".removesuffix(": "), traceback=trace)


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
