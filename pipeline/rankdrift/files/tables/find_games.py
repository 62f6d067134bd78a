"""Finds the layouts whose rows hold the sides of a game or a choice, and its result."""

from itertools import chain
from typing import NamedTuple

from rankdrift.errors import UsageError
from rankdrift.files.options import FileOptions
from rankdrift.files.questions import AmbiguousError
from rankdrift.files.tables import find_results, find_sides
from rankdrift.files.tables.contest import Contest
from rankdrift.files.tables.find_positions import position_columns
from rankdrift.files.tables.find_results import PLAIN_RESULT, winner_answer
from rankdrift.files.tables.find_sides import LOSSES, LOST, WINS, WON, Sides
from rankdrift.files.tables.table import Table, mostly
from rankdrift.mapping.games import BestWorst, Pairs, Scores, WinCounts, WinnerLoser, place_of
from rankdrift.mapping.plan import Game
from rankdrift.mapping.text import split, words
from rankdrift.mapping.verdicts import OPPONENT, SIDES, by_lead

WINNER = rf"(.* )?winner( id| name| model| team| side)?|{WINS}"
_CHOICE = r"( ?(item|option|choice|name|id|important|preferred|liked?|appealing))?"
BEST, WORST = rf"(best|most){_CHOICE}", rf"(worst|least|loser|last){_CHOICE}"
_NO_WINNER = rf"(.* )?({LOSSES}|worst|least|home|white)( .*)?"


class FoundGames(NamedTuple):
    layout: Game
    contest: Contest


class _Choices(NamedTuple):
    """The columns that may say who was best, and who was worst."""

    winners: list[int]
    losers: list[int]


def find_games(table: Table, options: FileOptions, taken: set[int]) -> FoundGames | None:
    """`taken` holds the columns that have another role."""
    stated = options.winner_column or options.loser_column
    measured = options.score_columns or options.wins_columns
    winners = [] if stated else table.named("winner") or table.named(f"{WINNER}|{BEST}")
    losers = table.named(WORST) if options.loser_column is None else []
    choices = _Choices(
        [table.column(name, "--winner-column")] if (name := options.winner_column) else winners,
        [table.column(name, "--loser-column")] if (name := options.loser_column) else losers,
    )
    if measured:
        taken = taken | set(table.columns(measured, "--score-columns or --wins-columns"))
    elif shown := _shown_in_one_cell(table, options, choices):
        return FoundGames(shown, Contest(table, []))
    if options.item_separator:
        return None
    if options.columns:
        sides = table.teams(options.columns, "--columns")
    else:
        pair, choices = _find_pair(table, options, choices, taken)
        sides = _sides_around(table, options, pair, choices, taken) if pair else []
        if len(sides) == 2 and table.is_named(sides[0][0], OPPONENT):
            sides.reverse()  # A result such as `W` is that of the other column.
    contest = _labelled(Contest(table, sides, options.team_separator), choices.winners)
    layout: Game | None = None
    if len(sides) > 1 and measured:
        layout = _measured(contest, options)
    elif len(sides) == 2 and not (options.loser_column and not options.winner_column):
        layout = _of_two(contest, options, choices.winners)
    if len(sides) > 1:
        layout = layout or _of_many(contest, options, choices)
    if layout is None and (measured or stated or options.layout or options.winner_values):
        raise AmbiguousError(
            "name the columns that hold the sides with --columns, and their result with "
            f"--winner-column or --score-columns, from {table.choices()}",
            find_results.result_answers(contest) if not (stated or measured) else [],
        )
    return FoundGames(layout, contest) if layout else None


def _shown_in_one_cell(table: Table, options: FileOptions, choices: _Choices) -> BestWorst | None:
    """A column such as `Ash, Elm, Oak`, beside one that picks the best of each."""
    if len(choices.winners) != 1 or len(rows := table.answered(winner := choices.winners[0])) < 2:
        return None
    given = table.teams(options.columns, "--columns") if options.columns else None
    if given and (len(given) > 1 or len(given[0]) > 1):
        return None
    for column in given[0] if given else table.others():
        for separator in [options.item_separator] if options.item_separator else ",;|":
            lists = [split(cells[column], separator) for cells in rows[:100]]
            places = [
                items.index(cells[winner]) if cells[winner] in items and len(items) > 1 else None
                for items, cells in zip(lists, rows, strict=False)
            ]
            # If the winner always comes first, the list is more likely in order.
            if mostly(place is not None for place in places) and (any(places) or given):
                loser = next(iter(choices.losers), None)
                return BestWorst([column], winner, loser, separator=separator)
    return None


