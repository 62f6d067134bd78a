"""Finds the layout with one row per ballot and item, as in race results."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, pairwise

from rankdrift.errors import UsageError
from rankdrift.files.options import FileOptions
from rankdrift.files.questions import AmbiguousError, answer
from rankdrift.files.tables.find_games import BEST, WINNER, WORST
from rankdrift.files.tables.find_order import LOW, RANK, SCALE, are_rankings
from rankdrift.files.tables.table import Table, mostly
from rankdrift.mapping.cells import is_unfinished
from rankdrift.mapping.long import Long
from rankdrift.mapping.numbers import is_number, to_outcome, to_rank, to_value
from rankdrift.mapping.verdicts import stated_verdict

# In order of preference.
ITEMS = [
    rf"({kind})( id| name)?"
    for kind in (
        "item|candidate|alternative|option|product|driver|rider|runner|horse|athlete|player|model"
        "|competitor|contestant|entry|entrant|swimmer|skier|skater|golfer|boat|bot|movie|film|song"
        "|brand|concept|attribute|feature|statement|algorithm|method",
        "name",
        "team",
    )
]
_BALLOT = (
    r"(ballot|voter|pollster|respondent|response|participant|user|judge|rater|race|grand prix|heat"
    r"|stage|event|match|game|contest|session|query|question|season|year|round|week|block|set|task"
    r"|trial|tournament)( id| name| no| number)?"
)
_TEAM = r"(team|side|squad|crew|pair|alliance)( id| name| no| number)?"
_OUTCOME = rf"{WINNER}|{BEST}|result|outcome|win|victory|w l|choice|best worst"
_STATUS = r"(.* )?(status|retired|reason|position text)( .*)?"
# Ballots are looked for in so many columns, and in their pairs.
_MOST_KEYS = 12


def find_long(table: Table, options: FileOptions, roles: dict[str, int]) -> Long | None:
    asked = options.says_long()
    others = options.columns, options.score_columns, options.wins_columns, options.item_separator
    if not asked and (options.layout or any(others)):
        return None
    named_items = next(filter(None, map(table.named, ITEMS)), [])
    if not (asked or named_items) or (not (results := _results(table, options)) and not asked):
        return None
    item = table.choose(options.item_column, "item_column", named_items, "the items")
    layout = Long([], item)
    if not results or len(results) > 1:
        among = [c for c in range(len(table.header)) if c != item and table.holds_values(c)]
        choice = [found["rank"] for found in results] or among
        results = [{"rank": table.choose(None, "rank_column", choice, "each item's result")}]
    layout = replace(layout, **results[0])  # type: ignore[arg-type]
    if options.winner_values and layout.rank is None:
        layout = replace(layout, verdict=stated_verdict(options.stated_values()))
    if options.team_column:
        layout = replace(layout, team=table.column(options.team_column, "--team-column"))
    if options.ballot_columns:
        ballot = table.columns(options.ballot_columns, "--ballot-columns")
    elif not (ballot := _ballot_columns(table, layout, roles, asked=asked)):
        return None
    layout = replace(layout, ballot=ballot, status=_status(table, layout))
    if options.team_column is None:
        layout = replace(layout, team=_team(table, layout))
    if layout.team is None and not (options.winner_column or options.rank_column):
        _check_scores(table, layout)
    return layout


def ballots_of(table: Table, key: list[int]) -> list[list[list[str]]]:
    """The sample's rows, by ballot."""
    ballots = defaultdict(list)
    for _, cells in table.sample:
        ballots[tuple(cells[column] for column in key)].append(cells)
    return [*ballots.values()]


def holds_rankings(table: Table, key: list[int], rank: int) -> bool:
    return are_rankings([cells[rank] for cells in rows] for rows in ballots_of(table, key))


def outcome_columns(table: Table) -> list[int]:
    """Columns such as `won` or `result`, which mark each row as a win or not."""
    return [column for column in table.named(_OUTCOME) if _holds_outcomes(table, column)]


