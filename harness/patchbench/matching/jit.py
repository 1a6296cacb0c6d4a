"""Numba's compiler, with a disk cache that is never stale and never needs a writable install."""

import gc
import hashlib
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numba
from numba.core import caching, codegen, compiler
from numba.core.registry import cpu_target
from numba.core.typing import templates
from numba.extending import lower_builtin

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
        if numba.config.DISABLE_JIT:
            return function
        dispatcher = numba.njit(**{"nogil": True, "error_model": "numpy", **options})(function)
        dispatcher.compile = _without_collecting()(dispatcher.compile)
        with suppress(RuntimeError):  # No source file or no writable folder: compile in every process.
            dispatcher._cache = _Cache(function)
        return cast(Function, dispatcher)

    return compile_lazily if function is None else compile_lazily(function)


def kernel(function: Function) -> Function:
    """`compiled`, for a function that allocates nothing, and so need count no references."""
    return compiled(_nrt=False, no_cfunc_wrapper=True)(function)


def subroutine(function: Function) -> Function:
    """Let kernels call a plain function that allocates nothing. Their cache holds it.

    Numba would optimise and assemble it alone, again within each of its callers, and again for each constant that it
    is called with. This way it is translated once for each signature, and becomes machine code only within a kernel.
    """

    @cache
    def translated(*kinds: Any) -> Any:
        flags = compiler.Flags()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.nrt, flags.error_model = False, "numpy"
        typing, target = cpu_target.typing_context, cpu_target.target_context
        library = _Unfinished(target.codegen(), function.__name__)
        return compiler.compile_extra(typing, target, function, kinds, None, flags, {}, library)

    class Typing(templates.AbstractTemplate):  # type: ignore[misc]
        key = staticmethod(function)

        def generic(self, given: Any, _: Any) -> Any:
            return translated(*map(numba.types.unliteral, given)).signature

    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = translated(*signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, values)

    templates.infer_global(function, numba.types.Function(Typing))
    lower_builtin(function, numba.types.VarArg(numba.types.Any))(call)
    return function


class _Unfinished(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Code that is only ever linked into other code."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._final_module.data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@contextmanager
def _without_collecting() -> Iterator[None]:
    """The garbage collector would spend a sixth of the compiler's time on objects that all live until it ends."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _digest_of_sources(folder: Path) -> str:
    digest = hashlib.sha256()
    for file in [Path(__file__), *sorted(folder.glob("*.py"))]:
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
    """A cache that cannot be read or written costs a compilation, and nothing else."""

    _impl_class = _Storage

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except (OSError, EOFError, pickle.UnpicklingError):
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        from filelock import FileLock

        # Numba numbers its files, so two processes could save different code under one name.
        with suppress(OSError), FileLock(Path(self.cache_path) / "lock"):
            super().save_overload(signature, result)
