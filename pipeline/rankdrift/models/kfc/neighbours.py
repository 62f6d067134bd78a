"""The neighbour search: every point of the window, by its distance from a query."""

import numpy as np
from numpy.typing import NDArray

from rankdrift.models._compile import kernel, routine
from rankdrift.models.kfc.arrays import Floats, Indices, Singles, unsigned
from rankdrift.models.lanes import load, store, zeros

Entries = NDArray[np.uint64]  # a sort key, then an index, in 32 bits each

BLOCK = 32
"""The points whose distances are summed at once."""

_FARTHEST = 1e17  # squares of coordinates must fit single precision
_DIGIT_BITS = 8
_DIGITS = 1 << _DIGIT_BITS


@kernel
def scaled(feature: float, centre: float, factor: float) -> float:
    """A feature as a coordinate of the search."""
    return min(max((feature - centre) * factor, -_FARTHEST), _FARTHEST)


def empty_points(features: int, columns: int) -> Singles:
    """Zeros, padded to fours of features and to blocks of columns that start on a cache line."""
    shape = -(-features // 4) * 4, -(-columns // BLOCK) * BLOCK
    cells = np.zeros(shape[0] * shape[1] + BLOCK, np.float32)
    first = -cells.ctypes.data // cells.itemsize % BLOCK
    return cells[first : first - BLOCK].reshape(shape)


@kernel
def squared_distances(
    query: Floats, frame: Floats, points: Singles, start: int, count: int
) -> Singles:
    """To the `count` columns from `start`, of points laid out by `empty_points`."""
    at = np.zeros(len(points), np.float32)
    for j in range(len(query)):
        at[j] = scaled(query[j], frame[0, j], frame[1, j])
    distances = np.empty(points.shape[1], np.float32)
    for block in range(start - start % BLOCK, start + count, BLOCK):
        _sum_squares(points, at, unsigned(block), distances)
    return distances[start : start + count]


@routine
def _sum_squares(points: Singles, at: Singles, block: np.uint64, distances: Singles) -> None:
    total = zeros(BLOCK, np.float32)
    for j in range(0, len(points), 4):
        w = load(points[j][block:], total) - at[j]
        x = load(points[j + 1][block:], total) - at[j + 1]
        y = load(points[j + 2][block:], total) - at[j + 2]
        z = load(points[j + 3][block:], total) - at[j + 3]
        total += (w * w + x * x) + (y * y + z * z)
    store(distances[block:], total)


@kernel
def nearest_first(distances: Singles) -> Indices:
    """A stable argsort of non-negative floats, whose bits sort as integers do.

    A radix sort on the leading two digits leaves little for an insertion sort to mend. Where the
    distances crowd so that it leaves much, the radix sort runs again on all digits.
    """
    keys = distances.view(np.uint32)
    count = len(keys)
    lowest, highest = np.uint32(2**32 - 1), np.uint32(0)
    for i in range(count):
        lowest = min(lowest, np.uint32(keys[i] - 1))  # wraps past zeros, which stretch the range
        highest = max(highest, keys[i])
    lowest = min(lowest, highest)
    bits = 0
    while (highest - lowest) >> bits:
        bits += 1

    entries, spare = np.empty(count, np.uint64), np.empty(count, np.uint64)
    for i in range(count):
        entries[i] = unsigned(max(keys[i], lowest) - lowest) << unsigned(32) | unsigned(i)
    for first_bit in (max(bits - 2 * _DIGIT_BITS, 0), 0):
        for shift in range(32 + first_bit, 32 + bits, 2 * _DIGIT_BITS):
            _sort_by_two_digits(entries, unsigned(shift), spare)
        if _mend(entries):
            break
    order = np.empty(count, np.uint32)
    for i in range(count):
        order[i] = np.uint32(entries[i])
    return order


@kernel
def _sort_by_two_digits(entries: Entries, shift: np.uint64, spare: Entries) -> None:
    low, high = np.zeros(_DIGITS, np.uint32), np.zeros(_DIGITS, np.uint32)
    mask, next_shift = unsigned(_DIGITS - 1), unsigned(_DIGIT_BITS)
    for i in range(len(entries)):
        digits = entries[i] >> shift
        low[digits & mask] += 1
        high[digits >> next_shift & mask] += 1
    below_low = below_high = 0
    for digit in range(_DIGITS):
        low[digit], below_low = below_low, below_low + low[digit]
        high[digit], below_high = below_high, below_high + high[digit]
    _scatter(entries, shift, low, spare)
    _scatter(spare, shift + next_shift, high, entries)


@routine
def _scatter(entries: Entries, shift: np.uint64, places: Indices, result: Entries) -> None:
    for i in range(len(entries)):
        entry = entries[i]
        bucket = entry >> shift & unsigned(_DIGITS - 1)
        at = places[bucket]
        places[bucket] = at + 1
        result[at] = entry


@kernel
def _mend(entries: Entries) -> bool:
    """An insertion sort that gives up once it has made four moves an entry."""
    moves_left, largest = 4 * len(entries), unsigned(0)
    for i in range(len(entries)):
        entry = entries[i]
        if entry >= largest:
            largest = entry
            continue
        at = i
        while at and entries[at - 1] > entry:
            entries[at] = entries[at - 1]
            at -= 1
        entries[at] = entry
        moves_left -= i - at
        if moves_left < 0:
            return False
    return True
