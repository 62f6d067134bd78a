"""Asks whether a reading explains its table: what it leaves unused must not change its meaning."""

from collections import Counter
from contextlib import suppress
from itertools import pairwise

from rankdrift.files.options import FileOptions
from rankdrift.files.questions import AmbiguousError, answer
from rankdrift.files.tables import find_order
from rankdrift.files.tables.contest import Contest
from rankdrift.files.tables.find_long import holds_rankings
from rankdrift.files.tables.find_results import DRAWS, RESULT, score_pairs
from rankdrift.files.tables.find_sides import SCORE
from rankdrift.files.tables.find_wide import holds_ranks
from rankdrift.files.tables.mirrors import game_key
from rankdrift.files.tables.table import MOST_CANDIDATES, Table
from rankdrift.files.tables.transposing import is_transposed
from rankdrift.mapping.cells import Row
from rankdrift.mapping.errors import BadRowError, quoted
from rankdrift.mapping.games import Pairs, Scores, WinCounts, WinnerLoser
from rankdrift.mapping.layouts import Ranks
from rankdrift.mapping.long import Long
from rankdrift.mapping.numbers import MARKS, to_rank, to_score, to_value
from rankdrift.mapping.plan import Mapping
from rankdrift.mapping.text import words
from rankdrift.mapping.verdicts import DRAW, marks_a_draw

_UNITS = "(game|win|vote|voter|ballot|time|respondent)s?|match(es)?"
_COUNTS = (
    rf"n|freq|times|wins|games|matches|ballots|({_UNITS}) count"
    rf"|(n|num|number of|no of|total) ({_UNITS})"
)
# A sample of fewer rows than this is the whole file, unless its rows are huge.
_WHOLE_FILE = 500
_GAME_ID = r"(game|match|bout|fixture)( id| no| number)?"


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
            is_time = table.is_named(rank, r"(.* )?time|result|finish")
            named = table.is_named(rank, find_order.RANK) or options.zero_based
            if is_time and find_order.holds_durations(table, [rank]):
                mapping.read.best = "lowest"
            elif named or (
                not find_order.is_scale(table, [rank]) and holds_rankings(table, ballot, rank)
            ):
                _check_zeros(table, options, [rank])
            else:
                raise find_order.which_end(table, [rank])


def check_verdicts(table: Table, mapping: Mapping) -> None:
    """Columns such as `first` and `second` are no places if another says which of them won."""
    if len(mapping.sides) != 2 or mapping.features:
        return
    contest, sides = Contest(table, [[side] for side in mapping.sides]), table.text(mapping.sides)
    for column in range(len(table.header))[:MOST_CANDIDATES]:
        if column in mapping.columns or table.is_numeric(column) or len(table.values(column)) < 2:
            continue
        second = any(cells[column] == cells[mapping.sides[1]] for cells in table.answered(column))
        if contest.states_a_side(column) or (second and contest.names_a_side(column)):
            raise AmbiguousError(
                f"{table.names([column])} may say which of {table.names(mapping.sides)} won",
                [
                    answer("it does", columns=sides, winner_column=table.text([column])),
                    answer("the first is always the better", layout="orderings"),
                ],
            )


def settle_draws(contest: Contest, options: FileOptions, mapping: Mapping) -> None:
    """Use a column that marks draws, and ask about draws that the result may not show."""
    table, layout = contest.table, mapping.layout
    if options.tie_column is None and not isinstance(layout, WinCounts):
        unused = [c for c in range(len(table.header))[:MOST_CANDIDATES] if c not in mapping.columns]
        flags = [c for c in unused if table.is_named(c, DRAWS) and _holds_marks(table, c)]
        if isinstance(layout, WinnerLoser):
            flags += [c for c in unused if table.is_named(c, RESULT) and _says_draw(table, c)]
        if flags:
            mapping.roles["tie"] = flags[0]
        elif isinstance(layout, WinnerLoser):
            _check_level_games(contest, unused)
    if isinstance(layout, Pairs) and options.no_winner is None:
        _check_missing_winners(table, mapping, layout)


def check_counts(table: Table, options: FileOptions, mapping: Mapping) -> None:
    """Where no two rows are the same, a column such as `games` may count each."""
    layout, rows = mapping.layout, len(table.sample)
    if options.count_column is not None or mapping.is_counted or isinstance(layout, Long | Scores):
        return
    counts = [c for c in table.named(_COUNTS) if c not in mapping.columns and table.is_numeric(c)]
    # One that rises by one with each row only numbers them.
    counts = [c for c in counts if table.span(c)[1] > 1 and not _numbers_rows(table, c)][:3]
    if counts and not mapping.features and table.distinct([*mapping.columns]) == rows > 2:
        raise AmbiguousError(
            f"no two rows are the same, so {table.names(counts)} may say how many each stands for",
            [
                *(answer(f"{table.names([c])} does", count_column=table.text([c])) for c in counts),
                answer("a row is one ballot", count_column=""),
            ],
        )


