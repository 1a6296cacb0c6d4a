"""Timing that leaves out compilation, which is a cost of the installation and not of a method."""

import time
from collections.abc import Callable
from typing import Any, Self

_compiling = 0.0


class Stopwatch:
    """``with Stopwatch() as watch: ...`` sets ``watch.seconds``."""

    seconds = 0.0

    def __enter__(self) -> Self:
        self._start = time.perf_counter() - _compiling
        return self

    def __exit__(self, *_: object) -> None:
        self.seconds = time.perf_counter() - _compiling - self._start


def stop_clocks_while_compiling(announce: Callable[[bool], None]) -> None:
    """Make every stopwatch skip Numba's compiling and cache loading. `announce` hears it start and end."""
    from numba.core import event

    class Listener(event.Listener):  # type: ignore[misc]
        depth = 0

        def on_start(self, _: Any) -> None:
            self.depth += 1
            if self.depth == 1:
                self.start = time.perf_counter()
                announce(True)

        def on_end(self, _: Any) -> None:
            global _compiling
            self.depth -= 1
            if self.depth == 0:
                _compiling += time.perf_counter() - self.start
                announce(False)

    event.register("numba:compiler_lock", Listener())