def _find_pair(
    table: Table, options: FileOptions, choices: _Choices, taken: set[int]
) -> tuple[list[int], _Choices]:
    """Two columns that hold sides. Finding them may show which column holds the winner."""
    free = [column for column in range(len(table.header)) if column not in taken]
    winners, losers = choices
    if options.winner_column and options.loser_column:
        beaten = [*winners, *losers]
    else:
        beaten = find_sides.winner_and_loser(table, free)
    pair = find_sides.opponents(table, {*taken, *beaten, *winners, *losers})
    if beaten and (beaten[:1] == winners or not options.winner_column):
        # The sides' own columns, if there are any, also tell who was at home, and who drew.
        players = find_sides.all_players(table, pair, {*taken, *beaten}) if pair else []
        each = Contest(table, [[column] for column in players], options.team_separator)
        duel = each._replace(sides=[[column] for column in pair])
        if pair and (_is_by_name(each, beaten[0]) is not None or duel.states_a_side(beaten[0])):
            return pair, _Choices(beaten[:1], beaten[1:])
        # Answers that never recur, such as `chosen` and `rejected` texts, are no items.
        texts = all(map(table.is_key, beaten)) and pair and find_results.result_columns(duel)
        return (pair, _Choices([], [])) if texts else (beaten, choices)
    if not pair and len(winners) == 1:
        pair = _pointed_at(table, winners[0], [c for c in free if c not in winners + losers])
    return pair, choices


def _sides_around(
    table: Table, options: FileOptions, pair: list[int], choices: _Choices, taken: set[int]
) -> Sides:
    """The sides of the games that the pair plays in, with every player that the table lists."""
    players = find_sides.all_players(table, pair, taken)
    duel = Contest(table, [[column] for column in pair], options.team_separator)
    picks = [c for c in choices.winners + choices.losers if c not in players]
    if len(players) == 2 and (members := find_sides.members(table, pair)):
        doubt = f"{table.names(members, 4)} list the players of {table.names(pair)}"
        raise AmbiguousError(doubt, find_sides.side_answers(table, members, pair))
    # A winner who is always one of the pair leaves no doubt about what else each side has.
    decided = any(duel.names_a_side(column) for column in picks)
    roles = [] if decided else [c for c in find_sides.other_roles(table, pair) if c not in players]
    if len(players := sorted(players + roles)) == 2:
        return [[column] for column in players]
    players = find_sides.in_seat_order(table, players)
    ways = find_sides.named_teams(table, players)
    if len(ways) == 1 and len(ways[0][0]) == len(ways[0][1]) and not roles:
        return ways[0]
    each = duel._replace(sides=[[column] for column in players])
    stated = options.score_columns or options.wins_columns
    scores = table.columns(stated, "--score-columns") if stated else find_results.each_score(each)
    if len(scores) == len(players) and not options.wins_columns:
        return each.sides
    scored = stated or find_results.score_pairs(duel)
    picked = [column for column in picks if _is_by_name(each, column) is not None]
    if picked and not scored and not _names_captains(each, picked[0]):
        return each.sides
    named = WON.search(words(table.header[pair[0]])) or choices.winners
    has_result = scored or named or find_results.result_columns(duel)
    if not has_result or position_columns(table, players) == players:
        return []
    raise AmbiguousError(
        f"{table.names(players)} all hold players, so who plays against whom?",
        find_sides.side_answers(table, players, pair),
    )


def _names_captains(contest: Contest, winner: int) -> bool:
    """Whether many games' winners all come from two of four or more seats."""
    rows = contest.table.answered(winner)
    seats = [c for c in contest.columns if any(cells[c] == cells[winner] for cells in rows)]
    return len(seats) == 2 and len(contest.sides) > 3 and len(rows) >= 20


def _labelled(contest: Contest, winners: list[int]) -> Contest:
    """With the columns of the teams' own names, if the winner is given by those."""
    table, players = contest.table, {column for side in contest.sides for column in side}
    if len(contest.sides) != 2 or len(players) == 2 or len(winners) != 1:
        return contest
    pair = find_sides.opponents(table, {*players, *winners})
    named = pair and Contest(table, [[column] for column in pair]).names_a_side(winners[0])
    return contest._replace(labels=tuple(contest.aligned(pair))) if named else contest


