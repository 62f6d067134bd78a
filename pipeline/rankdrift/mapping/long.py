"""The layout with one row per ballot and item, as in race results."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from rankdrift.mapping.cells import Cells, Row, is_non_starter
from rankdrift.mapping.errors import BadRowError, quoted
from rankdrift.mapping.layouts import by_rank
from rankdrift.mapping.numbers import to_outcome
from rankdrift.mapping.teams import team_text
from rankdrift.mapping.verdicts import LEFT, RIGHT, TIE, Verdict
from rankdrift.messages.inputs import WireRanking

RankedSide = tuple[float | None, str, Row]
"""A side's rank, its item or team, and its first row."""

_POINTS: dict[int | None, float] = {LEFT: 1, RIGHT: 0, TIE: 0.5}


@dataclass(frozen=True)
class Long:
    """Rows that agree in the `ballot` columns are one ballot, and those of one `team` are a side.

    A row has its `rank`, or else `winner` and `loser` say how it did: with a mark, with a word such
    as `won`, or by naming one item or team. A row with a `status` and no rank did not finish.
    """

    ballot: list[int]
    item: int
    rank: int | None = None
    winner: int | None = None
    loser: int | None = None
    team: int | None = None
    status: int | None = None
    verdict: Verdict | None = None
    """The user's own words for a win, a loss and a draw."""

    @property
    def columns(self) -> list[int]:
        others = self.rank, self.winner, self.loser, self.team, self.status
        return [*self.ballot, self.item, *(column for column in others if column is not None)]

    def entry(self, row: Row, read: Cells) -> RankedSide:
        """The row as a side of its own."""
        line, cells = row
        item = read.item(cells[self.item], line)
        if item is None or item in read.byes:
            raise BadRowError("a bye is no game" if item else "no item", column=self.item)
        if self.rank is None:
            return None, item, row
        rank = read.rank(cells[self.rank], line)
        if rank is None and self.status is not None and cells[self.status] not in read.missing:
            started = not (is_non_starter(cells[self.status]) or is_non_starter(cells[self.rank]))
            rank = read.unfinished_rank if started else None
        return rank, item, row

    def ranked_sides(self, rows: Sequence[Row], read: Cells) -> list[RankedSide]:
        entries = [self.entry(row, read) for row in rows]
        if self.rank is None:
            won, lost = (self._outcomes(rows, column, read) for column in (self.winner, self.loser))
            # Rows that are all alike are a draw only if they say so.
            if set(won) | set(lost) <= {0}:
                raise BadRowError("no winner", column=self.winner)
            entries = [(lost[n] - won[n], item, row) for n, (_, item, row) in enumerate(entries)]
        if self.team is None:
            return entries
        teams: defaultdict[object, list[RankedSide]] = defaultdict(list)
        for alone, entry in enumerate(entries):
            team = entry[2][1][self.team]
            teams[alone if team in read.missing else team].append(entry)
        sides = []
        for members in teams.values():
            ranks, items, (first, *_) = zip(*members, strict=True)
            if len(given := set(ranks) - {None}) > 1:
                raise BadRowError("a team's members have different results", column=self.team)
            sides.append((given.pop() if given else None, team_text(items), first))
        return sides

    def ranking(self, rows: Sequence[Row], read: Cells) -> WireRanking:
        return by_rank((rank, side) for rank, side, _ in self.ranked_sides(rows, read))

    def _outcomes(self, rows: Sequence[Row], column: int | None, read: Cells) -> list[float]:
        if column is None:
            return [0] * len(rows)
        said = {cells[column] for _, cells in rows} - read.missing
        for names in (self.item, self.team) if len(said) == 1 else ():
            if names is not None and any(named := [cells[names] in said for _, cells in rows]):
                return [*map(float, named)]
        outcomes = {cell: self._outcome(cell) for cell in said}
        if unknown := [cell for cell, outcome in outcomes.items() if outcome is None]:
            raise BadRowError("unknown result", quoted(min(unknown)), column)
        return [outcomes.get(cells[column]) or 0 for _, cells in rows]

    def _outcome(self, cell: str) -> float | None:
        return _POINTS.get(self.verdict(cell)) if self.verdict else to_outcome(cell)
