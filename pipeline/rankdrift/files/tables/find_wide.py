"""Finds the layouts with one row per ballot and one column per position or item.

A row of small numbers reads equally well as ranks and as an ordering, and the two are each
other's inverse. So numbers are taken for ranks only under headers that name items.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from os.path import commonprefix

from rankdrift.errors import UsageError
from rankdrift.files.options import FileOptions
from rankdrift.files.tables.find_duels import MEASURES, opponents
from rankdrift.files.tables.find_positions import list_column, orderings, position_columns
from rankdrift.files.tables.table import Table, mostly
from rankdrift.mapping.errors import quoted
from rankdrift.mapping.layouts import CastVotes, Lists, Orderings, Ranks
from rankdrift.mapping.numbers import to_rank
from rankdrift.mapping.text import words

_NOT_AN_ITEM = (
    r"|(.* )?id|index|unnamed \d+|no|nr|row|n|respondent|voter|user|judge|participant|subject"
    r"|ballot|age|gender|sex|group|wave|week|round|season|year|count|votes|weight|finished"
)
_PODIUM = r"gold|silver|bronze|best|worst|top|bottom|last|runner up|(most|least)( .*)?"
_QUESTION_END = re.compile(r" - |\[|: ")
_FEW_ROWS = 10


def find_wide(
    table: Table, free: list[int], options: FileOptions
) -> Orderings | Lists | CastVotes | Ranks | None:
    """`free` holds the columns that have no other role."""
    given = table.columns(options.columns, "--columns") if options.columns else None
    if options.item_separator:
        holding = [c for c in free if mostly(options.item_separator in x for x in table.cells(c))]
        if given is None and len(holding) != 1:
            raise UsageError("--item-separator needs --columns, to name the column of rankings")
        return Lists(given or holding, options.item_separator)
    if given and len(given) == 1 and (lists := list_column(table, given, chosen=True)):
        return lists

    positions = position_columns(table, given or free)
    if given and len(positions) < len(given):
        positions = []
    if options.layout == "orderings":
        return orderings(table, given or positions or _all_of(table, free))
    ranks = given or _rank_columns(table, free)
    if options.layout == "ranks":
        return _ranks(table, ranks or _all_of(table, free), checked=bool(ranks and not given))

    if positions and not _holds_small_numbers(table, positions):
        return orderings(table, given or positions)
    if not ranks or not _holds_small_numbers(table, ranks):
        return None if given else list_column(table, free)
    if not given and _measure_a_duel(table, ranks):
        raise UsageError(
            f"{table.names(ranks)} look like results, not like items. Pass --columns LEFT,RIGHT "
            "for a duel's items, with --score-columns LEFT,RIGHT or --winner-column"
        )
    podium = len(set(ranks) & set(table.named(_PODIUM))) > 1
    if positions or podium or (_numbered(table, ranks) and not _are_labels(table, ranks)):
        bare = table.header_line and all(name.isdigit() for name in table.header)
        raise UsageError(
            f"the numbers in {table.names(positions or ranks)} may be ranks or orderings. Pass "
            "--layout ranks if each column is an item and holds its rank, or --layout orderings "
            "if each column is a position and holds an item"
            + (" (and --no-header if the first row is a ballot)" if bare else "")
        )
    if _rank_rows(table, ranks):
        return _ranks(table, ranks, checked=True)
    return None if given else list_column(table, free)


def label_ranking_features(table: Table) -> list[int]:
    """The features of the label-ranking benchmarks' form: A1..Ad, then ranks in L1..Lm."""
    features = table.by_number(table.named(r"(a|x|f|attr|feature) \d+"))
    return features if len(table.named(r"(l|label) \d+")) > 1 else []


def _are_labels(table: Table, columns: list[int]) -> bool:
    return bool(label_ranking_features(table)) and set(columns) == set(table.named(r"l \d+"))


def _measure_a_duel(table: Table, columns: list[int]) -> bool:
    measures = set(columns) & set(table.named(MEASURES))
    return len(measures) == len(columns) or (
        (len(columns) <= 3 or len(measures) > 1) and bool(opponents(table, columns))
    )


def _items(table: Table, columns: list[int]) -> list[str]:
    """The columns' names, without the question that a survey puts before each."""
    labels = [table.labels[column] for column in columns]
    ends = [*_QUESTION_END.finditer(commonprefix(labels))]  # noqa: RUF071 (of text)
    if not ends or len(labels) < 2:
        return [table.header[column] for column in columns]
    closing = "]" * (ends[-1][0] == "[")
    return [label[ends[-1].end() :].removesuffix(closing).strip() for label in labels]


