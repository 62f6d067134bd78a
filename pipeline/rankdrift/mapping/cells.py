"""Reading items, ranks and scores from cells."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

from rankdrift.mapping.errors import BadRowError, quoted
from rankdrift.mapping.numbers import to_rank, to_value
from rankdrift.mapping.text import words
from rankdrift.settings.sources import Best, Unfinished

Row = tuple[int, list[str]]
"""A line number, and cells without the space around them."""

# A column of integer ids with a gap in it comes out of pandas as floats.
_FLOAT_ID = re.compile(r"[0-9]+\.0")
_UNFINISHED = re.compile(
    r"(dnf|d n f|did not finish|unfinished|dsq|dq|disq\w*|nc|not classified|r|ret|rtd|retired|d|ex"
    r"|excluded|wd|withdrew|withdrawn|ab|abandoned|otl|cut|mc|ocs|pu|pulled up|fell|forfeit\w*"
    r"|last|quit|crash\w*|accident)( .*)?"
)
_NON_STARTER = re.compile(r"(dns|dnq|dnpq?|dnc|did not (start|\w*qualify|play)|absent)( .*)?")
# Races give the winner's time, and then gaps such as `+5.2` or `+1 lap`. No race takes this long.
_BEHIND = 1e9
_LAPS_BEHIND = re.compile(r"\+ ?(\d{1,4}) laps?", re.IGNORECASE)


@dataclass
class Cells:
    """How a table spells its cells.

    `missing` cells mean no answer, and `byes` stand for no opponent. With a `best` end, values
    are any numbers or durations. Without one they are ranks. `note` gets a topic and a remark on
    what was passed over.
    """

    missing: frozenset[str] = frozenset([""])
    byes: frozenset[str] = frozenset()
    best: Best | None = None
    unfinished: Unfinished | None = None
    zero_based: bool = False
    decimal: str = "point"
    note: Callable[[str, str], None] = lambda *_: None

    def item(self, cell: str, line: int) -> str | None:
        if cell not in self.missing:
            return cell[:-2] if cell[-1] == "0" and _FLOAT_ID.fullmatch(cell) else cell
        if cell:
            remark = f"cells such as {quoted(cell)} (line {line}) are read as empty (see --missing)"
            self.note("missing", remark)
        return None

    def rank(self, cell: str, line: int) -> float | None:
        """A number that is lower for the better item, or None if the item is left out."""
        if cell in self.missing:
            return None
        if self.best:
            # In golf, `E` is level with par.
            if (value := 0 if cell == "E" else to_value(cell, self.decimal)) is not None:
                return -value if self.best == "highest" else value + _BEHIND * (cell[0] == "+")
            if laps := _LAPS_BEHIND.fullmatch(cell):
                return _BEHIND * (1 + int(laps[1]))
        elif (rank := to_rank(cell)) == 0 and not self.zero_based:
            raise BadRowError("rank 0", "pass --zero-based if it is the best, or --missing 0")
        elif rank is not None and rank >= 0:
            return rank
        if is_unfinished(cell):
            return self.unfinished_rank
        self.note(
            "unclassified",
            f"items with a result such as {quoted(cell)} (line {line}) are left out of their "
            "ballot",
        )
        return None

    @property
    def unfinished_rank(self) -> float | None:
        return None if self.unfinished == "out" else math.inf


def is_unfinished(cell: str) -> bool:
    return bool(_UNFINISHED.fullmatch(words(cell)))


def is_non_starter(cell: str) -> bool:
    return bool(_NON_STARTER.fullmatch(words(cell)))
