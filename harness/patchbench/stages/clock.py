"""Timing that leaves out imports and compilation, which are costs of the installation and not of a method.

Like ``timeit``, it leaves out the garbage collector too, which may spend 0.1 s on the objects of other stages.
"""

import gc
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ContextDecorator
from importlib.abc import SourceLoader
from importlib.machinery import ExtensionFileLoader, ModuleSpec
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

    pause = _Pause(announce)

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            pause.__enter__()

        def on_end(self, _: object) -> None:
            pause.__exit__()

    event.register("numba:compiler_lock", Listener())
    gc.callbacks.append(pause.while_collecting)
    sys.meta_path.insert(0, _PausingFinder(pause))


class _Pause(ContextDecorator):
    """The clocks stand still within it. It may be nested, and ignores other threads and forks."""

    def __init__(self, announce: Callable[[bool], None]) -> None:
        self._announce, self._depth = announce, 0
        self._owner = os.getpid(), threading.get_ident()

    def __enter__(self) -> None:
        if self._owner == (os.getpid(), threading.get_ident()):
            self._depth += 1
            if self._depth == 1:
                self._start = time.perf_counter()
                self._announce(True)

    def __exit__(self, *_: object) -> None:
        global _loading
        if self._owner == (os.getpid(), threading.get_ident()):
            self._depth -= 1
            if self._depth == 0:
                _loading += time.perf_counter() - self._start
                self._announce(False)

    def while_collecting(self, phase: str, _: object) -> None:
        global _loading
        if phase == "start":
            self._collection = time.perf_counter()
        elif not self._depth:
            _loading += time.perf_counter() - self._collection


class _PausingFinder:
    """Finds what the other finders do, and has its loader pause the clocks."""

    def __init__(self, pause: _Pause) -> None:
        self._pause = pause
        self._seeking: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name in self._seeking:  # Asked in turn, by this finder or by another like it.
            return None
        self._seeking.add(name)
        try:
            with self._pause:
                finders = (each for each in sys.meta_path if hasattr(each, "find_spec"))
                spec = next(filter(None, (each.find_spec(name, path, target) for each in finders)), None)
        finally:
            self._seeking.discard(name)
        loader: Any = spec and spec.loader
        if isinstance(loader, SourceLoader | ExtensionFileLoader) and "exec_module" not in vars(loader):
            for step in ("create_module", "exec_module"):
                setattr(loader, step, self._pause(getattr(loader, step)))
        return spec
