"""Finds the layouts with one row per ballot and one column per position or item.

A row of small numbers reads equally well as ranks and as an ordering, and the two are each
other's inverse. So numbers are taken for ranks only under headers that name items.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

from rankdrift.errors import UsageError
from rankdrift.files.options import FileOptions
from rankdrift.files.problems import quoted
from rankdrift.files.tables.layouts import Cells, Orderings, Ranks
from rankdrift.files.tables.numbers import to_rank
from rankdrift.files.tables.table import Table, mostly, words

_POSITION_STEM = re.compile(
    r"|(.* )?(rank(ed|ing)?|pos(ition)?|place|choice|pref(erence)?|top|pick|priority)"
)
_NOT_AN_ITEM = (
    r"|(.* )?id|index|unnamed \d+|no|nr|row|n|respondent|voter|user|judge|participant|subject"
    r"|ballot|age|gender|sex|group|wave|week|round|season|year|count|votes|weight"
)
_PODIUM = r"gold|silver|bronze|best|worst|top|bottom|last|runner up|(most|least)( .*)?"


def find_wide(
    table: Table, free: list[int], options: FileOptions, read: Cells
) -> Orderings | Ranks | None:
    """`free` holds the columns that have no other role."""
    given = table.columns(options.columns, "--columns") if options.columns else None
    if options.item_separator:
        holding = [c for c in free if mostly(options.item_separator in x for x in table.cells(c))]
        if given is None and len(holding) != 1:
            raise UsageError("--item-separator needs --columns, to name the column of rankings")
        return Orderings(given or holding, options.item_separator)

    positions = _position_columns(table, given or free)
    if given and len(positions) < len(given):
        positions = []
    if options.layout == "orderings":
        return Orderings(given or positions or _all_of(table, free))
    ranks = given or _rank_columns(table, free, read)
    if options.layout == "ranks":
        return _ranks(table, ranks or _all_of(table, free), checked=bool(ranks and not given))

    if positions and not _holds_small_numbers(table, positions, read):
        return Orderings(given or positions)
    if not ranks or not _holds_small_numbers(table, ranks, read):
        return None
    podium = len(set(ranks) & set(table.named(_PODIUM))) > 1
    if positions or podium or (_numbered(table, ranks) and not _are_labels(table, ranks)):
        raise UsageError(
            f"the numbers in {table.names(positions or ranks)} may be ranks or orderings. Pass "
            "--layout ranks if each column is an item and holds its rank, or --layout orderings "
            "if each column is a position and holds an item"
            + (" (and --no-header if the first row is a ballot)" if _bare(table) else "")
        )
    return _ranks(table, ranks, checked=True) if _rank_rows(table, ranks, read) else None


def label_ranking_features(table: Table) -> list[int]:
    """The features of the label-ranking benchmarks' form: A1..Ad, then ranks in L1..Lm."""
    features = table.by_number(table.named(r"(a|x|f|attr|feature) \d+"))
    return features if len(table.named(r"(l|label) \d+")) > 1 else []


def _are_labels(table: Table, columns: list[int]) -> bool:
    return bool(label_ranking_features(table)) and set(columns) == set(table.named(r"l \d+"))


def _bare(table: Table) -> bool:
    return bool(table.header_line) and all(name.isdigit() for name in table.header)


def _ranks(table: Table, columns: list[int], *, checked: bool) -> Ranks:
    items = [table.header[column] for column in columns]
    for item in items:
        if not item or items.count(item) > 1:
            raise UsageError(f"a column of ranks needs a name of its own, not {quoted(item)}")
    return Ranks(columns, items, len(items)) if checked else Ranks(columns, items)


def _all_of(table: Table, free: list[int]) -> list[int]:
    """With a layout but no --columns, every column must look like a part of the ranking."""
    values = {column: set(table.cells(column)) for column in free}
    for column, own in values.items():
        others = (theirs for other, theirs in values.items() if other != column)
        if own and len(table.sample) > 1 and all(own.isdisjoint(theirs) for theirs in others):
            raise UsageError(
                f"the column {table.names([column])} shares no value with the others; "
                "name those that hold the ranking with --columns"
            )
    return free


def _number_and_stem(name: str) -> tuple[float, str] | None:
    """`Rank 3` and `3rd choice` are (3, "rank") and (3, "choice")."""
    parts = words(name).split()
    for index in reversed(range(len(parts))):
        if (number := to_rank(parts[index])) is not None:
            return number, " ".join(parts[:index] + parts[index + 1 :])
    return None


def _numbered(table: Table, columns: list[int]) -> bool:
    """Whether the names differ only in a count from 0 or 1, and so may name no item."""
    found = [_number_and_stem(table.header[column]) for column in columns]
    numbered = [entry for entry in found if entry]
    return (
        len(numbered) == len(columns)
        and len({stem for _, stem in numbered}) == 1
        and min(number for number, _ in numbered) <= 1
    )


def _position_columns(table: Table, among: list[int]) -> list[int]:
    families: defaultdict[str, list[tuple[float, int]]] = defaultdict(list)
    for column in among:
        entry = _number_and_stem(table.header[column])
        if entry and _POSITION_STEM.fullmatch(entry[1]):
            families[entry[1]].append((entry[0], column))
    found = [
        [column for _, column in sorted(family)]
        for family in families.values()
        if len(family) > 1 and min(family)[0] <= 1
    ]
    if len(found) > 1 or any(len(dict(family)) < len(family) for family in families.values()):
        columns = sorted(column for family in families.values() for _, column in family)
        raise UsageError(f"{table.names(columns)} hold several rankings; choose with --columns")
    return found[0] if found else []


def _holds_small_numbers(table: Table, columns: list[int], read: Cells) -> bool:
    ranks = (to_rank(x) for c in columns for x in table.cells(c) if x not in read.missing)
    return mostly(
        rank is not None and rank <= len(table.header) and rank % 0.5 == 0 for rank in ranks
    )


def _rank_columns(table: Table, free: list[int], read: Cells) -> list[int]:
    """Columns of ranks, with any empty ones among them: items that the sample has not ranked."""
    others = set(table.named(_NOT_AN_ITEM))
    small = [c for c in free if _holds_small_numbers(table, [c], read) and table.header[c]]
    empty = [c for c in free if table.header[c] and read.missing.issuperset(table.cells(c))]
    columns = [c for c in small if c not in others]
    if not _rank_rows(table, columns, read) and _rank_rows(table, small, read):
        columns = small
    if len(columns) < 2:
        return []
    return sorted(columns + [c for c in empty if c > columns[0] and c not in others])


def _rank_rows(table: Table, columns: list[int], read: Cells) -> bool:
    """Whether rows look like rankings, and not like ratings or ranks with a stray column."""
    rows = [
        sorted(
            rank for c in columns if cells[c] not in read.missing and (rank := to_rank(cells[c]))
        )
        for _, cells in table.sample
    ]
    rows = [[rank for rank in ranks if rank > 0] for ranks in rows]
    rows = [ranks for ranks in rows if ranks]
    strict = sum(len(set(ranks)) == len(ranks) for ranks in rows)
    return mostly(map(_is_ranking, rows)) and 2 * strict >= len(rows)


def _is_ranking(ranks: Sequence[float]) -> bool:
    """Sorted ranks without a gap, with ties counted as 1 2 2 3, 1 2 2 4 or 1 2.5 2.5 4."""
    ends = {rank: position for position, rank in enumerate(ranks, 1)}
    return all(dense <= rank <= ends[rank] for dense, rank in enumerate(ends, 1))
