"""Finds how a table writes missing values, numbers, categories and dates."""

from collections.abc import Iterable

from rankdrift.errors import UsageError
from rankdrift.files.options import FileOptions
from rankdrift.files.problems import Problems
from rankdrift.files.questions import AmbiguousError, answer
from rankdrift.files.tables.table import Table, mostly
from rankdrift.mapping.cells import Cells
from rankdrift.mapping.dates import DAY_AND_MONTH, to_time
from rankdrift.mapping.errors import quoted
from rankdrift.mapping.games import Scores, WinCounts
from rankdrift.mapping.layouts import Ranks
from rankdrift.mapping.long import Long
from rankdrift.mapping.numbers import is_number, to_number
from rankdrift.mapping.plan import Mapping

_MISSING = "NA,N/A,n/a,#N/A,NaN,nan,NULL,null,\\N,-,–,—"


def cell_reader(table: Table, options: FileOptions, problems: Problems) -> Cells:
    """Give the table its markers of no answer, and return the reader of cells that uses them."""

    def note(topic: str, remark: str) -> None:
        if topic != "missing" or options.missing is None:
            problems.once(topic, remark)

    usual = "" if table.typed else _MISSING
    markers = (usual if options.missing is None else options.missing).split(",")
    table.missing = frozenset(["", *map(str.strip, markers)])
    return Cells(
        table.missing,
        best=options.best,
        unfinished=options.unfinished,
        zero_based=options.zero_based,
        note=note,
    )


def set_feature_kinds(table: Table, mapping: Mapping) -> None:
    """Columns of text are categories. If all are numbers with no gaps, the features are a list."""
    missing, sample = mapping.read.missing, table.sample[:500]
    given = {
        c: [cells[c] for _, cells in sample if cells[c] not in missing] for c in mapping.features
    }
    mapping.categories = {
        c for c, cells in given.items() if cells and not mostly(map(is_number, cells[:50]))
    }
    mapping.named = bool(mapping.categories) or any(
        len(cells) < len(sample) for cells in given.values()
    )


def set_notation(table: Table, options: FileOptions, mapping: Mapping, *, needs_time: bool) -> None:
    """Unless the reading `needs_time`, dates that are in doubt are left unused."""
    roles = mapping.roles
    mapping.read.decimal = options.decimal or _decimal(
        ((line, cells[c]) for c in _numeric_columns(mapping) for line, cells in table.sample[:300]),
        comma_separated=table.points,
    )
    if "time" not in roles:
        return
    times = [(line, cells[roles["time"]]) for line, cells in table.sample if cells[roles["time"]]]
    try:
        mapping.time_format = options.time_format or mapping.time_format or _day_order(times)
    except AmbiguousError:
        if needs_time:
            raise
        del roles["time"]
        return
    if times and all(to_time(cell, mapping.time_format) is None for _, cell in times):
        line, cell = times[0]
        raise UsageError(f"line {line}: {quoted(cell)} is not a date; see --time-format")


def _numeric_columns(mapping: Mapping) -> list[int]:
    columns = [*mapping.features, *(c for of in mapping.covariates.values() for c in of)]
    columns += [mapping.roles[role] for role in ("weight", "count") if role in mapping.roles]
    match mapping.layout:
        case Scores(scores=values) | WinCounts(wins=values):
            return columns + values
        case Ranks(columns=values) if mapping.read.best:
            return columns + values
        case Long(rank=int(rank)) if mapping.read.best:
            return [*columns, rank]
    return columns


def _decimal(cells: Iterable[tuple[int, str]], *, comma_separated: bool) -> str:
    """The decimal mark of a file, from (line, cell) samples. 1,234 alone does not tell."""
    votes = {"point": 0, "comma": 0}
    unclear = None
    for line, cell in cells:
        point, comma = to_number(cell, "point"), to_number(cell, "comma")
        if (point is None) != (comma is None):
            votes["comma" if point is None else "point"] += 1
        elif point != comma and ("," in cell or not comma_separated):
            unclear = unclear or (line, cell)
    if unclear and votes["point"] == votes["comma"]:
        line, cell = unclear
        raise AmbiguousError(
            f"line {line}: {quoted(cell)} may hold a decimal mark or a thousands mark",
            [answer(f"it is {to_number(cell, mark):g}", decimal=mark) for mark in votes],
        )
    return max(votes, key=votes.__getitem__)


def _day_order(cells: Iterable[tuple[int, str]]) -> str | None:
    """The order, dmy or mdy, that (line, cell) samples show. None if no cell needs one."""
    dates = [(line, cell, date) for line, cell in cells if (date := DAY_AND_MONTH.search(cell))]
    if not dates:
        return None
    orders = {"mdy" for *_, date in dates if int(date[3]) > 12 >= int(date[1])}
    orders |= {"dmy" for *_, d in dates if int(d[3]) <= 12 and (int(d[1]) > 12 or d[2] == ".")}
    line, cell, date = dates[0]
    if len(orders) != 1 or (date[2] == "-" and len(date[4]) == 2):
        formats = {"day": "dmy", "month": "mdy", "year": date[2].join(["%y", "%m", "%d"])}
        raise AmbiguousError(
            f"line {line}: dates such as {quoted(cell)} can be read in more than one order",
            [answer(f"the {part} comes first", time_format=way) for part, way in formats.items()],
        )
    return orders.pop()
