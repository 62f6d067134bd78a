"""The ways kernels are compiled.

None uses fastmath, which would let the same ballots give other bits on another processor.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])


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
    """Let kernels call a function that allocates nothing.

    Counting references to its array arguments would cost more than most of these do.
    """
    jitable = register_jitable(error_model="numpy", _nrt=False, no_cfunc_wrapper=True)
    return jitable(function)


def inlined(function: F) -> F:
    """As `routine`, for one that returns views, which only works once it is part of its caller."""
    return cast(F, numba.njit(inline="always")(function))


def entry_point(compiled: Any, *example: object) -> Any:
    """A kernel's machine code for arguments like these. Calling it checks no types."""
    return compiled.compile(tuple(map(numba.typeof, example)))


def _compile(function: F, **options: Any) -> F:
    try:
        return cast(F, numba.njit(cache=True, error_model="numpy", **options)(function))
    except RuntimeError:  # No folder can be written, so each process compiles for itself.
        return cast(F, numba.njit(error_model="numpy", **options)(function))
