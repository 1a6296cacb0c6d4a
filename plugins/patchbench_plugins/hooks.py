"""The entry point, through which this package registers as any other would."""

from types import ModuleType

import patchbench


@patchbench.hookimpl
def patchbench_collect(module: ModuleType) -> list[patchbench.Plugin]:
    if module.__name__ != __name__:
        return []
    return patchbench.plugins_in("patchbench_plugins")