def _ranks(table: Table, columns: list[int], *, checked: bool) -> Ranks:
    items = _items(table, columns)
    for item, uses in Counter(items).items():
        if not item or uses > 1:
            raise UsageError(f"a column of ranks needs a name of its own, not {quoted(item)}")
    return Ranks(columns, items, len(items)) if checked else Ranks(columns, items)


def _all_of(table: Table, free: list[int]) -> list[int]:
    """With a layout but no --columns, every column must look like a part of the ranking."""
    values = {column: set(table.cells(column)) for column in free}
    columns_with = Counter(value for cells in values.values() for value in cells)
    for column, cells in values.items():
        if cells and len(table.sample) > 1 and all(columns_with[cell] == 1 for cell in cells):
            raise UsageError(
                f"the column {table.names([column])} shares no value with the others; "
                "name those that hold the ranking with --columns"
            )
    return free


def _numbered(table: Table, columns: list[int]) -> bool:
    """Whether the names differ only in a count from 0 or 1, and so may name no item."""
    counts, stems = [], set()
    for parts in (words(item).split() for item in _items(table, columns)):
        numbers = [(n, rank) for n, part in enumerate(parts) if (rank := to_rank(part)) is not None]
        if not numbers:
            return False
        index, number = numbers[-1]
        counts.append(number)
        stems.add((*parts[:index], *parts[index + 1 :]))
    return len(stems) == 1 and min(counts) <= 1


def _holds_small_numbers(table: Table, columns: list[int]) -> bool:
    ranks = (to_rank(x) for c in columns for x in table.cells(c) if x not in table.missing)
    return mostly(
        rank is not None and rank <= len(table.header) and rank % 0.5 == 0 for rank in ranks
    )


def _rank_columns(table: Table, free: list[int]) -> list[int]:
    """Columns of ranks, with any empty ones among them: items that the sample has not ranked."""
    others = set(table.named(_NOT_AN_ITEM))
    small = [c for c in free if _holds_small_numbers(table, [c]) and table.header[c]]
    empty = [c for c in free if table.header[c] and table.missing.issuperset(table.cells(c))]
    if question := _ranking_question(table, sorted(small + empty)):
        return question
    columns = [c for c in small if c not in others]
    if not _rank_rows(table, columns) and _rank_rows(table, small, exactly=True):
        columns = small
    if len(columns) < 2:
        return []
    return sorted(columns + [c for c in empty if c > columns[0] and c not in others])


def _ranking_question(table: Table, among: list[int]) -> list[int]:
    """The columns of a survey's one question whose answers are rankings."""
    questions: defaultdict[str, list[int]] = defaultdict(list)
    for column in among:
        if end := _QUESTION_END.search(table.labels[column]):
            questions[table.labels[column][: end.start()]].append(column)
    found = [group for group in questions.values() if len(group) > 1 and _rank_rows(table, group)]
    if len(found) > 1:
        ranges = (f"{table.header[group[0]]}..{table.header[group[-1]]}" for group in found[:10])
        raise UsageError(
            f"holds several rankings; choose with --columns {' or '.join(map(repr, ranges))}"
        )
    return found[0] if found else []


def _rank_rows(table: Table, columns: list[int], *, exactly: bool = False) -> bool:
    """Whether rows look like rankings, and not like ratings or ranks with a stray column."""
    rows = []
    for _, cells in table.sample:
        given = (to_rank(cells[c]) for c in columns if cells[c] not in table.missing)
        if positive := sorted(rank for rank in given if rank and rank > 0):
            rows.append(positive)
    strict = sum(len(set(ranks)) == len(ranks) for ranks in rows)
    if mostly(map(_is_ranking, rows)) and 2 * strict >= len(rows):
        return True
    # People skip ranks. But if it takes just one column to explain the gaps, that one is no item.
    return (
        not exactly
        and mostly(ranks[0] == 1 and ranks[-1] <= len(columns) + 1 for ranks in rows)
        and 3 * strict >= len(rows)
        and not any(
            _rank_rows(table, [c for c in columns if c != odd], exactly=True)
            for odd in (columns[0], columns[-1])
            if len(table.cells(odd)) == len(table.sample) > _FEW_ROWS
        )
    )


def _is_ranking(ranks: Sequence[float]) -> bool:
    """Sorted ranks without a gap, with ties counted as 1 2 2 3, 1 2 2 4 or 1 2.5 2.5 4."""
    ends = {rank: position for position, rank in enumerate(ranks, 1)}
    return all(dense <= rank <= ends[rank] for dense, rank in enumerate(ends, 1))
