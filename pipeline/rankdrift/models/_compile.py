"""The one way kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile with numba, cached on disk.

    No fastmath: state must come out bit for bit the same on every worker's processor.
    """
    return cast(F, numba.njit(cache=True, error_model="numpy")(function))


def long_kernel(function: F) -> F:
    """As `kernel`, but releases the GIL, for work that runs beside a Kafka client."""
    return cast(F, numba.njit(cache=True, error_model="numpy", nogil=True)(function))
