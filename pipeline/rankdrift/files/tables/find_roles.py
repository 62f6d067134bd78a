"""Finds the columns that hold a ballot's stream, time, weight, teams, home side and the like."""

import re
from contextlib import suppress

from rankdrift.errors import UsageError
from rankdrift.files.options import FileOptions, flag
from rankdrift.files.tables.contest import Contest
from rankdrift.files.tables.find_sides import check_team_cells, holds_lists
from rankdrift.files.tables.table import MOST_CANDIDATES, Table, mostly
from rankdrift.mapping.dates import is_time
from rankdrift.mapping.errors import BadRowError
from rankdrift.mapping.games import BestWorst, Pairs, WinCounts, WinnerLoser
from rankdrift.mapping.layouts import CastVotes
from rankdrift.mapping.long import Long
from rankdrift.mapping.plan import Mapping
from rankdrift.mapping.teams import Teams
from rankdrift.mapping.verdicts import home_side, tie_mark

_PLAIN_TIME = "ts|tstamp|timestamp|date|time"
_END_TIME = r"(recorded|submitted|submission|completion|completed|end)( at| date| time)"
_TIME = (
    rf"(.* )?({_PLAIN_TIME}|time stamp|datetime|datum|epoch|unix|unixtime)( utc| ms| s| millis)?"
    r"|date (of )?(game|match|played)|(created|submitted|voted|played|completed|recorded)( at| on)?"
)
_ROLES = ("stream", "time", "weight", "count", "id", "voter", "home", "tie")
_BYE = re.compile(r"\W*(bye|spielfrei)\W*( ?\d+)?", re.IGNORECASE)
# Google Forms starts with this column. The other survey tools each add some of the rest.
_FORMS_TIME = "Timestamp"
_SURVEY_COLUMNS = (
    "(respondent|response|collector|submission)( id)?|(completion|recorded|submit) (date|time)"
    "( utc)?|submitted at|date submitted"
)


def find_roles(table: Table, options: FileOptions) -> dict[str, int]:
    given = {role: getattr(options, f"{role}_column") for role in _ROLES}
    given["tie"] = options.tie_column and tie_mark(options.tie_column)[0]
    roles = {
        role: table.column(name, flag(f"{role}_column")) for role, name in given.items() if name
    }
    if "stream" in roles and options.stream:
        raise UsageError("pass --stream or --stream-column, not both")
    if given["stream"] is None and not options.stream and (streams := table.named("stream")):
        roles["stream"] = streams[0]
    if given["time"] is None:
        times = table.named(_TIME)[:MOST_CANDIDATES]
        times = [c for c in times if c not in table.matching(options.rank_column or "")]
        if not options.time_format:
            times = [column for column in times if mostly(map(is_time, table.cells(column)[:50]))]
        plain = [column for column in table.named(_PLAIN_TIME) if column in times]
        # A survey has when each answer was begun, and when it was given.
        ends = [column for column in table.named(_END_TIME) if column in times]
        if times or options.time_format:
            found = plain or ends[-1:] or times
            roles["time"] = table.choose(None, "time_column", found, "the time ('' for none)")
    return roles


def is_survey(table: Table) -> bool:
    """A survey's times say when each answer came in, and late answers count no more than others."""
    worded = table.labels != table.header
    return worded or table.header[0] == _FORMS_TIME or bool(table.named(_SURVEY_COLUMNS))


def add_teams(contest: Contest, options: FileOptions, mapping: Mapping) -> None:
    table, layout = contest.table, mapping.layout
    columns = [layout.item] if isinstance(layout, Long) else mapping.sides
    # In a cast vote, `Ash|Elm` is a tie.
    if options.team_separator is None and not (mapping.features or isinstance(layout, CastVotes)):
        check_team_cells(table, columns)
    listed = options.team_separator or (holds_lists(table, columns) and not mapping.features)
    members = {side: [side] for side in mapping.sides} | dict(
        zip(contest.columns, contest.sides, strict=True)
    )
    grouped = isinstance(layout, Long) and layout.team is not None
    if listed or grouped or any(len(side) > 1 for side in members.values()):
        naming = isinstance(layout, Pairs | BestWorst) and layout.by_name
        pointers = layout.columns[len(members) :] if naming else []
        pointers += [mapping.roles["home"]] if "home" in mapping.roles else []
        mapping.teams = Teams(members, options.team_separator, tuple(pointers))


def add_covariates(
    contest: Contest, options: FileOptions, mapping: Mapping, covariates: dict[str, list[int]]
) -> None:
    count = 1 if isinstance(mapping.layout, Long) else len(mapping.sides)
    for name, columns in covariates.items():
        if len(columns) != count:
            raise UsageError(
                f"--covariate {name} needs one column for each side, or one in the long layout"
            )
        if isinstance(mapping.layout, WinnerLoser) and options.columns:
            # The flags list the sides in one order, and the layout has the winner first.
            columns = [columns[contest.columns.index(side)] for side in mapping.sides]
        mapping.covariates[name] = columns if options.columns else contest.aligned(columns)


def add_byes(table: Table, mapping: Mapping, *, games: bool) -> None:
    """A side called `BYE` stands for no opponent, unless it is a player who wins a game."""
    layout = mapping.layout
    if isinstance(layout, Long):
        mapping.read.byes = frozenset(["BYE"])
    elif games and len(mapping.sides) == 2:
        names = {"BYE", "Bye", "bye"}.union(*map(table.values, mapping.sides))
        byes = {name for name in names if _BYE.fullmatch(name)}
        for row in table.sample if not isinstance(layout, WinCounts) else ():
            if not byes.isdisjoint(row[1]):
                with suppress(BadRowError):
                    byes -= {str(mapping.ranking([row])[0])} - {"BYE"}
        mapping.read.byes = frozenset(byes)


def add_home(contest: Contest, options: FileOptions, mapping: Mapping) -> None:
    if options.home_column == "":
        return
    table, sides, roles = contest.table, contest.columns, mapping.roles
    neutral = table.named("(is )?neutral( site| venue| field| ground)?")
    naming = [
        column
        for column in table.named("(home|white)( team| player| name)?")
        if not mapping.teams and contest.names_a_side(column)
    ]
    if (side := home_side(*contest.names)) is not None:
        roles.setdefault("home", sides[side])
    elif naming:
        roles.setdefault("home", naming[0])
    elif neutral and not isinstance(mapping.layout, WinnerLoser):
        roles.setdefault("home", sides[0])  # A neutral column implies a first side at home.
    if neutral and "home" in roles:
        roles["neutral"] = neutral[0]


def add_number_roles(table: Table, options: FileOptions, mapping: Mapping) -> None:
    # Beside features, or in a row per item, a weight is more likely in kilograms.
    usual = {"weight": "weight", "count": "count|votes|voters|frequency"}
    if mapping.features or isinstance(mapping.layout, Long):
        usual = {}
    elif isinstance(mapping.layout, WinCounts):
        del usual["count"]  # It is the total of the wins.
    for role, names in usual.items():
        if getattr(options, f"{role}_column") is None:
            for column in table.named(names)[:MOST_CANDIDATES]:
                if column not in mapping.layout.columns and table.is_numeric(column):
                    mapping.roles.setdefault(role, column)
    if mapping.is_counted and "id" in mapping.roles:
        raise UsageError("copies that share an id are dropped as repeats: leave out --id-column")
