"""The ways kernels are compiled and cached.

None uses fastmath, which would let the same ballots give other bits on another processor.
"""

import hashlib
import inspect
import pickle
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import overload_method, register_jitable

from rankdrift.models.lanes import type_of

F = TypeVar("F", bound=Callable[..., Any])


class _RoutineLibrary(JITCodeLibrary):  # type: ignore[misc]
    """A routine's LLVM code, which only a kernel that links it optimises and makes machine code."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _RoutineCompiler(Compiler):  # type: ignore[misc]
    """Saves a quarter of the compiling, which numba would spend on code that nothing calls."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        context = self.state.targetctx
        self.state.library = _RoutineLibrary(context.codegen(), "routine")
        # numba wants a distinct built-in function for each routine, but uses it only as a key.
        context.get_executable = lambda *_: [].copy


# Counting references to array arguments would cost more than most routines do.
_ROUTINE = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "pipeline_class": _RoutineCompiler,
}


def kernel(function: F) -> F:
    """Compile with numba, cached on disk."""
    return _compile(function)


def long_kernel(function: F) -> F:
    """As `kernel`, but releases the GIL, for work that runs beside a Kafka client."""
    return _compile(function, nogil=True)


def short_kernel(function: F) -> F:
    """As `kernel`, for one that allocates nothing. Its arrays then cost far less to pass."""
    return _compile(function, _nrt=False)


def routine(function: F) -> F:
    """Let kernels call a function that allocates nothing. It becomes part of its caller."""
    return cast(F, register_jitable(forceinline=True, **_ROUTINE)(function))


def method(declared: F) -> F:
    """Let kernels call the method of this name, as a routine, on any named tuple that has it."""

    def choose(owner: Any, *_: Any) -> Any:
        return getattr(owner.instance_class, declared.__name__, None)

    choose.__signature__ = inspect.signature(declared)  # type: ignore[attr-defined]
    options = {"jit_options": _ROUTINE | {"forceinline": True}, "strict": False}
    overload_method(numba.types.BaseNamedTuple, declared.__name__, **options)(choose)
    return declared


def entry_point(function: F, *example: object, allocates: bool = False) -> F:
    """A routine's machine code for arguments like these, whose records may hold lanes.

    Calling it checks no types, which saves microseconds: pass only arguments like the example.
    """
    signature = tuple(map(type_of, example))
    # Its own cache file, or two processes that compile two signatures could swap their code.
    twin = FunctionType(function.__code__, function.__globals__)
    twin.__qualname__ += "_" + hashlib.sha256(str(signature).encode()).hexdigest()[:8]
    return cast(F, _compile(cast(Any, twin), _nrt=allocates).compile(signature))


def when_compiling(
    begin: Callable[[], None], end: Callable[[], None]
) -> AbstractContextManager[object]:
    """Inside this, they are called around each kernel or routine that is not cached. Those nest."""

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            begin()

        def on_end(self, _: object) -> None:
            end()

    return cast(AbstractContextManager[object], event.install_listener("numba:compile", Listener()))


def _compile(function: F, **options: Any) -> F:
    try:
        compiled = numba.njit(cache=True, error_model="numpy", **options)(function)
    except RuntimeError:  # No folder can be written, so each process compiles for itself.
        return cast(F, numba.njit(error_model="numpy", **options)(function))
    # numba looks at the kernel's own file alone, and would miss a change in what it calls.
    # It has no public way to say more, which is why pyproject.toml bounds its version.
    index = compiled._cache._cache_file
    index._source_stamp = index._source_stamp, _source_digest(function.__module__)
    index.load, index.save = _optional(index.load), _optional(index.save)
    return cast(F, compiled)


def _optional(access: Callable[..., Any]) -> Callable[..., Any]:
    """A cache that is full, read-only, unreadable or cut short costs only the compiling."""

    def guarded(*arguments: Any) -> Any:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            return access(*arguments)

    return guarded


@cache
def _source_digest(module: str) -> str:
    """A digest of what a module's kernels can call: the shared modules, and its own model.

    No model imports another, so a change to one leaves the others compiled.
    """
    models = Path(__file__).parent
    model = module.removeprefix(f"{__package__}.").partition(".")[0]
    sources = sorted([*models.glob("*.py"), *(models / model).rglob("*.py")])
    return hashlib.sha256(b"\0".join(path.read_bytes() for path in sources)).hexdigest()
