"""Finds how a table writes missing values, numbers, categories and dates."""

from rankdrift.errors import UsageError
from rankdrift.files.options import FileOptions
from rankdrift.files.problems import Problems
from rankdrift.files.tables.table import Table, mostly
from rankdrift.mapping.cells import Cells
from rankdrift.mapping.dates import find_day_order, to_time
from rankdrift.mapping.errors import quoted
from rankdrift.mapping.numbers import find_decimal, is_number
from rankdrift.mapping.plan import Mapping

_MISSING = "NA,N/A,n/a,#N/A,NaN,nan,NULL,null,-,–,—"


def set_missing(table: Table, options: FileOptions, problems: Problems) -> Cells:
    """Give the table its markers of no answer, and return the reader of cells that uses them."""

    def note(topic: str, remark: str) -> None:
        if topic != "missing" or options.missing is None:
            problems.once(topic, remark)

    usual = "" if table.typed else _MISSING
    markers = (usual if options.missing is None else options.missing).split(",")
    table.missing |= set(map(str.strip, markers))
    return Cells(table.missing, note, zero_based=options.zero_based)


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


def set_notation(table: Table, options: FileOptions, mapping: Mapping) -> None:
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
