"""Finds the columns that say how a game ended, once its sides are known."""

import re
from collections import Counter
from contextlib import suppress
from itertools import pairwise, permutations

from rankdrift.errors import UsageError
from rankdrift.files.options import FileOptions
from rankdrift.files.questions import AmbiguousError, FlagAnswer, answer
from rankdrift.files.tables.contest import Contest
from rankdrift.files.tables.find_order import RANK
from rankdrift.files.tables.find_sides import LOST, SCORE, WON, twins
from rankdrift.files.tables.table import MOST_CANDIDATES, Table, mostly
from rankdrift.mapping.cells import Cells
from rankdrift.mapping.errors import BadRowError, quoted
from rankdrift.mapping.games import Pairs, Scores, WinCounts
from rankdrift.mapping.numbers import to_score, to_value
from rankdrift.mapping.text import words
from rankdrift.mapping.verdicts import (
    by_result,
    home_side,
    is_tie,
    only_ties,
    stated_verdict,
)

RESULT = (
    r"(.* )?(result|outcome|verdict|judge?ment|preference|choice|decision)( \w+)?"
    r"|res|ftr|vote|label|(final )?scores?( ft)?|ft|1 x 2|w l( [dt])?|wl|(.* )?(wins?|won)"
)
DRAWS = r"(.* )?(tied?|ties|drawn?|draws|remis)( flag| game| match| count)?"
PLAIN_RESULT = r"winner( id| name| model| team| side)?|result|outcome|ftr"
"""Any other name, such as `toss_winner` or `home_win`, may hold less than the game's result."""
_POSITION = r"(?=.*(\d|first|second|third)).*(choice|preference).*"
_WIN_STEM = r"(.* )?(winner|wins?|won|victories|chosen|preferred|better|votes|count)( .*)?"
# No sport plays a series to more wins than this.
_LONGEST_SERIES = 5


def duel_layout(
    contest: Contest, options: FileOptions, winner: int | None
) -> Pairs | Scores | WinCounts | None:
    """A winner's column comes first, unless scores agree with it and also tell the draws."""
    table = contest.table
    measures = [] if options.winner_column or options.winner_values else score_pairs(contest)
    if winner is None:
        if len(measures) > 1:
            raise AmbiguousError(
                f"has several scores, in {table.names(c for pair, _ in measures for c in pair)}",
                [_scores_answer(table, pair) for pair, _ in measures],
            )
        return _scores_or_counts(contest, *measures[0]) if measures else None
    try:
        pairs = _pairs(contest, winner, options)
    except UsageError:
        if len(measures) == 1:
            return _scores_or_counts(contest, *measures[0])
        raise
    if not (options.columns or pairs.by_name):
        _check_score_order(contest, winner)
    stated, disputing = read_sample(table, pairs), []
    for columns, called_wins in measures:
        scored = read_sample(table, scores := Scores(contest.columns, columns))
        if len(scored) > len(stated) and len(stated.items() - scored.items()) <= len(stated) / 10:
            return scores
        if not called_wins and any(stated.get(line, won) != won for line, won in scored.items()):
            disputing.append(_scores_answer(table, columns))
    if measures and len(disputing) == len(measures) and not table.is_named(winner, PLAIN_RESULT):
        raise AmbiguousError(
            f"{table.names([winner])} and the scores disagree",
            [*disputing, winner_answer(table, winner)],
        )
    return pairs


def winner_answer(table: Table, column: int) -> FlagAnswer:
    return answer(f"{table.names([column])} says who won", winner_column=table.text([column]))


def result_columns(contest: Contest, *, anything: bool = False) -> list[int]:
    """Columns such as `result`, where what they hold says who won, or may hold `anything`."""
    table = contest.table
    taken = {*(c for side in contest.sides for c in side), *table.named(_POSITION)}
    taken |= {*contest.labels} | {c for pair in twins(table) for c in pair[:2]}
    return [
        column
        for column in table.named(RESULT)[:MOST_CANDIDATES]
        if column not in taken
        if anything
        or contest.names_a_side(column)
        or contest.states_a_side(column)
        or (table.values(column) & {"0", "H", "h"} and len(table.values(column)) <= 3)
    ]


def telling_columns(contest: Contest, columns: list[int]) -> list[int]:
    """Those whose words are understood. Of several that agree, such as `W` and `2-1`, the first."""
    readings: dict[int, dict[int, object]] = {}
    for column in columns:
        with suppress(UsageError):
            results = read_sample(contest.table, _pairs(contest, column, FileOptions()))
            if results not in readings.values():
                readings[column] = results
    return [*readings] or columns


