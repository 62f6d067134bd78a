"""Sides that have several members.

Layouts know nothing of teams. A team passes through them as one item, whose text is the JSON list
of its members, and gets its name once the ballot is made.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from rankdrift.mapping.cells import Cells, Row
from rankdrift.mapping.text import split, to_json
from rankdrift.messages.inputs import BallotMessage, ItemId


@dataclass(frozen=True)
class Teams:
    """`members` has, for the column of each side, the columns that hold its members.

    A cell holds one member, a list of them, or several with a `separator` between. The cells of
    `pointers`, such as the winner's, may name a side by its own cell or by any of its members.
    """

    members: dict[int, list[int]] = field(default_factory=dict)
    separator: str | None = None
    pointers: tuple[int, ...] = ()

    def joined(self, row: Row, read: Cells) -> Row:
        """The row with each side's whole team in that side's cell."""
        line, cells = row
        joined = cells.copy()
        for side, columns in self.members.items():
            texts = (text for column in columns for text in split(cells[column], self.separator))
            members = [item for text in texts if (item := read.item(text, line))]
            joined[side] = team_text(members)
            for pointer in self.pointers:
                named = {read.item(text, line) for text in split(cells[pointer], self.separator)}
                if cells[pointer] and (cells[pointer] == cells[side] or named <= {*members}):
                    joined[pointer] = joined[side]
        return line, joined

    def name_sides(self, ballot: BallotMessage) -> None:
        """Give each team of the ballot a short name, and list its members under `teams`."""
        names: dict[ItemId, str] = {}
        teams: dict[str, list[ItemId]] = {}

        def named(side: ItemId) -> ItemId:
            if side not in names and len(members := split(str(side), self.separator)) > 1:
                names[side] = f"team {len(names) + 1}"
                teams[names[side]] = [*members]
            return names.get(side, side)

        ballot.ranking = [
            [*map(named, entry)] if isinstance(entry, list) else named(entry)
            for entry in ballot.ranking
        ]
        ballot.teams = teams or None
        ballot.home = names.get(ballot.home, ballot.home)
        ballot.covariates = ballot.covariates and {
            name: {names.get(side, side): value for side, value in (values or {}).items()}
            for name, values in ballot.covariates.items()
        }


def team_text(members: Iterable[str]) -> str:
    """The same text in whatever order the members come. A team of one is just that item."""
    ordered = sorted(members)
    return to_json(ordered) if len(ordered) > 1 else "".join(ordered)
