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
from rankdrift.files.tables.find_wide import NOT_AN_ITEM, score_groups, without_a_stray
from rankdrift.files.tables.table import Table
from rankdrift.files.tables.transposing import crosstable, item_names, voter_columns


def open_question(table: Table, options: FileOptions, taken: set[int]) -> UsageError:
    """It offers each reading that the contents of the columns that are not `taken` allow."""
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
    texts = [column for column in table.others(taken) if not table.holds_values(column)]
    lists = [table.values(column) for column in texts if table.is_key(column)]
    if any(map(table.is_key, table.named(RANK))) and len(lists) > 1 and lists[0] & lists[1]:
        turned = answer("each column lists items, best first", transpose=True, layout="orderings")
        return AmbiguousError("has a row for each place", [turned])
    if pair := find_sides.opponents(table, taken):
        return AmbiguousError(cannot_tell, _game_answers(table, taken, pair))
    if winner := [column for column in table.named(find_sides.WINS) if column in texts][:1]:
        pairs = ([*winner, column] for column in texts if column not in winner)
        return AmbiguousError(
            f"has a winner in {table.names(winner)}, but no loser; --columns takes WINNER,LOSER",
            [answer(f"{table.names(pair[1:])} lost", columns=table.text(pair)) for pair in pairs],
        )
    groups = score_groups(table, [c for c in range(len(table.header)) if c not in taken])
    wide, long = _wide_answers(table, groups), _long_answers(table, taken)
    if wide and not long:
        return which_end(table, groups[0], wide)
    wide_first = len(wide) > 1 or any(len(group) > 3 for group in groups)
    return AmbiguousError(cannot_tell, wide + long if wide_first else long + wide)


def _game_answers(table: Table, taken: set[int], pair: list[int]) -> list[FlagAnswer]:
    players = find_sides.all_players(table, pair, taken)
    columns, others = table.text(players), table.others({*taken, *players})
    if len(players) == 2:
        return [answer(f"{table.names(pair)} meet", columns=columns)]
    contest = Contest(table, [[player] for player in players])
    chosen = [
        answer(f"{table.names([c])} is the best", columns=columns, winner_column=table.text([c]))
        for c in filter(contest.names_a_side, others)
    ]
    listed = answer(
        f"{table.names(players, 4)} are best first", layout="orderings", columns=columns
    )
    teams = find_sides.side_answers(table, players, pair)
    scores = sum(table.holds_values(column) and not table.is_key(column) for column in others)
    return [*chosen, *teams, listed] if scores > 1 else [*chosen, listed, *teams]


def _wide_answers(table: Table, groups: list[list[int]]) -> list[FlagAnswer]:
    answers = []
    for group in groups:
        for columns in *without_a_stray(table, group), group:
            meaning = f"the items are {table.names(columns, 4)}"
            answers.append(answer(meaning, layout="ranks", columns=table.text(columns)))
    names = item_names(table)
    if answers and names is not None and not table.is_named(names, NOT_AN_ITEM):
        example = f"{table.names([names])} holds the items, and each other column is a voter"
        first = table.is_named(names, ITEMS[0]) or table.is_named(names, ITEMS[2])
        if len(voter_columns(table)) > 1 and not table.named(RANK):
            answers.insert(0 if first else len(answers), answer(example, transpose=True))
    return answers


def _long_answers(table: Table, taken: set[int]) -> list[FlagAnswer]:
    """An item's column has values that recur, but seldom in the next row."""
    rows = [cells for _, cells in table.sample]
    varied = [
        column
        for column in table.others(taken)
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