def _results(table: Table, options: FileOptions) -> list[dict[str, int]]:
    """The likeliest columns to say how an item did, as fields of `Long`."""
    stated = {
        role: table.column(name, f"--{role}-column")
        for role in ("rank", "winner", "loser")
        if (name := getattr(options, f"{role}_column"))
    }
    if "rank" in stated and len(stated) > 1:
        raise UsageError("pass --rank-column or --winner-column, not both")
    if "rank" in stated and _holds_outcomes(table, stated["rank"], words_only=True):
        return [{"winner": stated["rank"]}]
    if stated:
        return [stated]
    if ranks := [c for c in table.named(RANK) if any(map(to_rank, table.values(c)))]:
        return [{"rank": column} for column in ranks]
    if winners := outcome_columns(table):
        worst = [column for column in table.named(WORST) if _holds_outcomes(table, column)]
        return [dict(zip(["winner", "loser"], winners[:1] + worst, strict=False))]
    measures = table.named(rf"(.* )?({SCALE}|{LOW}|result)")
    if measures := [column for column in measures if table.holds_values(column)]:
        return [{"rank": column} for column in measures]
    names = [c for pattern in ITEMS for c in table.named(pattern)]
    return [
        {"winner": column}
        for column in table.named(WINNER)[:1]
        if any(table.values(column) <= table.values(other) for other in names)
    ]


def _holds_outcomes(table: Table, column: int, *, words_only: bool = False) -> bool:
    values = table.values(column)
    if words_only and any(map(is_number, values)):
        return False
    outcomes = [to_outcome(cell) for cell in values if not (words_only and to_rank(cell))]
    return 1 in outcomes and mostly(o in (0, 0.5, 1, -1) for o in outcomes) and 2 not in outcomes


def _ballot_columns(table: Table, layout: Long, roles: dict[str, int], *, asked: bool) -> list[int]:
    """Columns make ballots if those list no item twice. Ranks that are rankings confirm it."""
    stream = [roles["stream"]] if "stream" in roles else []
    time = [roles["time"]] if "time" in roles and roles["time"] != layout.rank else []

    def count(key: list[int]) -> int:
        return table.distinct(key + stream)

    def separates(key: list[int]) -> bool:
        # The sample of a file that is sorted by item may hold only one.
        lists = count(key) < len(table.sample) or len(table.values(layout.item)) == 1
        return bool(key) and lists and count([*key, layout.item]) >= 0.8 * len(table.sample)

    def confirmed(key: list[int]) -> bool:
        return layout.rank is not None and holds_rankings(table, key + stream, layout.rank)

    free = [c for c in range(len(table.header)) if c not in (*layout.columns, *stream)]
    free = [c for c in free if len(table.cells(c)) > len(table.sample) / 2]
    named = [column for column in table.named(_BALLOT) if column in free]
    if not separates(named):
        named += [c for c in table.named("id") if c in free and not table.is_key(c)]
    # The time is a part of the key unless it splits ballots that the names already tell apart.
    if not (separates(named) and count(named + time) > count(named)):
        named = sorted({*named, *time})
    if separates(named) and confirmed(named):
        return named
    free = [c for c in free if not table.is_named(c, _TEAM) and 1 < count([c]) < len(table.sample)]
    others = [key for key in _keys(named, free[:_MOST_KEYS]) if separates(key)]
    if sure := next(filter(confirmed, others), None):
        return sure
    if separates(named):
        # A further column may tell apart the ballots in which an item is still listed twice.
        whole = (
            k for k in others if {*named} < {*k} and count([*k, layout.item]) == len(table.sample)
        )
        repeats = len(table.sample) - count([*named, layout.item])
        if repeats <= len(table.sample) / 50 or not (others := [*whole]):
            return named
        others.append(named)
    if not (asked or others):
        return []
    raise AmbiguousError(
        "has one row per ballot and item, but which rows make one ballot? --ballot-columns takes "
        f"some of {table.choices()}",
        [
            answer(f"rows with the same {table.names(key)} do", ballot_columns=table.text(key))
            for key in others
            if not any(set(other) < set(key) for other in others if other != named)
        ],
    )


