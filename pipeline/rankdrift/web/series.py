"""A stream's past in bounded memory: its history or alerts, and its prediction errors."""

from array import array
from bisect import bisect_left, bisect_right
from itertools import compress

import numpy as np

from rankdrift.messages.outputs import Checked, Prediction

MOST_POINTS = 2500

_DAY_MS = 86_400_000
_ENTRY_BYTES = 60  # This is what Python adds to each entry.
_MOST_ERRORS, _WIDEST_SPACING = 240, 256


class Series:
    """Packed messages in the order of their offsets, each with its event time."""

    __slots__ = ("offsets", "size", "times", "values")

    def __init__(self) -> None:
        self.offsets, self.times = array("q"), array("q")
        self.values: list[bytes] = []
        self.size = 0

    def add(self, offset: int, time: int, value: bytes) -> None:
        self.offsets.append(offset)
        self.times.append(time)
        self.values.append(value)
        self.size += len(value) + _ENTRY_BYTES

    def start_at(self, offset: int) -> None:
        if count := bisect_left(self.offsets, offset):
            self._keep([index >= count for index in range(len(self.values))])

    def shorten(self, size: float, most: int, *, evenly: bool) -> None:
        """To about `size` bytes and `most` entries: by thinning, or else from the start."""
        count = len(self.values)
        if (allowed := min(int(count * size / max(self.size, 1)), most)) < count:
            newest = [index >= count - allowed for index in range(count)]
            self._keep(thinned(self.times, allowed) if evenly and allowed > 3 else newest)

    def between(self, offset: int, since: int, until: int) -> list[tuple[int, int, bytes]]:
        entries = zip(self.offsets, self.times, self.values, strict=True)
        return [entry for entry in entries if entry[0] >= offset and since <= entry[1] <= until]

    def _keep(self, kept: list[bool]) -> None:
        self.offsets = array("q", compress(self.offsets, kept))
        self.times = array("q", compress(self.times, kept))
        self.values = list(compress(self.values, kept))
        self.size = sum(map(len, self.values)) + _ENTRY_BYTES * len(self.values)


def thinned(times: "array[int] | list[int]", most: int) -> list[bool]:
    """Which to keep: the first, the newest quarter, and of the rest the last in each span.

    Spans are halves of larger ones, so thinning again only drops points of those that were kept.
    They follow the calendar, so a day's or a year's last point stays while there is room for it.
    """
    if len(times) <= most:
        return [True] * len(times)
    recent = most // 4
    older = _calendar_keys(np.array(times[1 : len(times) - recent], np.int64))

    def ends_a_span(bits: int) -> np.ndarray:
        return np.append(np.diff(older >> bits) != 0, True)

    bits = bisect_right(range(63), False, key=lambda n: ends_a_span(n).sum() < most - recent)
    return [True, *ends_a_span(bits).tolist(), *[True] * recent]


def _calendar_keys(ends: np.ndarray) -> np.ndarray:
    """The last instant of each period, in bit fields: quarter, month, day and part of the day."""
    days, ms = np.divmod(ends - 1, _DAY_MS)
    months = days.astype("M8[D]").astype("M8[M]")
    quarter, month = np.divmod(months.astype(np.int64), 3)
    day = days - months.astype("M8[D]").astype(np.int64)
    keys: np.ndarray = quarter << 34 | month << 32 | day << 27 | (ms << 27) // _DAY_MS
    return keys


class Errors:
    """KFC's error and the constant ranking's, at evenly spaced recent checked predictions."""

    __slots__ = ("_latest", "_pairs", "_spacing", "count")

    def __init__(self) -> None:
        self.count, self._spacing = 0, 1
        self._pairs = array("f")
        self._latest: tuple[float, ...] = ()

    def add(self, message: Prediction | Checked, *, outdated: bool) -> None:
        if message.error is None or message.constant_error is None:
            return
        if not outdated:
            self._latest = message.error, message.constant_error
        if message.distance is None:
            return
        self.count += 1
        if self.count % self._spacing:
            return
        self._pairs.extend((message.error, message.constant_error))
        if len(self._pairs) < 2 * _MOST_ERRORS:
            return
        if self._spacing == _WIDEST_SPACING:
            del self._pairs[:2]
        else:
            self._pairs = array("f", compress(self._pairs, [0, 0, 1, 1] * _MOST_ERRORS))
            self._spacing *= 2

    def describe(self) -> dict[str, object]:
        values = [round(value, 4) for value in (*self._pairs, *self._latest)]
        return {
            "type": "errors",
            "predictions": min(self.count, (len(values) // 2) * self._spacing) or self.count,
            "error": values[::2],
            "constant_error": values[1::2],
        }
