"""Bounds how much a file may expand, so that a small file cannot keep the machine busy."""

from collections.abc import Callable
from typing import NamedTuple

from rankdrift.errors import UsageError


class Limit(NamedTuple):
    """Any file may expand to `least`, and a larger one to `per_byte` for each byte of its own."""

    least: int
    per_byte: int


# Each `least` takes some seconds to read, and allows as many rows as a sheet of Excel has. Random
# votes between just two items, which compress best of all, stay under each `per_byte`.
# "cells" are those that are written out, and "table cells" are rows times columns.
LIMITS = {
    "rows": Limit(2_000_000, 8),
    "bad rows": Limit(250_000, 2),
    "cells": Limit(20_000_000, 50),
    "table cells": Limit(20_000_000, 50),
    "items and features": Limit(5_000_000, 10),
    "bytes": Limit(250_000_000, 200),
}

MAX_CELLS = 50_000
"""The cells of one row. Excel allows 16,384, and detection takes some seconds at this many."""

_NO_SEPARATORS = bytes(set(range(256)) - set(b",;\t|>="))
_UNPACK = "Save it uncompressed, with only the rows and columns that are needed"


class FileBudget:
    """Counts what a file expands to. `size` gives the file's own bytes that have been read."""

    def __init__(self, size: Callable[[], int]) -> None:
        self._size = size
        self._spent = dict.fromkeys(LIMITS, 0)

    def spend(self, unit: str, amount: int, advice: str = _UNPACK) -> None:
        """Raises `UsageError`, with the advice, once the unit's limit is passed."""
        self._spent[unit] += amount
        spent, (least, per_byte) = self._spent[unit], LIMITS[unit]
        if spent > least and spent > per_byte * self._size():
            raise UsageError(
                f"expands past the limit of {least:,} {unit}, or {per_byte} for each byte of a "
                f"larger file. {advice}"
            )

    def spend_text(self, text: bytes, advice: str = _UNPACK) -> None:
        """The text is not parsed yet, so whatever may be a separator counts as a cell."""
        self.spend("bytes", len(text), advice)
        self.spend("cells", len(text.translate(None, _NO_SEPARATORS)), advice)