def score_pairs(contest: Contest) -> list[tuple[list[int], bool]]:
    """Pairs of columns that hold the two sides' scores, and whether they are called wins."""
    table, flipped = contest.table, contest.direction < 0
    # A winner's score is of no use where the winner is not known, nor a home score beside an
    # opponent.
    others = ["winner", "winning", "w"] * (not any(WON.search(words(n)) for n in contest.names))
    others += ["home", "h"] if contest.has_opponent else ["for", "", "team", "player"]
    found = [
        ([right, left] if flipped else [left, right], not re.fullmatch(SCORE, stem))
        for left, right, stem, word in twins(table)
        if word not in others
        and (word in ("wins", "won") or re.fullmatch(f"{SCORE}|{_WIN_STEM}", stem))
        if mostly(to_value(cell) is not None for cell in table.values(left))
    ]
    found = [entry for n, entry in enumerate(found) if entry not in found[:n]]
    return [entry for entry in found if _is_one_hot(table, entry[0]) and entry[1]][:1] or found


def each_score(contest: Contest) -> list[int]:
    """A score for each of more than two sides, such as `score1` to `score4`; or none."""
    table = contest.table
    scores = [
        c
        for c in table.named(rf"(.* )?({SCORE}|{RANK}|time|strokes)( .*)?")
        if table.holds_values(c)
    ]
    if len(scores) != len(contest.sides) or not set(scores).isdisjoint(contest.columns):
        return []
    numbered = table.by_number(contest.columns) == contest.columns
    return table.by_number(scores) if numbered else []


def result_answers(contest: Contest) -> list[FlagAnswer]:
    """The ways in which columns with unknown names may hold a duel's result."""
    if len(contest.sides) != 2:
        return []
    table, (left, right) = contest.table, contest.sides
    others = [c for c in table.others(left + right) if len(table.values(c)) > 1]
    numbers = [c for c in others if table.holds_values(c) and not table.is_key(c)]
    pairs = [[*pair[:2]] for pair in twins(table) if {*pair[:2]} <= {*numbers}]
    single = [column for column in others if all(column not in pair for pair in pairs)]
    telling = [c for c in single if contest.names_a_side(c) or contest.states_a_side(c)]
    pairs = pairs or [[*pair] for pair in pairwise(numbers)]
    coded = [c for c in others if len(table.values(c)) <= 3 and all(c not in p for p in pairs)]
    leads = [c for c in numbers if table.span(c)[0] < 0 < table.span(c)[1] and c not in coded]
    naming = [column for column in telling if contest.names_a_side(column)]
    answers = [
        *(winner_answer(table, c) for c in telling if c not in naming or not _says_lost(table, c)),
        *(answer(f"{table.names([c])} lost", loser_column=table.text([c])) for c in naming),
        *(
            answer(
                f"{table.names([column])} is the lead of {table.names(sides[0])}",
                columns=table.teams_text(sides),
                score_columns=table.text([column]),
            )
            for column in leads
            for sides in ([left, right], [right, left])
        ),
        *(_scores_answer(table, contest.aligned(sorted(pair))) for pair in pairs),
        *(winner_answer(table, column) for column in coded if column not in telling),
    ]
    # Sides that are called home and away, or left and right, are not in the order of the result.
    neutral = home_side(*contest.names) is not None or "left" in words(contest.names[0])
    if not (telling or leads or neutral):
        answers += [
            answer(f"{table.names([c])} always won", winner_column=table.text([c]))
            for c in contest.columns[: 1 if pairs else 2]
        ]
    return answers


def _says_lost(table: Table, column: int) -> bool:
    return bool(LOST.search(words(table.header[column])))


def _check_score_order(contest: Contest, column: int) -> None:
    """Where the visitor's column comes first, `2-1` may still start with the home side."""
    table, sides = contest.table, contest.sides
    visitor_first = home_side(*contest.names) == 1 and "white" not in words(contest.names[1])
    if visitor_first and mostly(by_result(cell) is not None for cell in table.values(column)):
        raise AmbiguousError(
            f"whose score comes first in {table.names([column])}?",
            [
                answer(f"it is that of {table.names(order[0])}", columns=table.teams_text(order))
                for order in (sides, sides[::-1])
            ],
        )


def _scores_answer(table: Table, pair: list[int]) -> FlagAnswer:
    return answer(f"{table.names(pair)} are one game's scores", score_columns=table.text(pair))


