"""Gives each column of a table its role, from flags first and from the sample otherwise."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from unicodedata import normalize

from rankdrift.errors import UsageError
from rankdrift.files.options import FileOptions, flag
from rankdrift.files.problems import BadRowError, Problems, quoted
from rankdrift.files.tables.dates import is_time, time_reader
from rankdrift.files.tables.find_long import find_long
from rankdrift.files.tables.find_pairs import find_pairs
from rankdrift.files.tables.find_wide import find_wide, label_ranking_features
from rankdrift.files.tables.layouts import AnyLayout, Cells, Long, Orderings, Pairs, Ranks
from rankdrift.files.tables.numbers import find_decimal, is_number, to_rank
from rankdrift.files.tables.table import Table, mostly

_TIME = r"(.* )?(ts|timestamp|time|date|datetime|datum)( utc)?|(created|submitted|voted)( at)?"
_ROLES = ("stream", "time", "weight", "count", "id")
_FLAGS_OF_LAYOUTS = {
    "features": (Orderings, Ranks),
    "item_separator": (Orderings,),
    "columns": (Orderings, Ranks, Pairs),
    "winner_column": (Pairs,),
    "item_column": (Long,),
    "rank_column": (Long,),
    "ballot_columns": (Long,),
}


@dataclass
class Plan:
    """`roles` maps stream, time, weight, count and id to their columns, where there is one."""

    layout: AnyLayout
    roles: dict[str, int]
    features: list[int] = field(default_factory=list)
    decimal: str = "point"
    read_time: Callable[[str], int] | None = None
    pairs: bool = False

    def describe(self, table: Table) -> str:
        match layout := self.layout:
            case Orderings():
                parts = [f"orderings (items, best first) in {table.names(layout.columns, 4)}"]
            case Ranks():
                parts = [f"ranks (lowest is best) of the items {table.names(layout.columns)}"]
            case Pairs():
                compared = table.names([layout.left, layout.right])
                parts = [f"pairs in {compared}", f"the winner in {table.names([layout.winner])}"]
            case Long():
                parts = [
                    f"one ballot per {table.names(layout.ballot)}",
                    f"items in {table.names([layout.item])}",
                    f"ranks (lowest is best) in {table.names([layout.rank])}",
                ]
        if self.features:
            parts.append(f"features in {table.names(self.features, 4)}")
        parts += [f"{role} in {table.names([column])}" for role, column in self.roles.items()]
        used = {*layout.columns, *self.features, *self.roles.values()}
        if unused := [n for n, name in enumerate(table.header) if name and n not in used]:
            parts.append(f"not using {table.names(unused)}")
        return "CSV with " + "; ".join(parts)


def plan_table(table: Table, options: FileOptions, read: Cells, problems: Problems) -> Plan:
    _check_header(table, options)
    roles = _find_roles(table, options)
    features = table.columns(options.features, "--features") if options.features else None
    if features is None and options.layout not in ("long", "pairs"):
        features = label_ranking_features(table)
    plan = _find_layout(table, options, roles, features or [], read)
    _add_number_roles(table, options, plan)
    _check_flags(options, plan, problems)
    _check_zeros(table, options, plan.layout, read)
    _check_spelling(table, plan.layout, problems)

    numeric = [*plan.features, *(roles[role] for role in ("weight", "count") if role in roles)]
    plan.decimal = options.decimal or find_decimal(
        ((line, cells[column]) for line, cells in table.sample[:300] for column in numeric),
        comma_separated=table.separator == ",",
    )
    if "time" in roles:
        times = [(line, cells[roles["time"]]) for line, cells in table.sample]
        plan.read_time = time_reader(times, options.time_format)
        _check_times(times, plan, problems)
    return plan


def _check_header(table: Table, options: FileOptions) -> None:
    """A first row whose cells recur as data is a ballot, and must not be lost as a header."""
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
    if 2 * recurring > len(names) and not (table.named("winner") or options.winner_column):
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
        times = table.named(_TIME)
        if not options.time_format:
            times = [column for column in times if mostly(map(is_time, table.cells(column)[:50]))]
        plain = [column for column in table.named("ts|timestamp|date|time") if column in times]
        if times or options.time_format:
            found = plain or times
            roles["time"] = table.choose(None, "--time-column", found, "the time ('' for none)")
    return roles


def _find_layout(
    table: Table, options: FileOptions, roles: dict[str, int], features: list[int], read: Cells
) -> Plan:
    taken = {*roles.values(), *features}
    free = [column for column in range(len(table.header)) if column not in taken]
    if not features and not options.item_separator:
        if not options.winner_column and (
            long := find_long(table, options, roles.get("time"), roles.get("stream"))
        ):
            return Plan(long, roles)
        if pairs := find_pairs(table, options, read):
            return Plan(pairs, roles, pairs=True)
    if wide := find_wide(table, free, options, read):
        return Plan(wide, roles, [column for column in features if column not in wide.columns])
    raise UsageError(
        f"cannot tell where the rankings are in {table.names(range(len(table.header)), most=12)} "
        f"(line {table.header_line}). Pass --columns with --layout orderings (cells hold items, "
        "best first) or --layout ranks (cells hold each item's rank, 1 the best); or --layout "
        "long (a row per ballot and item), --layout pairs, or --item-separator (a ranking in "
        "one cell)"
    )


def _add_number_roles(table: Table, options: FileOptions, plan: Plan) -> None:
    # Beside features, or in a row per item, a weight is more likely in kilograms.
    if plan.features or isinstance(plan.layout, Long):
        return
    for role, names in (("weight", "weight"), ("count", "count|votes|voters|frequency")):
        if getattr(options, f"{role}_column") is None:
            for column in table.named(names):
                if column not in plan.layout.columns and mostly(
                    map(is_number, table.cells(column))
                ):
                    plan.roles.setdefault(role, column)


def _check_flags(options: FileOptions, plan: Plan, problems: Problems) -> None:
    """A flag that would have no effect is a misunderstanding."""
    name = type(plan.layout).__name__.lower()
    for option, layouts in _FLAGS_OF_LAYOUTS.items():
        if getattr(options, option) and not isinstance(plan.layout, layouts):
            raise UsageError(f"{flag(option)} does not go with the layout {name}")
    if options.layout not in (None, name) and not plan.pairs:
        raise UsageError(f"--layout {options.layout} does not go with flags of the layout {name}")
    if plan.pairs and options.unranked == "below":
        raise UsageError("holds pairs, which are not top-k lists: leave out --unranked below")
    if plan.features and "weight" in plan.roles:
        raise UsageError("examples have no weight: leave out --weight-column")
    if "count" in plan.roles and "id" in plan.roles:
        raise UsageError("copies that share an id are dropped as repeats: leave out --id-column")
    if plan.features and options.unranked == "below":
        problems.once("unranked", "holds examples, and --unranked applies to ballots only")


def _check_zeros(table: Table, options: FileOptions, layout: AnyLayout, read: Cells) -> None:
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


def _check_spelling(table: Table, layout: AnyLayout, problems: Problems) -> None:
    if isinstance(layout, Ranks):
        return
    columns = [layout.item] if isinstance(layout, Long) else layout.columns
    columns = columns[:2] if isinstance(layout, Pairs) else columns
    spellings: dict[str, str] = {}
    for item in dict.fromkeys(item for column in columns for item in table.cells(column)):
        other = spellings.setdefault(normalize("NFKC", item).casefold().rstrip("."), item)
        if other != item:
            problems.once("spelling", f"{quoted(other)} and {quoted(item)} count as two items")


def _check_times(cells: list[tuple[int, str]], plan: Plan, problems: Problems) -> None:
    assert plan.read_time is not None
    times, failures = [], []
    for line, cell in cells:
        try:
            times += [plan.read_time(cell)] if cell else []
        except BadRowError:
            failures.append((line, cell))
    if failures and not times:
        line, cell = failures[0]
        raise UsageError(f"line {line}: {quoted(cell)} is not a date; see --time-format")
    if mostly(later < earlier for earlier, later in pairwise(times) if later != earlier):
        problems.once(
            "backwards", "the newest rows come first, but rows are learned in file order: sort it"
        )
