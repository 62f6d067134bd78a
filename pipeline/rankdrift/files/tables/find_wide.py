"""Finds the layouts with one row per ballot and one column per position or item.

A row of small numbers reads equally well as ranks and as an ordering, and the two are each
other's inverse. So numbers are taken for ranks only under headers that name items.
"""

import re
from collections import Counter, defaultdict
from os.path import commonprefix

from rankdrift.errors import UsageError
from rankdrift.files.options import FileOptions
from rankdrift.files.questions import AmbiguousError, answer
from rankdrift.files.tables.find_order import are_rankings, is_scale
from rankdrift.files.tables.find_positions import list_column, orderings, position_columns
from rankdrift.files.tables.find_sides import MEASURES, opponents
from rankdrift.files.tables.table import Table, mostly
from rankdrift.files.tables.transposing import SUMMARY
from rankdrift.mapping.cells import is_unfinished
from rankdrift.mapping.errors import quoted
from rankdrift.mapping.layouts import CastVotes, Lists, Orderings, Ranks
from rankdrift.mapping.numbers import to_rank
from rankdrift.mapping.text import words

NOT_AN_ITEM = (
    r"(.* )?id|index|unnamed \d+|no|nr|row|n|respondent|voter|user|judge|participant|subject"
    r"|ballot|age|gender|sex|group|wave|week|round|season|year|count|votes|weight|finished"
    r"|game|match|race|precinct|ward|progress|date|timestamp|email( address)?"
    rf"|duration( .*)?|{SUMMARY}"
)
_PODIUM = r"gold|silver|bronze|best|worst|top|bottom|last|runner up|(most|least)( .*)?"
_QUESTION_END = re.compile(r" - |\[|: ")
_FEW_ROWS = 10


def find_wide(
    table: Table, free: list[int], options: FileOptions
) -> Orderings | Lists | CastVotes | Ranks | None:
    """`free` holds the columns that have no other role."""
    teams = table.teams(options.columns, "--columns") if options.columns else []
    if any(len(team) > 1 for team in teams):
        return Orderings([team[0] for team in teams]) if options.layout == "orderings" else None
    given = [team[0] for team in teams]
    if options.item_separator:
        holding = [c for c in free if mostly(options.item_separator in x for x in table.cells(c))]
        column = given or [table.choose(None, "columns", holding, "the rankings")]
        return Lists(column, options.item_separator)
    if len(given) == 1 and (lists := list_column(table, given, chosen=True)):
        return lists
    if options.best and options.layout != "orderings":
        scores = given or ([] if len(found := score_groups(table, free)) != 1 else found[0])
        return _ranks(table, scores, checked=False) if scores else None

    positions = position_columns(table, given or free)
    if len(positions) < len(given):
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
        return None
    podium = len(set(ranks) & set(table.named(_PODIUM))) > 1
    if not (positions or holds_ranks(table, ranks) or (podium and _differ(table, ranks))):
        return None if given else list_column(table, free)
    if positions or podium or (_numbered(table, ranks) and not _are_labels(table, ranks)):
        bare = table.header_line and all(name.isdigit() for name in table.header)
        raise AmbiguousError(
            f"the numbers in {table.names(positions or ranks)} may be ranks or orderings"
            + (" (add --no-header if the first row is a ballot)" if bare else ""),
            [
                answer("each column is an item and holds its rank", layout="ranks"),
                answer("each column is a position and holds an item", layout="orderings"),
            ][:: -1 if positions or podium else 1],
        )
    return _ranks(table, ranks, checked=True)


