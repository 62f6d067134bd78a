"""A table whose sides are known, and what can then be told of its other columns."""

import re
from typing import NamedTuple

from rankdrift.files.tables.find_sides import Sides, twins
from rankdrift.files.tables.table import Table, mostly
from rankdrift.mapping.cells import Cells
from rankdrift.mapping.teams import Teams
from rankdrift.mapping.text import words
from rankdrift.mapping.verdicts import (
    OPPONENT,
    Verdict,
    is_flipped,
    is_tie,
    side_name,
    usual_verdict,
)


class Contest(NamedTuple):
    """A table and the sides of its games.

    A `separator` stands between the members in a cell, and `labels` hold the teams' own names.
    """

    table: Table
    sides: Sides
    separator: str | None = None
    labels: tuple[int, ...] = ()

    @property
    def columns(self) -> list[int]:
        return [*self.labels] or [side[0] for side in self.sides]

    @property
    def names(self) -> list[str]:
        names = [side_name([self.table.header[column] for column in side]) for side in self.sides]
        if len(names) == 2 and names[0] == names[1]:  # Side 1 is the one with `player1`.
            order = self.table.by_number(self.columns)
            return [f"{names[0]} {order.index(column) + 1}" for column in self.columns]
        return names

    @property
    def has_opponent(self) -> bool:
        """Whether each row is written from the left side's point of view."""
        return bool(re.search(rf"\b({OPPONENT})\b", words(self.names[1])))

    def names_a_side(self, column: int, *, always: bool = False) -> bool:
        """Whether the column's cells, mostly or `always`, are those of a side or its members."""
        teams = Teams(dict(zip(self.columns, self.sides, strict=True)), self.separator, (column,))
        read, sides = Cells(self.table.missing), self.columns
        decided = [cells for cells in self.table.answered(column) if not is_tie(cells[column])]
        rows = (teams.joined((0, cells), read)[1] for cells in decided[:500])
        naming = [cells[column] in (cells[side] for side in sides) for cells in rows]
        if always:
            return all(naming) and bool(naming)
        # A word for a draw that is not known here must not hide the winners.
        others = {cells[column] for cells, named in zip(decided, naming, strict=False) if not named}
        if len(others) == 1 and self.table.distinct([column]) > 3:
            return 2 * sum(naming) > len(naming)
        return mostly(naming)

    def states_a_side(self, column: int) -> bool:
        """Whether its cells are mostly words for a side or a tie, such as `left` or `1-0`."""
        verdict = self.verdict(column)
        return mostly(verdict(cells[column]) is not None for cells in self.table.answered(column))

    def verdict(self, column: int) -> Verdict:
        left, right = self.names
        return usual_verdict(left, right, self.table.header[column])

    @property
    def direction(self) -> int:
        """1 if the first of two sides is called so, as `home` or `a` is, and -1 if it is second."""
        return _direction(self.table, self.names, self.columns)

    def aligned(self, columns: list[int]) -> list[int]:
        """Columns such as `home_score,away_score`, in the order in which their sides come."""
        if len(self.sides) != 2 or len(columns) < 2:
            return columns
        names = [self.table.header[column] for column in columns[:2]]
        opposed = self.direction * _direction(self.table, names, columns[:2]) < 0
        return [columns[1], columns[0], *columns[2:]] if opposed else columns


def _direction(table: Table, names: list[str], columns: list[int]) -> int:
    pairs = [[pair.left, pair.right] for pair in twins(table)]
    by_name = is_flipped(names[1], names[0]) - is_flipped(names[0], names[1])
    return (columns in pairs) - (columns[::-1] in pairs) or by_name