def _scores_or_counts(contest: Contest, pair: list[int], called_wins: bool) -> Scores | WinCounts:
    """Wins may mark one game's winner, be the score of a series, or count a pair's games."""
    table, sides = contest.table, contest.columns
    draws = [column for column in table.named(DRAWS) if table.holds_values(column)][:1]
    if not called_wins or _is_one_hot(table, pair + draws):
        return Scores(sides, pair, decisive=called_wins and bool(draws))
    most = {max(to_value(cells[c]) or 0 for c in pair) for _, cells in table.sample}
    too_many = max(most) > _LONGEST_SERIES
    games = len(table.sample)
    met = {frozenset(cells[side] for side in sides) for _, cells in table.sample}
    once = len(met) == games or (contest.has_opponent and table.distinct(sides) == games)
    # If the higher number is always the same, each row is a series that goes to that many wins.
    if len(most - {0}) <= 2 and not (once or draws or too_many):
        return Scores(sides, pair)
    if once and (draws or (too_many and (len(most) > 1 or games < 3))):
        return WinCounts(sides, pair + draws)
    answers = [
        answer("a row stands for that many games", wins_columns=table.text(pair + draws)),
        _scores_answer(table, pair),
    ]
    raise AmbiguousError(
        f"{table.names(pair)} may count games, or be the score of one",
        answers if draws or too_many else answers[::-1],
    )


def _is_one_hot(table: Table, columns: list[int]) -> bool:
    sums = (sum(to_value(cells[c]) or 0 for c in columns) for _, cells in table.sample)
    return all(total <= 1 for total in sums)


def read_sample(table: Table, layout: Pairs | Scores) -> dict[int, object]:
    """By line, the winner of each of the sample's rows that can be read. None is a draw."""
    results: dict[int, object] = {}
    read = Cells(table.missing)
    for row in table.sample:
        with suppress(BadRowError):
            first = layout.ranking([row], read)[0]
            results[row[0]] = None if isinstance(first, list) else first
    return results


def _pairs(contest: Contest, winner: int, options: FileOptions) -> Pairs:
    table, sides, else_tie = contest.table, contest.columns, options.no_winner == "tie"
    if options.winner_values:
        return Pairs(sides, winner, stated_verdict(options.stated_values()), False, else_tie)
    said = Counter(cells[winner] for cells in table.answered(winner) if not is_tie(cells[winner]))
    if not said or contest.names_a_side(winner):
        return Pairs(sides, winner, only_ties, True, else_tie)
    scores, verdict = set(map(to_score, said)), contest.verdict(winner)
    if 0.5 in scores <= {0, 0.5, 1} and verdict("0") is None:
        verdict = stated_verdict(["1", "0", "0.5"])  # It is the left's score, as in Elo's system.
    elif "h" in map(str.lower, said) and home_side(*contest.names) is None:
        verdict = stated_verdict(["H", "A", "D"])
    unknown = Counter({cell: uses for cell, uses in said.items() if verdict(cell) is None})
    # Where 0 occurs too, 1 may mean either side.
    if 0 in map(to_score, unknown) or 4 * unknown.total() > said.total():
        raise AmbiguousError(
            f"a winner such as {quoted(min(unknown))} in {table.names([winner])} does not say "
            f"which of {table.names(sides)} won, which --winner-values LEFT,RIGHT[,TIE] can",
            _value_answers(contest, winner, [cell for cell, _ in said.most_common()]),
        )
    return Pairs(sides, winner, verdict, False, else_tie)


def _value_answers(contest: Contest, winner: int, said: list[str]) -> list[FlagAnswer]:
    """Every meaning that two or three values can have, with the usual ones first."""
    if len(said) not in (2, 3) or any("," in cell for cell in said):
        return []
    usual = [(1, 2, 0), (1, -1, 0), (1, 0), (0, 1, 2), (0, 1, -1), (1, 0, -1), (0, 1)]
    if contest.table.is_named(winner, "winner|choice|preference|label"):
        usual.remove((1, 0))  # It is more likely an index than the left's score.

    def likelihood(values: tuple[str, ...]) -> tuple[int, bool]:
        """The usual codes come first, and then those in which the rarest value is the draw."""
        numbers = tuple(map(to_score, values))
        return [*usual, numbers].index(numbers), values[2:] != tuple(said[2:])

    left = contest.table.names(contest.sides[0])
    in_order = [*dict.fromkeys(cell for cell in contest.table.cells(winner) if cell in said)]
    return [
        answer(
            f"{quoted(values[0])} is a win of {left} and {quoted(values[1])} its loss",
            winner_values=",".join(values),
        )
        for values in sorted(permutations(in_order), key=likelihood)
    ]
