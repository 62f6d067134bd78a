"""Gives each column of a table its role, from flags first and from the sample otherwise."""

from typing import NamedTuple
from unicodedata import normalize

from rankdrift.errors import UsageError
from rankdrift.files.events import DEFAULT_STREAM
from rankdrift.files.options import FileOptions, flag
from rankdrift.files.problems import Problems
from rankdrift.files.tables.find_duels import find_duels
from rankdrift.files.tables.find_long import find_long
from rankdrift.files.tables.find_positions import is_election
from rankdrift.files.tables.find_wide import find_wide, label_ranking_features
from rankdrift.files.tables.table import Table, mostly
from rankdrift.mapping.cells import Cells
from rankdrift.mapping.dates import find_day_order, is_time, to_time
from rankdrift.mapping.duels import Pairs, Scores, home_side
from rankdrift.mapping.errors import quoted
from rankdrift.mapping.layouts import CastVotes, Lists, Long, Orderings, Ranks, is_mark
from rankdrift.mapping.numbers import find_decimal, is_number, to_rank
from rankdrift.mapping.plan import Layout, Mapping
from rankdrift.mapping.sources import mapping_of, no_such_field, optional_fields
from rankdrift.mapping.text import LONGEST_NAME
from rankdrift.settings.sources import Source

_MISSING = "NA,N/A,n/a,#N/A,NaN,nan,NULL,null,-,–,—"
_PLAIN_TIME = "ts|tstamp|timestamp|date|time"
_END_TIME = r"(recorded|submitted|submission|completion|completed|end)( at| date| time)"
_TIME = (
    rf"(.* )?({_PLAIN_TIME}|time stamp|datetime|datum|epoch|unix|unixtime)( utc| ms| s| millis)?"
    r"|(created|submitted|voted|played|completed|recorded)( at| on)?"
)
# Only so many columns are tried for a role, so that a table of thousands of dates stays quick.
_MOST_CANDIDATES = 100
_ROLES = ("stream", "time", "weight", "count", "id", "voter", "home")
_LAYOUT_NAMES = {Lists: "orderings", CastVotes: "orderings"}
_FLAGS_OF_LAYOUTS = {
    "features": ("orderings", "ranks"),
    "item_separator": ("orderings",),
    "columns": ("orderings", "ranks", "pairs"),
    **dict.fromkeys(["winner_column", "winner_values", "score_columns"], ("pairs",)),
    **dict.fromkeys(["item_column", "rank_column", "ballot_columns"], ("long",)),
}


class Plan(NamedTuple):
    mapping: Mapping
    duels: bool
    ordered: bool
    """Whether the rows are taken to come in the order in which they were cast."""


def plan_table(table: Table, options: FileOptions, problems: Problems) -> Plan:
    _check_header(table, options)
    read, roles = _cells(table, options, problems), _find_roles(table, options)
    features = table.columns(options.features, "--features") if options.features else None
    if features is None and options.layout not in ("long", "pairs"):
        features = label_ranking_features(table)
    layout, duels = _find_layout(table, options, roles, features or [], read)
    mapping = Mapping(table.header, layout, roles, unranked=options.unranked, read=read)
    ranking = set(layout.columns)
    mapping.features = [column for column in features or [] if column not in ranking]
    _find_feature_kinds(table, mapping)
    mapping.streams = [[roles.pop("stream", options.stream or DEFAULT_STREAM)]]
    mapping.time_format = options.time_format
    if duels:
        _add_home(table, options, mapping)
    if isinstance(layout, CastVotes):
        mapping.unranked = options.unranked or "below"
    _add_number_roles(table, options, mapping)
    _check_flags(options, mapping, duels, problems)
    _check_zeros(table, options, layout, read)
    _check_spelling(table, layout, problems)
    _find_notation(table, options, mapping)
    # An election's records are sorted by precinct or by machine.
    grouped = "count" in roles or (
        isinstance(layout, CastVotes) and is_election(table, layout.columns)
    )
    return Plan(mapping, duels, "time" in roles or not grouped)


