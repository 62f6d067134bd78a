"""Finds the columns that hold positions, such as `1st choice`, or a whole ranking in each cell."""

import re
from collections import Counter, defaultdict

from rankdrift.files.questions import AmbiguousError, answer
from rankdrift.files.tables.table import Table, mostly
from rankdrift.mapping.layouts import CastVotes, Lists, Orderings, is_mark
from rankdrift.mapping.numbers import ORDINALS, to_rank
from rankdrift.mapping.text import LONGEST_NAME, words

_RANK_WORD = r"rank(?:ed|ing)?|pos(?:ition)?|place|choice|pref(?:erence)?|top|pick|priority"
_ORDINAL = "|".join([r"\d+(?:st|nd|rd|th)", *ORDINALS])
# In order of preference. Each has the position as its one group.
_POSITIONS = [
    re.compile(rf"^(\d+|{_ORDINAL})$"),
    re.compile(rf"\b({_ORDINAL}) (?:\w+ )?(?:{_RANK_WORD})\b"),
    re.compile(rf"\b(?:{_RANK_WORD}) (?:no |number )?(\d+|{_ORDINAL})\b"),
    re.compile(rf"\b(\d+) (?:{_RANK_WORD})$"),
]
_COLUMN_NUMBER = re.compile(rf"((?:\d|{_ORDINAL})[^()]*)\(\d+\)", re.IGNORECASE)
_SUBQUESTION = re.compile(r"(.*?)(?: ?\[([^\[\]]+)\]| - (.+))")
_ELECTORAL = r"(.* )?(precinct|ward|cvr|cast vote record|ballot (style|type)|tabulator)( .*)?"
_ARROWS = ("->", "→", ">")
_ORDER_WORD = r"(.* )?(rank\w*|order\w*|preferences?|ballot|priorit\w+)( .*)?"


def position_columns(table: Table, among: list[int]) -> list[int]:
    families: defaultdict[str, list[tuple[float, int]]] = defaultdict(list)
    for column in among:
        if entry := _position(table.header[column]) or _position(table.labels[column]):
            families[entry[1]].append((entry[0], column))
    found = [
        [column for _, column in sorted(family)]
        for family in families.values()
        if len(family) > 1 and min(family)[0] <= 1
    ]
    if len(found) > 1 or any(len(dict(family)) < len(family) for family in families.values()):
        columns = sorted(column for family in families.values() for _, column in family)
        raise AmbiguousError(
            f"{table.names(columns)} hold several rankings, of which --columns chooses one",
            [answer(f"{table.names(way, 3)} are meant", columns=table.text(way)) for way in found],
        )
    return found[0] if found else []


def _position(name: str) -> tuple[float, str] | None:
    """`Mayor, 3rd choice` is (3, "mayor choice")."""
    # Some elections number each column, as in `Choice 1 (45)`.
    said = words(_COLUMN_NUMBER.sub(r"\1", name[:LONGEST_NAME]))
    for pattern in _POSITIONS:
        if (match := pattern.search(said)) and (number := to_rank(match[1])) is not None:
            return number, said[: match.start(1)] + said[match.end(1) :]
    if (part := _SUBQUESTION.fullmatch(name[-LONGEST_NAME:])) and (
        number := to_rank(part[2] or part[3])
    ):
        return number, words(part[1])
    return None


def orderings(table: Table, columns: list[int]) -> Orderings | CastVotes:
    """Cast votes if the sample has repeats, ties or an election's marks, or else plain ones."""
    rows = [[row[c] for c in columns if row[c] not in table.missing] for _, row in table.sample]
    texts = {cell for row in rows for cell in row}
    alone = {text for text in texts if "|" not in text}
    barred = [{part.strip() for part in text.split("|")} for text in texts - alone]
    tie_mark = "|" if barred and mostly(bool(parts & alone) for parts in barred) else None
    repeats = sum(len(set(row)) < len(row) for row in rows)
    if tie_mark or repeats >= max(2, len(rows) / 50) or _is_election(table, columns):
        return CastVotes(columns, tie_mark if barred else "|")
    return Orderings(columns)


def _is_election(table: Table, columns: list[int]) -> bool:
    cells = {cell for column in columns for cell in table.cells(column)}
    return bool(table.named(_ELECTORAL)) or any("vote" in words(c) for c in filter(is_mark, cells))


def list_column(table: Table, among: list[int], *, chosen: bool = False) -> Lists | None:
    """The column whose cells each list recurring items in an order that looks meant.

    For one that the user has `chosen`, any list will do.
    """
    found = [layout for column in among if (layout := _as_lists(table, column, chosen))]
    if len(found) > 1:
        found = [lists for lists in found if table.is_named(lists.columns[0], _ORDER_WORD)] or found
    if len(found) > 1:
        table.choose(None, "columns", [lists.columns[0] for lists in found], "the ranking")
    return found[0] if found else None


def _as_lists(table: Table, column: int, chosen: bool) -> Lists | None:
    cells = table.cells(column)
    named = chosen or table.is_named(column, _ORDER_WORD)
    if mostly(cell.startswith("[") and "{" not in cell[:3] for cell in cells):
        separator = None
        lists = [re.findall(r'"[^"]*"|[^\s,\[\]"]+', cell) for cell in cells]
        if named:
            return Lists([column])
    else:
        marks = (
            mark
            for mark in (*_ARROWS, *";|,")
            if 2 * sum(mark in cell for cell in cells) > len(cells)
        )
        if (separator := next(marks, None)) is None:
            return None
        lists = [[p.strip() for p in cell.split(separator) if p.strip()] for cell in cells]
    uses = Counter(item for items in lists for item in items)
    recurring = len(lists) == 1 or 2 * len(uses) <= uses.total()
    # Ticked boxes come in the form's own order, and differ in number.
    complete = mostly(len(items) == len(uses) for items in lists)
    reordered = len({*map(tuple, lists)}) > len({*map(frozenset, lists)})
    if chosen or (recurring and (separator in _ARROWS or named or (complete and reordered))):
        return Lists([column], separator)
    return None