def _pointed_at(table: Table, winner: int, others: list[int]) -> list[int]:
    """The two columns that winners point at: by the column's name, or by its item."""
    decided = table.answered(winner)
    said = {words(cells[winner]) for cells in decided}
    said |= {word for pair in SIDES if said & set(pair) for word in pair}
    named = [column for column in others if said & set(words(table.header[column]).split())]
    holding = [c for c in others if any(cells[c] == cells[winner] for cells in decided)]
    alike = others if len({*map(table.is_numeric, others[:3])}) == 1 else []
    return next((found for found in (holding, named, alike) if len(found) == 2), [])


def _measured(contest: Contest, options: FileOptions) -> Game:
    table, sides = contest.table, contest.columns
    if options.wins_columns:
        wins = table.columns(options.wins_columns, "--wins-columns")
        if len(sides) != 2 or len(wins) not in (2, 3) or options.score_columns:
            raise UsageError("--wins-columns takes LEFT,RIGHT[,TIES], for two sides with no scores")
        return WinCounts(sides, wins if options.columns else contest.aligned(wins))
    scores = table.columns(options.score_columns or "", "--score-columns")
    if len(scores) == 1 and len(sides) == 2:
        return Pairs(sides, scores[0], by_lead, by_name=False)
    if len(scores) != len(sides):
        raise UsageError(f"--score-columns takes one column for each of {table.names(sides)}")
    return Scores(sides, scores if options.columns else contest.aligned(scores))


def _of_many(
    contest: Contest, options: FileOptions, choices: _Choices
) -> BestWorst | Scores | None:
    table, sides = contest.table, contest.columns
    stated = options.winner_column or options.loser_column
    if not stated and len(sides) > 2 and (scores := find_results.each_score(contest)):
        return Scores(sides, scores)
    by_name = {
        column: way
        for column in (*choices.winners, *choices.losers)
        if (stated or column not in sides) and (way := _is_by_name(contest, column)) is not None
    }
    best, worst = (next((c for c in columns if c in by_name), None) for columns in choices)
    if (options.winner_column and best is None) or (options.loser_column and worst is None):
        return None
    if not by_name or (not stated and position_columns(table, sides) and _is_first(contest, best)):
        return None
    return BestWorst(sides, best, worst, all(by_name.values()))


def _is_first(contest: Contest, winner: int | None) -> bool:
    """Whether the winner only repeats the first place of an ordering."""
    rows = (cells for _, cells in contest.table.sample)
    return winner is not None and all(row[winner] == row[contest.columns[0]] for row in rows)


def _is_by_name(contest: Contest, column: int) -> bool | None:
    """Whether the column picks a side by its name, or else by its place; None if by neither."""
    places = [place_of(cells[column]) for cells in contest.table.answered(column)]
    within = mostly(0 < place <= len(contest.sides) for place in places)
    if contest.names_a_side(column, always=within):
        return True
    # With only 1 and 2 they are more likely teams, and with 0 they may count from there.
    return False if within and max(places) > 2 and "0" not in contest.table.values(column) else None


def _of_two(contest: Contest, options: FileOptions, winners: list[int]) -> Game | None:
    table, sides = contest.table, contest.columns
    names = [*map(words, contest.names)]
    for won, lost in (0, 1), (1, 0):
        named = WON.search(names[won]) and LOST.search(names[lost]) and not options.winner_column
        if named or winners == [sides[won]]:
            return WinnerLoser([sides[won], sides[lost]])
    winners = [column for column in winners if not any(column in side for side in contest.sides)]
    if winners and options.team_separator is None:
        find_sides.check_team_cells(table, sides)
    winners = winners or find_results.result_columns(contest, anything=bool(options.winner_values))
    if winners and not (options.winner_column or table.is_named(winners[0], PLAIN_RESULT)):
        others = table.others({*winners, *chain(sides, *contest.sides), *table.named(_NO_WINNER)})
        winners += [column for column in others if contest.names_a_side(column)]
    if len(winners) > 1 and not options.winner_values:
        winners = find_results.telling_columns(contest, winners)
    if len(winners) > 1:
        raise AmbiguousError(
            f"which of {table.names(winners)} says who won?",
            [winner_answer(table, column) for column in winners],
        )
    return find_results.duel_layout(contest, options, winners[0] if winners else None)
