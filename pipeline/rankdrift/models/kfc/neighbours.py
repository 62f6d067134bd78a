"""The neighbour search: every point of the window, by its distance from a query."""

import math

import numpy as np
from numpy.typing import NDArray

from rankdrift.models.arrays import Flags, Floats
from rankdrift.models.compiling import kernel, routine
from rankdrift.models.kfc.arrays import Indices, Singles, unsigned
from rankdrift.models.lanes import Lanes, load, maximum, minimum, store, where, zeros

Entries = NDArray[np.uint64]  # a sort key, then an index, in 32 bits each

BLOCK = 32
"""The points whose distances are summed at once."""

AT, WEIGHT, CAP, ABSENT, MEAN = range(5)
"""A feature's terms: the query's coordinate, its weight (0 if missing), the largest gap, the gap to
a missing value, and the mean, which stands in for a missing value."""

CATEGORY_GAP = 2.0
"""Different categories are as far apart as the two values of an even boolean, standardised."""

_NO_CATEGORY = -2.0
FARTHEST = 1e17  # The squares of coordinates must fit single precision.
_DIGIT_BITS = 8
_DIGITS = 1 << _DIGIT_BITS


@kernel
def scaled(feature: float, centre: float, factor: float) -> float:
    """A feature as a coordinate of the search."""
    if math.isnan(feature):
        return feature
    return min(max((feature - centre) * factor, -FARTHEST), FARTHEST)


def empty_points(features: int, columns: int) -> Singles:
    """Zeros, padded to blocks of columns that start on a cache line."""
    shape = features, -(-columns // BLOCK) * BLOCK
    cells = np.zeros(shape[0] * shape[1] + BLOCK, np.float32)
    first = -cells.ctypes.data // cells.itemsize % BLOCK
    return cells[first : first - BLOCK].reshape(shape)


@kernel
def terms_of(query: Floats, frame: Floats, categorical: Flags, weights: Floats) -> Singles:
    """The query's terms, by feature. A missing number is about as far as a random one."""
    terms = np.zeros((len(query), 5), np.float32)
    for j in range(len(query)):
        term, mean = terms[j], _NO_CATEGORY if categorical[j] else frame[2, j]
        term[AT], term[MEAN] = mean, mean
        if not math.isnan(query[j]):
            term[AT], term[WEIGHT] = scaled(query[j], frame[0, j], frame[1, j]), weights[j]
            term[CAP] = CATEGORY_GAP if categorical[j] else math.inf
            term[ABSENT] = CATEGORY_GAP / 2 if categorical[j] else math.hypot(term[AT] - mean, 0.8)
    return terms


@kernel
def distances(terms: Singles, points: Singles, start: int, count: int, squared: bool) -> Singles:
    """From the query to the `count` columns from `start`, of points laid out by `empty_points`.

    The sum of the weighted gaps, or of their squares.
    """
    sums = np.empty(points.shape[1], np.float32)
    for block in range(start - start % BLOCK, start + count, BLOCK):
        total = zeros(BLOCK, np.float32)
        for j in range(len(points)):
            gap = _gap(load(points[j][unsigned(block) :], total), terms[j])
            total += (gap * gap if squared else gap) * terms[j, WEIGHT]
        store(sums[unsigned(block) :], total)
    return sums[start : start + count]


@routine
def _gap(values: Lanes, terms: Singles) -> Lanes:
    gap = maximum(values - terms[AT], terms[AT] - values)
    return where(gap >= 0, minimum(gap, terms[CAP]), terms[ABSENT])


@kernel
def nearest_first(distances: Singles) -> Indices:
    """A stable argsort of non-negative floats, whose bits sort as integers do.

    A radix sort on the leading two digits leaves little for an insertion sort to do. Where the
    distances crowd so that it leaves much, the radix sort runs again on all digits.
    """
    keys = distances.view(np.uint32)
    count = len(keys)
    lowest, highest = np.uint32(2**32 - 1), np.uint32(0)
    for i in range(count):
        lowest = min(lowest, np.uint32(keys[i] - 1))  # 0 wraps, or it would widen the range.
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
        if _insertion_sort(entries):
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
def _insertion_sort(entries: Entries) -> bool:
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