def _keys(named: list[int], free: list[int]) -> Iterator[list[int]]:
    yield from (sorted([*named, column]) for column in free if named and column not in named)
    yield from ([column] for column in free)
    yield from map(list, combinations(free, 2))


def _check_scores(table: Table, layout: Long) -> None:
    """Scores would also order those who did not win, or show that a `position` is only a seat."""
    scores = [c for c in table.named(SCALE) if c not in layout.columns and table.holds_values(c)]
    result = layout.winner if layout.rank is None else layout.rank
    if not scores or result is None:
        return
    score = scores[0]
    by_scores = answer("the scores rank everyone", rank_column=table.text([score]))
    doubt = f"has two results, in {table.names([result, score])}"
    if layout.rank is None and len(table.sample) > 2 * table.distinct(layout.ballot):
        only = answer("only the winner counts", winner_column=table.text([result]))
        raise AmbiguousError(doubt, [by_scores, only])
    if table.is_named(result, "position|pos") and _are_unrelated(
        table, layout.ballot, result, score
    ):
        only = answer("the positions do", rank_column=table.text([result]))
        raise AmbiguousError(doubt, [by_scores, only])


def _are_unrelated(table: Table, key: list[int], rank: int, score: int) -> bool:
    """Whether the scores go up about as often as down, from each rank to the next."""
    rises = []
    for rows in ballots_of(table, key):
        results = [(to_rank(cells[rank]), to_value(cells[score])) for cells in rows]
        given = sorted((place, value) for place, value in results if place and value is not None)
        scores = [value for _, value in given]
        rises += [later > earlier for earlier, later in pairwise(scores) if later != earlier]
    return len(rises) > 3 and not (mostly(rises) or mostly(not rise for rise in rises))


def _status(table: Table, layout: Long) -> int | None:
    """The column that says why an item has no rank."""
    if (rank := layout.rank) is None:
        return None
    unranked = [cells for _, cells in table.sample if cells[rank] in table.missing]
    others = table.others(layout.columns)
    saying = [
        c
        for c in others
        if any(len(cells[c]) > 1 and is_unfinished(cells[c]) for cells in unranked)
        if table.is_named(c, _STATUS) or table.holds_values(c) or len(table.values(c)) < 10
    ]
    named = [column for column in table.named(_STATUS) if unranked and column in others]
    return next(iter(saying + named), None)


def _team(table: Table, layout: Long) -> int | None:
    """Rows are a team if they always share their result, and not just a maker or a country."""
    result = layout.winner if layout.rank is None else layout.rank
    ballots = [rows for rows in ballots_of(table, layout.ballot)[:500] if len(rows) > 2]
    if result is None or not ballots:
        return None

    def groups(column: int) -> bool:
        counts = [
            (len(rows), len({r[column] for r in rows}), len({(r[column], r[result]) for r in rows}))
            for rows in ballots
        ]
        shared = [teams == results for size, teams, results in counts if 1 < teams < size]
        return 2 * len(shared) > len(counts) and sum(shared) >= 0.9 * len(shared)

    others = table.others(layout.columns)
    named = [column for column in table.named(_TEAM) if column in others]
    if found := [*filter(groups, named)]:
        return found[0]
    found = [*filter(groups, (c for c in others if not table.is_numeric(c)))]
    # With no such column, a game that always has several winners still has teams.
    sizes = [
        [sum(r[result] == own for r in rows) for own in {r[result] for r in rows}]
        for rows in ballots
    ]
    if not found and len(ballots) > 2 and mostly(len(s) > 1 and min(s) > 1 for s in sizes):
        found = [result] if mostly(max(s) - min(s) <= 1 for s in sizes) else []
    if not found:
        return None
    raise AmbiguousError(
        f"rows of one ballot with the same {table.names(found[:1])} may be a team",
        [
            answer("they play together", team_column=table.text(found[:1])),
            answer("each plays alone", team_column=""),
        ],
    )
