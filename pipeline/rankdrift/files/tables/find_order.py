"""Decides which end of a table's values is best, or asks."""

import re
from collections.abc import Iterable, Sequence

from rankdrift.files.questions import AmbiguousError, FlagAnswer, answer
from rankdrift.files.tables.table import Table, mostly
from rankdrift.mapping.numbers import to_duration, to_rank, to_value
from rankdrift.mapping.text import words

RANK = (
    r"((finish|finishing|final|overall) )?(rank|ranking|position|pos|place|placing|placement)"
    r"|finish"
)
SCALE = r"rate|rating|stars?|score|points?|pts|marks?|grade|votes|goals|value|accuracy"
LOW = r"time|duration|seconds|secs|ms|strokes|errors?|penalt(y|ies)|faults|latency"
_HIGH_IS_BEST = re.compile(
    r"\b([2-9]|10|highest|higher)( is| being| for| as)?( the| your)? (best|better|most|favou?rite)"
    r"|\b1( is| being| for| as)?( the| your)? (worst|least|lowest)"
)
_ONE_IS_BEST = re.compile(r"1\W+(best|most)", re.IGNORECASE)


def are_rankings(ballots: Iterable[Iterable[str]], *, gaps_up_to: int = 0) -> bool:
    """Whether the ballots' cells look like ranks, and not like ratings or a stray column.

    People skip ranks, so a ballot of fewer than `gaps_up_to` items may have gaps.
    """
    texts = [[cell for cell in cells if to_value(cell) is not None] for cells in ballots]
    given = [[*map(to_rank, cells)] for cells in texts]
    if not mostly(rank is not None for ranks in given for rank in ranks):
        return False  # They are durations, or ratings in words.
    rows = [ranks for all_ in given if (ranks := sorted(r for r in all_ if r and r > 0))]
    # Marks of 1 for the best and -1 or 0 for the others put nothing in order.
    if all(ranks[-1] == 1 for ranks in rows) and mostly(0 in r or -1 in r for r in given):
        return False
    fits = [
        _is_ranking(ranks)
        or (len(ranks) < gaps_up_to and ranks[0] == 1 and ranks[-1] <= gaps_up_to + 1)
        for ranks in rows
    ]
    strict = sum(len(set(ranks)) == len(ranks) for ranks in rows)
    # Ratings on a short scale are often rankings by chance, so few rows may be mistakes.
    few_mistakes = mostly(fits) and fits.count(False) <= max(2, len(rows) / 10)
    return few_mistakes and (3 if gaps_up_to else 2) * strict >= len(rows)


def is_scale(table: Table, columns: list[int]) -> bool:
    """Whether every column's name calls its values a rating, or says that high is best."""
    names = [words(table.labels[column]) for column in columns]
    scored = all(re.search(rf"\b({SCALE})\b", n) and not re.search(r"\brank", n) for n in names)
    return scored or all(map(_HIGH_IS_BEST.search, names))


def holds_durations(table: Table, columns: list[int]) -> bool:
    cells = (cell for column in columns for cell in table.values(column) if cell[0].isdigit())
    return mostly(to_duration(cell) is not None for cell in cells)


def is_low(table: Table, columns: list[int]) -> bool:
    """Whether the lowest value is the likelier to be best."""
    named = all(table.is_named(column, rf"(.* )?({LOW}|{RANK})( .*)?") for column in columns)
    named = named or bool(table.named(r"(.* )?golf.*"))
    high = any(_HIGH_IS_BEST.search(words(table.labels[column])) for column in columns)
    labelled = any(map(_ONE_IS_BEST.match, table.values(columns[0])))
    return labelled or (named and not high) or holds_durations(table, columns)


def best_answers(table: Table, columns: list[int], **flags: object) -> list[FlagAnswer]:
    answers = [
        answer("the highest is best, as with stars or points", **flags, best="highest"),
        answer("the lowest is best, as with places or times", **flags, best="lowest"),
    ]
    return answers[::-1] if is_low(table, columns) else answers


def which_end(
    table: Table, columns: list[int], answers: Sequence[FlagAnswer] = ()
) -> AmbiguousError:
    doubt = f"the values in {table.names(columns, 4)} do not say which end is best"
    return AmbiguousError(doubt, answers or best_answers(table, columns))


def _is_ranking(ranks: Sequence[float]) -> bool:
    """Sorted ranks without a gap, with ties counted as 1 2 2 3, 1 2 2 4 or 1 2.5 2.5 4."""
    ends = {rank: position for position, rank in enumerate(ranks, 1)}
    return all(dense <= rank <= ends[rank] for dense, rank in enumerate(ends, 1))
