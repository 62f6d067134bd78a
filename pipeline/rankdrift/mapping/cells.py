"""Reading items and ranks from cells."""

import re
from collections.abc import Callable

from rankdrift.mapping.errors import BadRowError, quoted
from rankdrift.mapping.numbers import to_rank

Row = tuple[int, list[str]]
"""A line number, and cells without the space around them."""

# A column of integer ids with a gap in it comes out of pandas as floats.
_FLOAT_ID = re.compile(r"[0-9]+\.0")


class Cells:
    """`missing` cells mean no answer. `note` gets a topic and a remark on what was passed over."""

    def __init__(
        self,
        missing: frozenset[str] = frozenset(),
        note: Callable[[str, str], None] = lambda *_: None,
        *,
        zero_based: bool = False,
    ) -> None:
        self.missing = missing | {""}
        self._note = note
        self._zero_based = zero_based

    def item(self, cell: str, line: int) -> str | None:
        if cell not in self.missing:
            return cell[:-2] if cell[-1] == "0" and _FLOAT_ID.fullmatch(cell) else cell
        if cell:
            remark = f"cells such as {quoted(cell)} (line {line}) are read as empty (see --missing)"
            self._note("missing", remark)
        return None

    def rank(self, cell: str, line: int) -> float | None:
        if cell in self.missing:
            return None
        rank = to_rank(cell)
        if rank == 0 and not self._zero_based:
            raise BadRowError("rank 0", "pass --zero-based if it is the best, or --missing 0")
        if rank is None or rank < 0:
            self._note(
                "unclassified",
                f"items with a rank such as {quoted(cell)} (line {line}) are not classified, "
                "and are left out of their ballot",
            )
            return None
        return rank
