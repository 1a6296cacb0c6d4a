"""What this computer has."""

import os
import platform
from functools import cache

from patchbench.running.cache import GIB


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def memory() -> int:
    import psutil

    return int(psutil.virtual_memory().total)


@cache
def description() -> tuple[tuple[str, str | int | None], ...]:
    """As a run folder records it."""
    from llvmlite.binding import get_host_cpu_name

    return (
        ("system", f"{platform.system()} {platform.machine()}"),
        ("processor", get_host_cpu_name()),
        ("cores", os.cpu_count()),
        ("memory_gib", round(memory() / GIB)),
    )
