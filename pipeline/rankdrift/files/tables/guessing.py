"""The question about a table that no layout explains by itself."""

from itertools import pairwise

from rankdrift.errors import UsageError
from rankdrift.files.options import FileOptions
from rankdrift.files.questions import AmbiguousError, FlagAnswer, answer
from rankdrift.files.tables import find_sides
from rankdrift.files.tables.contest import Contest
from rankdrift.files.tables.find_long import ITEMS, outcome_columns
from rankdrift.files.tables.find_order import RANK, which_end
from rankdrift.files.tables.find_results import result_answers
from rankdrift.files.tables.find_wide import score_groups, without_a_stray
from rankdrift.files.tables.table import MOST_CANDIDATES, Table
from rankdrift.files.tables.transposing import crosstable, item_names, voter_columns

_RESPONDENT = r"(.* )?(id|voter|respondent|judge|user|participant|email|timestamp|date)( .*)?"


def open_question(table: Table, options: FileOptions, free: list[int]) -> UsageError:
    """It offers each reading that the columns' contents allow."""
    cannot_tell = (
        f"cannot tell where the rankings are in {table.kind}, with {table.choices(most=12)} (see "
        "--columns, --layout, --winner-column, --score-columns and --item-separator)"
    )
    if options.columns:
        given = table.teams(options.columns, "--columns")
        columns = [side[0] for side in given]
        if all(map(table.holds_values, columns)) and len(columns) > 1:
            return which_end(table, columns, [answer("each is an item", layout="ranks")])
        listed = answer("they hold the items, best first", layout="orderings")
        duels = result_answers(Contest(table, given, options.team_separator))
        return AmbiguousError(cannot_tell, duels if len(given) == 2 else [listed])
    names = item_names(table)
    if names is not None and table.values(names) <= set(table.header) and len(table.sample) > 2:
        return UsageError(crosstable(min(table.values(names))))
    lists = [c for c in free[:MOST_CANDIDATES] if table.is_key(c) and not table.holds_values(c)]
    if any(map(table.is_key, table.named(RANK))) and len(lists) > 1:
        turned = answer("each column lists items, best first", transpose=True, layout="orderings")
        if not table.values(lists[0]).isdisjoint(table.values(lists[1])):
            return AmbiguousError("has a row for each place", [turned])
    if pair := find_sides.opponents(table, set(range(len(table.header))) - set(free)):
        return AmbiguousError(cannot_tell, _game_answers(table, free, pair))
    for winner in [c for c in table.named(find_sides.WINS) if not table.holds_values(c)][:1]:
        losers = (c for c in free[:MOST_CANDIDATES] if c != winner and not table.holds_values(c))
        return AmbiguousError(
            f"has a winner in {table.names([winner])}, but no loser; --columns takes WINNER,LOSER",
            [answer(f"{table.names([c])} lost", columns=table.text([winner, c])) for c in losers],
        )
    wide = _wide_answers(table, free)
    long = _long_answers(table, free)
    if wide and not long and (columns := score_groups(table, free)[0]):
        return which_end(table, columns, wide)
    return AmbiguousError(
        cannot_tell, long + wide if len(wide) < 2 and not _is_wide(table, free) else wide + long
    )


def _is_wide(table: Table, free: list[int]) -> bool:
    return any(len(group) > 3 for group in score_groups(table, free))


def _game_answers(table: Table, free: list[int], pair: list[int]) -> list[FlagAnswer]:
    players = find_sides.all_players(table, pair, set(range(len(table.header))) - set(free))
    if len(players) == 2:
        return [answer(f"{table.names(pair)} meet", columns=table.text(pair))]
    columns = table.text(players)
    listed = [
        answer(f"{table.names(players, 4)} are best first", layout="orderings", columns=columns)
    ]
    chosen = [
        answer(
            f"{table.names([c])} is the best of them",
            columns=columns,
            winner_column=table.text([c]),
        )
        for c in free[:MOST_CANDIDATES]
        if c not in players and Contest(table, [[p] for p in players]).names_a_side(c)
    ]
    teams = find_sides.side_answers(table, players, pair)
    numbers = sum(table.holds_values(c) and not table.is_key(c) for c in free[:MOST_CANDIDATES])
    return chosen + (teams + listed if numbers > 1 else listed + teams)


def _wide_answers(table: Table, free: list[int]) -> list[FlagAnswer]:
    answers = []
    for group in score_groups(table, free):
        for columns in *without_a_stray(table, group), group:
            meaning = f"the items are {table.names(columns, 4)}"
            answers.append(answer(meaning, layout="ranks", columns=table.text(columns)))
    names = item_names(table)
    if answers and names is not None and not table.is_named(names, _RESPONDENT):
        example = f"{table.names([names])} holds the items, and each other column is a voter"
        first = table.is_named(names, ITEMS[0]) or table.is_named(names, ITEMS[2])
        if len(voter_columns(table)) > 1 and not table.named(RANK):
            answers.insert(0 if first else len(answers), answer(example, transpose=True))
    return answers


def _long_answers(table: Table, free: list[int]) -> list[FlagAnswer]:
    """An item's column has values that recur, but seldom in the next row."""
    rows = [cells for _, cells in table.sample]
    varied = [
        column
        for column in free[:MOST_CANDIDATES]
        if len(table.values(column)) > 2
        if 2 * sum(a[column] != b[column] for a, b in pairwise(rows)) > len(rows)
    ]
    items = [
        c for c in varied if not table.holds_values(c) and 2 * len(table.values(c)) <= len(rows)
    ]
    results = [column for column in varied if table.holds_values(column)]
    results = [column for column in results if table.is_named(column, RANK)] or results
    ways = [
        ("its outcome", c, {"winner_column": table.text([c])}) for c in outcome_columns(table)[:1]
    ]
    for column in results[:2] if len(results) <= 3 else ():
        ways.append(("its result", column, {"rank_column": table.text([column])}))
        if not table.is_named(column, RANK):  # Points from 1 up look just like places.
            ways.append(("its points", column, ways[-1][2] | {"best": "highest"}))
    return [
        answer(
            f"a row has an item in {table.names([item])} and {what} in {table.names([column])}",
            item_column=table.text([item]),
            **flags,
        )
        for item in items[:2]
        for what, column, flags in ways
    ]
