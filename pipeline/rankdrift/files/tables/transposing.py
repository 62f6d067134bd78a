"""Tables whose rows are items and whose columns are voters."""

import re
from dataclasses import replace

from rankdrift.errors import UsageError
from rankdrift.files.options import FileOptions
from rankdrift.files.problems import Problems
from rankdrift.files.tables.find_order import RANK, are_rankings
from rankdrift.files.tables.find_sides import opponents
from rankdrift.files.tables.table import Table
from rankdrift.mapping.errors import quoted
from rankdrift.mapping.text import words

SUMMARY = r"(total|sum|average|avg|mean|median|overall|nett?)( .*)?"
_VOTER = r"(judge|juror|voter|rater|reviewer|critic|expert|ballot|race|round|heat|stage|[jr]) \w+.*"
_NO_VOTER = (
    rf"{SUMMARY}|{RANK}|points|pts|score|(.* )?(id|no|nr|number)|index|bib|year|age|unnamed \d+"
)


def item_names(table: Table) -> int | None:
    """The first column of text that is different in each row."""
    return next((c for c in table.others() if table.is_key(c) and not table.holds_values(c)), None)


def voter_columns(table: Table) -> list[int]:
    others = set(table.named(_NO_VOTER))
    voters = [c for c, name in enumerate(table.header) if name and c not in others]
    voters = [column for column in voters if table.holds_values(column)]
    named = [column for column in voters if table.is_named(column, _VOTER)]
    return named if len(named) > 1 else voters


def is_transposed(table: Table) -> bool:
    """Whether the columns are named as voters, or they hold rankings and the rows do not."""
    if item_names(table) is None or len(voters := voter_columns(table)) < 2:
        return False
    rows = [cells for _, cells in table.sample]
    across = are_rankings(([cells[c] for c in voters] for cells in rows), gaps_up_to=len(voters))
    down = len(rows) > 2 and are_rankings([cells[c] for cells in rows] for c in voters)
    if all(table.is_named(column, _VOTER) for column in voters):
        return (down or not across) and not opponents(table, set(voters))
    return down and not across and not table.named(RANK)


def transposed(table: Table, options: FileOptions) -> tuple[Table, FileOptions]:
    """The table with a row for each voter, and the options that read it."""
    orderings = options.layout == "orderings"
    item = options.item_column
    names = table.column(item, "--item-column") if item else item_names(table) or 0
    if options.columns:
        voters = table.columns(options.columns, "--columns")
    elif orderings:
        voters = [c for c in range(len(table.header)) if not table.holds_values(c)]
    else:
        voters = [column for column in voter_columns(table) if column != names]
    if not voters:
        raise UsageError(f"--transpose needs --columns, to name the voters in {table.choices()}")
    rows = [cells for _, cells in table.all_rows()]
    if orderings:
        header = [f"place {n + 1}" for n in range(len(rows))]
    else:
        rows = [r for r in rows if r[names] and not re.fullmatch(SUMMARY, words(r[names]))]
        header = [cells[names] for cells in rows]
        if header and {table.header[column] for column in voters} <= set(header):
            raise UsageError(crosstable(header[0]))
    kind = f"{table.kind}, transposed so that each of {table.names(voters, 4)} is a row,"
    by_voter = ((column + 1, [cells[column] for cells in rows]) for column in voters)
    turned = Table(kind, by_voter, Problems.silent(), header=header)
    turned.missing, turned.points = table.missing, table.points
    return turned, replace(
        options,
        transpose=True,
        layout=options.layout or "ranks",
        columns=f"#1..#{len(header)}",
        item_column=None,
        stream_column="",
        time_column="",
    )


def crosstable(item: str) -> str:
    return (
        f"is a crosstable, with a row and a column for items such as {quoted(item)}. Write it with "
        "a row for each pair, and pass --wins-columns or --score-columns"
    )