def plan_for_source(table: Table, options: FileOptions, problems: Problems, source: Source) -> Plan:
    """Leaves the table with just the source's fields."""
    mapping = mapping_of(options.source or "", source)
    found = [table.matching(name) for name in mapping.names]
    for name, columns in zip(mapping.names, found, strict=True):
        if not columns and name not in optional_fields(mapping):
            raise UsageError(no_such_field(name, table.header))
        if not columns:
            problems.once(name, no_such_field(name, table.header))
    table.select([columns[0] if columns else None for columns in found], mapping.names)
    mapping.read = _cells(table, options, problems)
    mapping.unranked = options.unranked or mapping.unranked
    mapping.time_format = options.time_format or mapping.time_format
    if options.stream:
        mapping.streams = [[options.stream]]
    _find_notation(table, options, mapping)
    return Plan(mapping, source.pair is not None, ordered=True)


def _cells(table: Table, options: FileOptions, problems: Problems) -> Cells:
    def note(topic: str, remark: str) -> None:
        if topic != "missing" or options.missing is None:
            problems.once(topic, remark)

    usual = "" if table.typed else _MISSING
    markers = (usual if options.missing is None else options.missing).split(",")
    return Cells(frozenset(map(str.strip, markers)), note, zero_based=options.zero_based)


def _find_feature_kinds(table: Table, mapping: Mapping) -> None:
    """Columns of numbers with no gaps make a list."""
    missing, sample = mapping.read.missing, table.sample[:500]
    given = {
        c: [cells[c] for _, cells in sample if cells[c] not in missing] for c in mapping.features
    }
    mapping.categories = {
        c for c, own in given.items() if own and not mostly(map(is_number, own[:50]))
    }
    mapping.named = bool(mapping.categories) or any(
        len(own) < len(sample) for own in given.values()
    )


def _find_notation(table: Table, options: FileOptions, mapping: Mapping) -> None:
    roles = mapping.roles
    numeric = [*mapping.features, *(roles[role] for role in ("weight", "count") if role in roles)]
    mapping.decimal = options.decimal or find_decimal(
        ((line, cells[column]) for line, cells in table.sample[:300] for column in numeric),
        comma_separated=table.points,
    )
    if "time" not in roles:
        return
    times = [(line, cells[roles["time"]]) for line, cells in table.sample if cells[roles["time"]]]
    mapping.time_format = mapping.time_format or find_day_order(times)
    if times and all(to_time(cell, mapping.time_format) is None for _, cell in times):
        line, cell = times[0]
        raise UsageError(f"line {line}: {quoted(cell)} is not a date; see --time-format")


def _check_header(table: Table, options: FileOptions) -> None:
    """A first row whose cells recur as data is a ballot, and must not be lost as a header."""
    if table.typed:
        return
    if options.no_header:
        if not options.layout and not options.item_separator:
            raise UsageError("--no-header needs --layout, as no names tell what the columns hold")
        return
    names = [name for name in table.header if name]
    data = {cell for _, cells in table.sample for cell in cells}
    counting = [name for name in names if name.isdigit()]
    if counting and counting == [str(n + 1) for n in range(len(counting))]:
        return
    recurring = sum(name in data or (is_number(name) and not name.isdigit()) for name in names)
    duels = table.named("winner|result") or options.winner_column
    if 2 * recurring > len(names) and not duels:
        raise UsageError(
            f"line {table.header_line} looks like data, not a header. Pass --no-header, with "
            "--layout orderings if cells hold items, best first, or --layout ranks if they hold "
            "each item's rank"
        )


def _find_roles(table: Table, options: FileOptions) -> dict[str, int]:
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


