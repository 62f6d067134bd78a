"""Finds the columns that hold a ballot's stream, time, weight, count, id, voter and home side."""

from rankdrift.errors import UsageError
from rankdrift.files.options import FileOptions, flag
from rankdrift.files.tables.table import Table, mostly
from rankdrift.mapping.dates import is_time
from rankdrift.mapping.duels import home_side
from rankdrift.mapping.layouts import Long, Orderings
from rankdrift.mapping.plan import Mapping

_PLAIN_TIME = "ts|tstamp|timestamp|date|time"
_END_TIME = r"(recorded|submitted|submission|completion|completed|end)( at| date| time)"
_TIME = (
    rf"(.* )?({_PLAIN_TIME}|time stamp|datetime|datum|epoch|unix|unixtime)( utc| ms| s| millis)?"
    r"|(created|submitted|voted|played|completed|recorded)( at| on)?"
)
# Only so many columns are tried for a role, so that a table of thousands of dates stays quick.
_MOST_CANDIDATES = 100
_ROLES = ("stream", "time", "weight", "count", "id", "voter", "home")


def find_roles(table: Table, options: FileOptions) -> dict[str, int]:
    given = {role: getattr(options, f"{role}_column") for role in _ROLES}
    roles = {
        role: table.column(name, flag(f"{role}_column")) for role, name in given.items() if name
    }
    if "stream" in roles and options.stream:
        raise UsageError("pass --stream or --stream-column, not both")
    if given["stream"] is None and not options.stream and (streams := table.named("stream")):
        roles["stream"] = streams[0]
    if given["time"] is None:
        times = table.named(_TIME)[:_MOST_CANDIDATES]
        if not options.time_format:
            times = [column for column in times if mostly(map(is_time, table.cells(column)[:50]))]
        plain = [column for column in table.named(_PLAIN_TIME) if column in times]
        # A survey has when each answer was begun, and when it was given.
        ends = [column for column in table.named(_END_TIME) if column in times]
        if times or options.time_format:
            found = plain or ends[-1:] or times
            roles["time"] = table.choose(None, "--time-column", found, "the time ('' for none)")
    return roles


def add_home(table: Table, options: FileOptions, mapping: Mapping) -> None:
    if options.home_column == "":
        return
    sides, roles = mapping.layout.columns[:2], mapping.roles
    neutral = table.named("(is )?neutral( site| venue| field| ground)?")
    naming = [
        column
        for column in table.named("(home|white)( team| player| name)?")
        if mostly(cells[column] in (cells[n] for n in sides) for _, cells in table.sample)
    ]
    if (side := home_side(*(table.header[column] for column in sides))) is not None:
        roles.setdefault("home", sides[side])
    elif naming:
        roles.setdefault("home", naming[0])
    elif neutral and not isinstance(mapping.layout, Orderings):
        roles.setdefault("home", sides[0])  # A neutral column implies a first side at home.
    if neutral and "home" in roles:
        roles["neutral"] = neutral[0]


def add_number_roles(table: Table, options: FileOptions, mapping: Mapping) -> None:
    # Beside features, or in a row per item, a weight is more likely in kilograms.
    if mapping.features or isinstance(mapping.layout, Long):
        return
    for role, names in (("weight", "weight"), ("count", "count|votes|voters|frequency")):
        if getattr(options, f"{role}_column") is None:
            for column in table.named(names)[:_MOST_CANDIDATES]:
                if column not in mapping.layout.columns and table.is_numeric(column):
                    mapping.roles.setdefault(role, column)
