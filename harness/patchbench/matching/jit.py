"""Numba's compiler, with a disk cache that is never stale and never needs a writable install."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numba
from numba.core import caching

from patchbench.folders import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def compiled(function: Function, /) -> Function: ...
@overload
def compiled(**options: Any) -> Callable[[Function], Function]: ...
def compiled(function: Any = None, /, **options: Any) -> Any:
    """Like ``numba.njit``, with the GIL released and NumPy's rules for division by zero.

    The machine code is kept under the cache folder, and compiled again after an edit to any Python file
    beside the function's own. So keep a kernel and its callees in one folder.
    """

    def compile_lazily(function: Function) -> Function:
        dispatcher = numba.njit(**{"nogil": True, "error_model": "numpy", **options})(function)
        with suppress(RuntimeError):  # No source file or no writable folder: compile in every process.
            dispatcher._cache = _Cache(function)
        return cast(Function, dispatcher)

    return compile_lazily if function is None else compile_lazily(function)


def kernel(function: Function) -> Function:
    """`compiled`, for a function that allocates nothing, and so need count no references."""
    return compiled(_nrt=False, no_cfunc_wrapper=True)(function)


def subroutine(function: Function) -> Function:
    """A `kernel` that only other kernels call. Their cache holds it."""
    options = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))


@cache
def _digest_of_sources(folder: Path) -> str:
    digest = hashlib.sha256()
    for file in sorted(folder.glob("*.py")):
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]


class _Locator(caching.UserWideCacheLocator):  # type: ignore[misc]
    """One folder for each state of the sources, so that processes which run different ones never clash."""

    def get_cache_path(self) -> str:
        folder = Path(self._py_file).parent
        return str(cache_folder() / "numba" / f"{folder.name}-{_digest_of_sources(folder)}")

    def get_source_stamp(self) -> str:
        return _digest_of_sources(Path(self._py_file).parent)


class _Storage(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _Storage
