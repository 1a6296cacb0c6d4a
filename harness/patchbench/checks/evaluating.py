"""Computing a graph of stages in this process, with results that pass through a store as they do in a run."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cloudpickle

from patchbench.checks.rig import contents
from patchbench.errors import PluginError
from patchbench.running.jobs import Stored, resolve
from patchbench.running.store import Provenance, Store
from patchbench.stages import Stage
from patchbench.stages.graph import Inline, replace_stages


def evaluate(stages: Sequence[Stage]) -> list[Any]:
    """The result of each. Unlike a run, it leaves the global generators unseeded, so that their use shows."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        store, done = Store(Path(folder)), dict[Stage, Stored]()

        def stored(stage: Stage) -> Stored:
            if stage not in done:
                arguments = replace_stages(stage.arguments, stored)
                call = cloudpickle.loads(cloudpickle.dumps(Inline(stage.function, arguments)))
                before, value = contents(call), resolve(call, store)
                if contents(call) != before:
                    raise PluginError(f"In the stage '{stage.name}' it changed an array that it was given.")
                done[stage] = Stored(f"{len(done):04}")
                store.write(done[stage].key, value, Provenance())
            return done[stage]

        return [store.read(stored(stage).key) for stage in stages]