def score_groups(table: Table, free: list[int]) -> list[list[int]]:
    """The sets of columns that may hold the items' scores, the likeliest first."""
    others = set(table.named(f"|{NOT_AN_ITEM}"))
    columns = [c for c in free if c not in others and table.holds_values(c)]
    if questions := _questions(table, columns):
        return questions
    if len(columns) < 2 or _measure_a_duel(table, columns):
        return []
    # A column whose every value is beyond all the others', such as a postcode, is no item.
    spans = {column: table.span(column) for column in columns}
    highest = sorted(high for _, high in spans.values())[len(columns) // 2]
    usual = [column for column, (low, high) in spans.items() if low <= highest >= high / 10]
    return [usual, columns] if 1 < len(usual) < len(columns) else [columns]


def without_a_stray(table: Table, columns: list[int]) -> list[list[int]]:
    """The columns without the first or the last, where that leaves rankings."""
    rests = (columns[1:], columns[:-1]) if len(columns) > 2 else ()
    signed = any(table.span(column)[0] < 0 for column in columns)
    return [rest for rest in rests if not signed and _rank_rows(table, rest)]


def holds_ranks(table: Table, columns: list[int]) -> bool:
    if _rank_rows(table, columns):
        return True
    # People skip ranks. But if it takes just one column to explain the gaps, that one is no item.
    return _rank_rows(table, columns, gaps=True) and not any(
        len(table.cells(*{*columns} - {*rest})) == len(table.sample) > _FEW_ROWS
        for rest in without_a_stray(table, columns)
    )


def label_ranking_features(table: Table) -> list[int]:
    """The features of the label-ranking benchmarks' form: A1..Ad, then ranks in L1..Lm."""
    features = table.by_number(table.named(r"(a|x|f|attr|feature) \d+"))
    return features if len(table.named(r"(l|label) \d+")) > 1 else []


def _are_labels(table: Table, columns: list[int]) -> bool:
    return bool(label_ranking_features(table)) and set(columns) == set(table.named(r"l \d+"))


def _differ(table: Table, columns: list[int]) -> bool:
    return mostly(len({cells[c] for c in columns}) == len(columns) for _, cells in table.sample)


def _measure_a_duel(table: Table, columns: list[int]) -> bool:
    measures = set(columns) & set(table.named(MEASURES))
    return (len(columns) <= 3 or len(measures) > 1) and bool(opponents(table, set(columns)))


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
    columns_with = Counter(value for column in free for value in table.values(column))
    apart = {c for c in free if {columns_with[cell] for cell in table.values(c)} == {1}}
    if apart and len(table.sample) > 1:
        rest = [column for column in free if column not in apart]
        ways = (f"{table.names(rest, 4)} do", rest), ("all the columns do", free)
        raise AmbiguousError(
            f"the column {table.names([min(apart)])} shares no value with the others, so which "
            "hold the ranking?",
            [answer(meaning, columns=table.text(way)) for meaning, way in ways if len(way) > 1],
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
    cells = (x for c in columns for x in table.cells(c) if x not in table.missing)
    ranks = (to_rank(cell) for cell in cells if not is_unfinished(cell))
    return mostly(
        rank is not None and rank <= len(table.header) and rank % 0.5 == 0 for rank in ranks
    )


def _rank_columns(table: Table, free: list[int]) -> list[int]:
    """Columns of ranks, with any empty ones among them: items that the sample has not ranked."""
    others = set(table.named(f"|{NOT_AN_ITEM}"))
    small = [c for c in free if _holds_small_numbers(table, [c]) and table.header[c]]
    empty = [c for c in free if table.header[c] and not table.values(c)]
    questions = _questions(table, sorted(small + empty))
    found = [group for group in questions if holds_ranks(table, group)]
    found = [group for group in found if not is_scale(table, group)] or found
    if len(found) > 1:
        raise AmbiguousError(
            "holds several rankings",
            [answer(f"{table.names(g, 3)} are meant", columns=table.text(g)) for g in found],
        )
    if found:
        return found[0]
    columns = [c for c in small if c not in others]
    if not holds_ranks(table, columns) and _rank_rows(table, small):
        columns = small
    if len(columns) < 2:
        return []
    return sorted(columns + [c for c in empty if c > columns[0] and c not in others])


def _questions(table: Table, among: list[int]) -> list[list[int]]:
    """The columns of each of a survey's questions that has several."""
    questions: defaultdict[str, list[int]] = defaultdict(list)
    for column in among:
        if end := _QUESTION_END.search(table.labels[column]):
            questions[table.labels[column][: end.start()]].append(column)
    return [group for group in questions.values() if len(group) > 1]


def _rank_rows(table: Table, columns: list[int], *, gaps: bool = False) -> bool:
    rows = (
        [cells[c] for c in columns if cells[c] not in table.missing] for _, cells in table.sample
    )
    return are_rankings(rows, gaps_up_to=len(columns) * gaps)
