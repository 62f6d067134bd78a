"""Finds the layout with two items and a winner in each row."""

from rankdrift.errors import UsageError
from rankdrift.files.options import FileOptions
from rankdrift.files.problems import quoted
from rankdrift.files.tables.layouts import Cells, Orderings, Pairs, is_tie
from rankdrift.files.tables.numbers import is_number
from rankdrift.files.tables.table import Table, mostly, words

_WINNER = r"winner( id| name)?|won|preferred|chosen"
_LOSER = r"loser( id| name)?|lost|rejected"
_SIDES = [("left", "right"), ("first", "second"), ("a", "b"), ("1", "2"), ("home", "away")]


def find_pairs(table: Table, options: FileOptions, read: Cells) -> Pairs | Orderings | None:
    """A winner beside a loser is an ordering of two."""
    asked = options.layout == "pairs" or options.winner_column
    winners = table.named(_WINNER)
    if not asked and (options.layout or not winners):
        return None
    if not options.winner_column and not options.columns:
        for ending in (" name", "", " id"):
            pair = table.named(f"(winner|chosen){ending}") + table.named(f"({_LOSER}){ending}")
            if len(pair) == 2 and pair[0] in winners and pair[1] not in winners:
                return Orderings(pair)
    winner = table.choose(options.winner_column, "--winner-column", winners, "the winner")
    decided = [
        cells
        for _, cells in table.sample
        if cells[winner] not in read.missing and not is_tie(cells[winner])
    ]
    if options.columns:
        columns = table.columns(options.columns, "--columns")
    else:
        columns = _compared_columns(table, winner, decided)
    if len(columns) != 2 or winner in columns:
        raise UsageError(
            f"has a winner in {table.names([winner])}; name the two columns that hold the items "
            "with --columns LEFT,RIGHT, or pass another --layout"
        )
    left, right = columns
    if not decided or mostly(cells[winner] in (cells[left], cells[right]) for cells in decided):
        return Pairs(left, right, winner)
    sides = _sides(table.header[left], table.header[right])
    unknown = [cells[winner] for cells in decided if words(cells[winner]) not in sides]
    # With a 0 about, 1 may mean either side.
    if "0" in unknown or 4 * len(unknown) > len(decided):
        raise UsageError(
            f"a winner such as {quoted(min(unknown))} does not say which of "
            f"{table.names(columns)} won; write the item, its column's name, left, right or tie"
        )
    return Pairs(left, right, winner, sides)


def _compared_columns(table: Table, winner: int, decided: list[list[str]]) -> list[int]:
    """The columns that winners point at: by their item, their name, or a word of their name."""
    others = [column for column in range(len(table.header)) if column != winner]
    said = {words(cells[winner]) for cells in decided}
    said |= {word for pair in _SIDES if said & set(pair) for word in pair}
    names = {column: words(table.header[column]) for column in others}
    for found in (
        [column for column in others if names[column] in said],
        [column for column in others if said & set(names[column].split())],
        [column for column in others if any(cells[column] == cells[winner] for cells in decided)],
        others if len(others) == 2 else [],
    ):
        if len(found) > 2:  # home_team and away_team, rather than home_score and away_score
            found = [c for c in found if not mostly(map(is_number, table.cells(c)))]
        if len(found) == 2:
            return _left_first(table, found)
    return []


def _left_first(table: Table, columns: list[int]) -> list[int]:
    first = set(words(table.header[columns[0]]).split())
    return columns[::-1] if any(right in first for _, right in _SIDES) else columns


def _sides(left: str, right: str) -> dict[str, int]:
    """Words for each side. The columns' own names overrule the usual words."""
    names = words(left), words(right)
    own = [set(name.split()) for name in names]
    sides = {word: side for pair in _SIDES for side, word in enumerate(pair)}
    for side in (0, 1):
        sides |= dict.fromkeys([names[side], *(own[side] - own[1 - side])], side)
    return sides
