"""Timing that leaves out imports and compilation, which are costs of the installation and not of a method."""

import importlib
import os
import threading
import time
from collections.abc import Callable
from typing import Any, Self

_loading = 0.0


class Stopwatch:
    """``with Stopwatch() as watch: ...`` sets ``watch.seconds``."""

    seconds = 0.0

    def __enter__(self) -> Self:
        self._start = time.perf_counter() - _loading
        return self

    def __exit__(self, *_: object) -> None:
        self.seconds = time.perf_counter() - _loading - self._start


def stop_clocks_while_loading(announce: Callable[[bool], None]) -> None:
    """Make every stopwatch skip this thread's imports and Numba's compiling. `announce` hears them start and end."""
    from numba.core import event

    here = os.getpid(), threading.get_ident()

    class Listener(event.Listener):  # type: ignore[misc]
        depth = 0

        def on_start(self, _: Any = None) -> None:
            if here == (os.getpid(), threading.get_ident()):
                self.depth += 1
                if self.depth == 1:
                    self.start = time.perf_counter()
                    announce(True)

        def on_end(self, _: Any = None) -> None:
            global _loading
            if here == (os.getpid(), threading.get_ident()):
                self.depth -= 1
                if self.depth == 0:
                    _loading += time.perf_counter() - self.start
                    announce(False)

    event.register("numba:compiler_lock", listener := Listener())
    # Python has no hook around an import. Every form of import loads a new module through this function.
    machinery: Any = importlib.import_module("importlib._bootstrap")
    load = machinery._find_and_load

    def load_off_the_clock(*arguments: Any) -> Any:
        listener.on_start()
        try:
            return load(*arguments)
        finally:
            listener.on_end()

    machinery._find_and_load = load_off_the_clock