def is_mirrored(contest: Contest, options: FileOptions, mapping: Mapping) -> bool:
    """Whether each game is listed twice, once from each side."""
    if options.rows_per_game:
        return options.rows_per_game == 2
    table, (left, right) = contest.table, contest.columns
    ids = table.named(_GAME_ID)[:1]
    if not (contest.has_opponent or ids or "time" in mapping.roles):
        return False
    # Only those who have rows of their own can mirror a game. If the file is sorted by player,
    # the sample may cut off the last one's.
    listed = (
        table.values(left) if contest.has_opponent else table.values(left) | table.values(right)
    )
    listed -= {table.sample[-1][1][left]} if len(table.sample) > _WHOLE_FILE else set()
    games: Counter[tuple[object, bool]] = Counter()
    for row in table.sample:
        if {row[1][left], row[1][right]} <= listed:
            with suppress(BadRowError):
                key, side = game_key(mapping, row)
                games[(key, *(row[1][column] for column in ids)), side] += 1
    paired = sum(min(count, games[key, not side]) for (key, side), count in games.items())
    dated, share = bool(ids) or "time" in mapping.roles, paired / max(games.total(), 1)
    if (
        contest.has_opponent
        and paired >= 2
        and share >= (0.9 if dated else 1)
        and (dated or paired > 2)
    ):
        return True
    # Return matches on one day, and any without dates, mirror each other by chance.
    if paired < 10 or share < (0.5 if contest.has_opponent and dated else 0.9):
        return False
    raise AmbiguousError(
        "rows have a mirror image, with the sides swapped and the same result",
        [
            answer("the two rows are one game", rows_per_game=2),
            answer("each row is a game of its own", rows_per_game=1),
        ],
    )


def _numbers_rows(table: Table, column: int) -> bool:
    numbers = [to_value(cell) or 0 for cell in table.cells(column)]
    return all(later == earlier + 1 for earlier, later in pairwise(numbers))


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


def _holds_marks(table: Table, column: int) -> bool:
    return all(
        cell.lower() in MARKS or to_score(cell) in (0, 1) or marks_a_draw(cell)
        for cell in table.values(column)
    )


def _says_draw(table: Table, column: int) -> bool:
    values = table.values(column)
    said = any(DRAW.fullmatch(words(cell)) or cell in ("D", "½-½", "1/2-1/2") for cell in values)
    return said and not any(to_score(cell) == 1 or MARKS.get(cell.lower()) for cell in values)


def _check_level_games(contest: Contest, unused: list[int]) -> None:
    """A winner beside a loser may hide a draw, which only the score or a remark shows."""
    table = contest.table
    answers = [
        answer(f"those that {table.names([c])} marks are draws", tie_column=table.text([c]))
        for c in unused
        if (_says_draw(table, c) and len(table.values(c)) < 20)
        or (
            table.is_named(c, rf"{RESULT}|{SCORE}")
            and any(marks_a_draw(cell) and not table.is_numeric(c) for cell in table.values(c))
        )
    ]
    for pair, called_wins in score_pairs(contest):
        if called_wins and table.distinct(contest.columns) == len(table.sample) > 2:
            meaning = f"{table.names(pair)} count each pair's games"
            answers.append(answer(meaning, wins_columns=table.text(pair)))
        scores = [[to_value(cells[column]) for column in pair] for _, cells in table.sample]
        leads = [left - right for left, right in scores if left is not None and right is not None]
        if 0 in leads and (min(leads) == 0 or max(leads) == 0):
            meaning = f"level scores in {table.names(pair)} are draws"
            answers.append(answer(meaning, score_columns=table.text(pair)))
    if answers:
        raise AmbiguousError(
            "the winner and the loser may not be the whole result",
            [*answers, answer("each row is one game, which was won", tie_column="")],
        )


def _check_missing_winners(table: Table, mapping: Mapping, layout: Pairs) -> None:
    """Games yet to be played come last. Many others with no winner may be draws."""
    unread: list[Row] = []
    among_played = 0
    for row in table.sample:
        try:
            mapping.ranking([row])
            among_played = len(unread)
        except BadRowError as error:
            unread += [row] * (error.column == layout.winner)
    said = Counter(cells[layout.winner] for _, cells in unread[:among_played])
    for cell, count in said.most_common(1):
        if count >= max(3, len(table.sample) / 20):
            raise AmbiguousError(
                f"{count:,} of the first {len(table.sample):,} games have "
                f"{quoted(cell) if cell else 'nothing'} in {table.names([layout.winner])}",
                [
                    answer("they are draws", no_winner="tie"),
                    answer("they do not count", no_winner="skip"),
                ],
            )
