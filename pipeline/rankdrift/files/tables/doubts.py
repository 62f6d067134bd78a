"""Asks whether a reading explains its table: what it leaves unused must not change its meaning."""

from itertools import pairwise

from rankdrift.files.options import FileOptions
from rankdrift.files.questions import AmbiguousError, answer
from rankdrift.files.tables import find_order
from rankdrift.files.tables.contest import Contest
from rankdrift.files.tables.find_long import holds_rankings
from rankdrift.files.tables.find_wide import NOT_AN_ITEM, holds_ranks
from rankdrift.files.tables.table import Table
from rankdrift.files.tables.transposing import is_transposed
from rankdrift.mapping.games import Pairs, Scores
from rankdrift.mapping.layouts import Ranks
from rankdrift.mapping.long import Long
from rankdrift.mapping.numbers import to_rank, to_value
from rankdrift.mapping.plan import Mapping
from rankdrift.mapping.text import words

# Of other times, such as how long a player survived, the longest may be best.
_RACE_TIME = r"((finish\w*|final|total|race|lap|chip|gun|net|elapsed|official) )?time|result|finish"
_SWAPS = r"(.* )?(swap|swapped|flip|flipped|reversed|switched|shuffled)( .*)?"
_COUNTS = r"n|freq|times|wins|games|matches|ballots|(n|num|number of|no of|total) \w+s|\w+ count"


def settle_best(table: Table, options: FileOptions, mapping: Mapping) -> None:
    """Ranks and times are lowest first, and a duel's score highest. Of other values, ask."""
    match None if options.best else mapping.layout:
        case Scores(sides=sides, scores=columns):
            if all(table.is_named(c, rf"(.* )?({find_order.RANK})( .*)?") for c in columns):
                mapping.read.best = "lowest"
            elif len(sides) > 2 or find_order.is_low(table, columns):
                raise find_order.which_end(table, columns)
        case Ranks(columns=columns):
            if find_order.is_scale(table, columns) or not holds_ranks(table, columns):
                answers = find_order.best_answers(table, columns)
                if not options.transpose and is_transposed(table):
                    answers.insert(0, answer("each column is a voter", transpose=True))
                raise find_order.which_end(table, columns, answers)
            _check_zeros(table, options, columns)
        case Long(rank=int(rank), ballot=ballot):
            is_time = table.is_named(rank, _RACE_TIME)
            named = table.is_named(rank, find_order.RANK) or options.zero_based
            if is_time and find_order.holds_durations(table, [rank]):
                mapping.read.best = "lowest"
            elif named or (
                not find_order.is_scale(table, [rank]) and holds_rankings(table, ballot, rank)
            ):
                _check_zeros(table, options, [rank])
            else:
                raise find_order.which_end(table, [rank])


def check_orderings(table: Table, mapping: Mapping) -> None:
    """Another column may hold one more place, or say which of `first` and `second` won."""
    places = mapping.sides
    if not places or mapping.features:
        return
    contest, given = Contest(table, [[place] for place in places]), table.text(places)
    items = set().union(*map(table.values, places))
    for column in table.others(mapping.columns):
        if len(values := table.values(column)) < 2:
            continue
        name, rows = table.names([column]), table.answered(column)
        repeated = {place for place in places for cells in rows if cells[place] == cells[column]}
        if values <= items and not repeated and column > max(places):
            ways = {"it comes last": table.text([*places, column]), "it is no place": given}
            answers = [answer(way, layout="orderings", columns=ways[way]) for way in ways]
            raise AmbiguousError(f"{name} holds items too", answers)
        if len(places) == 2 and (
            values <= {"0", "1", "2"}
            or contest.states_a_side(column)
            or (places[1] in repeated and contest.names_a_side(column))
        ):
            answers = [
                answer("it does", columns=given, winner_column=table.text([column])),
                answer("the first is always the better", layout="orderings"),
            ]
            raise AmbiguousError(f"{name} may say which of {table.names(places)} won", answers)


def check_swaps(contest: Contest, options: FileOptions, mapping: Mapping) -> None:
    """A word such as `left` names no column if the sides were sometimes shown the other way."""
    table, layout = contest.table, mapping.layout
    if options.winner_column or not isinstance(layout, Pairs):
        return
    swaps = [c for c in table.others(mapping.columns) if table.is_named(c, _SWAPS)]
    swaps = [column for column in swaps if table.distinct([column]) > 1]
    said, headers = map(words, table.values(layout.winner)), {*map(words, contest.names)}
    if swaps and headers.isdisjoint(said) and not contest.names_a_side(layout.winner):
        winner = table.names([layout.winner])
        raise AmbiguousError(
            f"{table.names(swaps)} may mark games whose sides were shown the other way round. If "
            f"{winner} goes by what was shown, exchange the sides in those rows first",
            [answer(f"{winner} goes by the columns", winner_column=table.text([layout.winner]))],
        )


def check_counts(table: Table, options: FileOptions, mapping: Mapping) -> None:
    """Where no two rows are the same, a column such as `games` may count each."""
    layout, rows = mapping.layout, len(table.sample)
    if options.count_column is not None or mapping.is_counted or isinstance(layout, Long | Scores):
        return
    unused = table.others(mapping.columns)
    counts = [c for c in unused if _may_count(table, c, alone=len(unused) == 1)][:3]
    if counts and not mapping.features and table.distinct([*mapping.columns]) == rows > 2:
        raise AmbiguousError(
            f"no two rows are the same, so {table.names(counts)} may say how many each stands for",
            [
                *(answer(f"{table.names([c])} does", count_column=table.text([c])) for c in counts),
                answer("a row is one ballot", count_column=""),
            ],
        )


def _may_count(table: Table, column: int, *, alone: bool) -> bool:
    """A table of counts has little else, so a column that is `alone` may have any name."""
    cells = table.cells(column)
    if not table.is_numeric(column) or table.span(column)[1] <= 1:
        return False
    steps = {later - earlier for earlier, later in pairwise(to_value(x) or 0 for x in cells)}
    if table.is_named(column, _COUNTS):
        return steps != {1}  # Such a column only numbers the rows.
    known = table.is_named(column, f"{NOT_AN_ITEM}|{find_order.SCALE}|margin")
    ids = table.is_key(column) and len({*map(len, cells)}) == 1
    whole = len(cells) > 5 and all(map(str.isdecimal, cells))
    # Numbers that never fall are rounds or days.
    return alone and whole and min(steps) < 0 and not (known or ids)


def _check_zeros(table: Table, options: FileOptions, columns: list[int]) -> None:
    zeros = [
        (line, count)
        for line, cells in table.sample
        if (count := sum(cells[c] not in table.missing and to_rank(cells[c]) == 0 for c in columns))
    ]
    # A stray zero costs only its row.
    if not options.zero_based and len(zeros) > max(1, len(table.sample) // 100):
        answers = [
            answer("0 is the best rank", zero_based=True),
            answer("0 means unranked", missing=",".join(filter(None, [options.missing, "0"]))),
        ]
        once = len(columns) == 1 or [count for _, count in zeros] == [1] * len(table.sample)
        points = answer("they are points, and the highest is best", best="highest")
        raise AmbiguousError(
            f"line {zeros[0][0]} has a rank of 0", [*answers[:: 1 if once else -1], points]
        )
