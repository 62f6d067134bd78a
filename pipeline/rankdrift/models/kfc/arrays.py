"""The array types that are particular to KFC's kernels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankdrift.models.arrays import Integers

Singles = NDArray[np.float32]
Votes = NDArray[np.int16]
Buffer = Any  # an `array.array` or a NumPy array, which a kernel reads alike
Weights = NDArray[np.int32]
Indices = NDArray[np.uint32]

# An unsigned index spares numba its test for negative ones, which stops loops from vectorising.
unsigned = np.uint64


def taken_or_filled(
    array: NDArray[Any], places: Integers, fill: float = 0, axis: int = 0
) -> NDArray[Any]:
    """What was in these places along an axis, with `fill` for each -1."""
    shape = *array.shape[:axis], 1, *array.shape[axis + 1 :]
    padded = np.concatenate([array, np.full(shape, fill, array.dtype)], axis)
    return np.ascontiguousarray(padded.take(places, axis))