def _find_layout(
    table: Table, options: FileOptions, roles: dict[str, int], features: list[int], read: Cells
) -> tuple[Layout, bool]:
    """Also returns whether it holds duels."""
    taken = {*roles.values(), *features}
    free = [column for column in range(len(table.header)) if column not in taken]
    if not features and not options.item_separator:
        if not (options.winner_column or options.score_columns) and (
            long := find_long(table, options, roles.get("time"), roles.get("stream"))
        ):
            return long, False
        if duels := find_duels(table, options, read):
            return duels, True
    if wide := find_wide(table, free, options, read):
        return wide, False
    raise UsageError(
        f"cannot tell where the rankings are in {table.names(range(len(table.header)), most=12)} "
        "by itself. Pass --columns with --layout orderings (cells hold items, "
        "best first) or --layout ranks (cells hold each item's rank, 1 the best); or --layout "
        "long (a row per ballot and item); --winner-column or --score-columns (duels); or "
        "--item-separator (a ranking in one cell)"
    )


def _add_home(table: Table, options: FileOptions, mapping: Mapping) -> None:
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
        roles.setdefault("home", sides[0])  # only a first side that is at home needs that column
    if neutral and "home" in roles:
        roles["neutral"] = neutral[0]


def _add_number_roles(table: Table, options: FileOptions, mapping: Mapping) -> None:
    # Beside features, or in a row per item, a weight is more likely in kilograms.
    if mapping.features or isinstance(mapping.layout, Long):
        return
    for role, names in (("weight", "weight"), ("count", "count|votes|voters|frequency")):
        if getattr(options, f"{role}_column") is None:
            for column in table.named(names)[:_MOST_CANDIDATES]:
                if column not in mapping.layout.columns and mostly(
                    map(is_number, table.cells(column))
                ):
                    mapping.roles.setdefault(role, column)


def _check_flags(options: FileOptions, mapping: Mapping, duels: bool, problems: Problems) -> None:
    """A flag that would have no effect is a misunderstanding."""
    kind = type(mapping.layout)
    name = "pairs" if duels else _LAYOUT_NAMES.get(kind, kind.__name__.lower())
    for option, layouts in _FLAGS_OF_LAYOUTS.items():
        if getattr(options, option) and name not in layouts:
            raise UsageError(f"{flag(option)} does not go with the layout {name}")
    if options.layout not in (None, name):
        raise UsageError(f"--layout {options.layout} does not go with flags of the layout {name}")
    if duels and options.unranked == "below":
        raise UsageError("holds pairs, which are not top-k lists: leave out --unranked below")
    for role in ("weight", "voter", "home") if mapping.features else ():
        if role in mapping.roles:
            raise UsageError(f"examples have no {role}: leave out --{role}-column")
    if "count" in mapping.roles and "id" in mapping.roles:
        raise UsageError("copies that share an id are dropped as repeats: leave out --id-column")
    if mapping.features and options.unranked == "below":
        problems.once("unranked", "holds examples, and --unranked applies to ballots only")


def _check_zeros(table: Table, options: FileOptions, layout: Layout, read: Cells) -> None:
    if options.zero_based or not isinstance(layout, Ranks | Long):
        return
    columns = layout.columns if isinstance(layout, Ranks) else [layout.rank]
    zeros = [
        line
        for line, cells in table.sample
        if any(cells[c] not in read.missing and to_rank(cells[c]) == 0 for c in columns)
    ]
    # A stray zero costs only its row.
    if len(zeros) > max(1, len(table.sample) // 100):
        raise UsageError(
            f"line {zeros[0]} has a rank of 0. Pass --zero-based if 0 is the best rank, or "
            "--missing 0 if it means unranked"
        )


def _check_spelling(table: Table, layout: Layout, problems: Problems) -> None:
    if isinstance(layout, Ranks | Lists):
        return
    columns = [layout.item] if isinstance(layout, Long) else layout.columns
    columns = columns[:2] if isinstance(layout, Pairs | Scores) else columns
    spellings: dict[str, str] = {}
    for item in dict.fromkeys(item for column in columns for item in table.cells(column)):
        other = spellings.setdefault(
            normalize("NFKC", item[:LONGEST_NAME]).casefold().rstrip("."), item
        )
        if other != item and not (isinstance(layout, CastVotes) and is_mark(item)):
            problems.once("spelling", f"{quoted(other)} and {quoted(item)} count as two items")
