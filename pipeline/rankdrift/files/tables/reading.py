"""Turns a table's rows into events, by its plan."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby, islice
from operator import itemgetter

from rankdrift.errors import UsageError
from rankdrift.files.events import EventWriter, FileEvent, Reading
from rankdrift.files.options import FileOptions
from rankdrift.files.problems import BadRowError, Problems, quoted
from rankdrift.files.tables.layouts import Cells, Long
from rankdrift.files.tables.numbers import read_number
from rankdrift.files.tables.planning import Plan, plan_table
from rankdrift.files.tables.table import Row, Table
from rankdrift.messages.inputs import BallotMessage, ExampleMessage, WireRanking

MAX_COPIES = 1_000_000_000
MAX_BALLOT_ROWS = 200_000


def read_table(lines: Iterator[str], options: FileOptions, problems: Problems) -> Reading:
    table = Table(lines, options, problems)
    read = Cells(options, problems)
    plan = plan_table(table, options, read, problems)
    events = _events(table, plan, read, EventWriter(options, problems, pairs=plan.pairs), problems)
    return Reading(plan.describe(table), events, "count" not in plan.roles or "time" in plan.roles)


def _events(
    table: Table, plan: Plan, read: Cells, writer: EventWriter, problems: Problems
) -> Iterator[FileEvent]:
    stream = plan.roles.get("stream")
    if isinstance(plan.layout, Long):
        ballots = _gather(_keyed_rows(table, plan.layout, stream, read, problems))
    else:
        ballots = ([row] for row in table.rows())
    for rows in ballots:
        line, cells = rows[0]
        if len(rows) == 1 and isinstance(plan.layout, Long):
            key = table.names(plan.layout.ballot)
            problems.once("lone", f"line {line} is a ballot by itself: no other row has its {key}")
        try:
            message = _message(plan.layout.ranking(rows, read), cells, table, plan)
            name = None if stream is None else cells[stream]
            yield from writer.events(message, line, name, _copies(cells, table, plan))
        except BadRowError as error:
            problems.skip(line, error)


def _message(
    ranking: WireRanking, cells: list[str], table: Table, plan: Plan
) -> BallotMessage | ExampleMessage:
    filled = {role: cells[column] for role, column in plan.roles.items() if cells[column]}
    ts = plan.read_time(filled["time"]) if plan.read_time and "time" in filled else None
    if plan.features:
        features = [read_number(cells[n], plan.decimal, table.header[n]) for n in plan.features]
        return ExampleMessage(filled.get("id"), features, ranking or None, ts)
    weight = None
    if "weight" in filled:
        weight = read_number(filled["weight"], plan.decimal, table.header[plan.roles["weight"]])
    return BallotMessage(ranking, ts=ts, weight=weight, id=filled.get("id"))


def _copies(cells: list[str], table: Table, plan: Plan) -> int:
    column = plan.roles.get("count")
    if column is None:
        return 1
    copies = read_number(cells[column], plan.decimal, table.header[column])
    if not copies.is_integer() or not 0 <= copies <= MAX_COPIES:
        raise BadRowError("not a count", quoted(cells[column]))
    return int(copies)


def _keyed_rows(
    table: Table, layout: Long, stream: int | None, read: Cells, problems: Problems
) -> Iterator[tuple[list[str], Row]]:
    for line, cells in table.rows():
        key = [cells[column] for column in layout.ballot]
        try:
            if not all(key):
                raise BadRowError("no ballot", f"{table.names(layout.ballot)} must be filled in")
            layout.entry((line, cells), read)
        except BadRowError as error:
            problems.skip(line, error)
        else:
            yield (key if stream is None else [*key, cells[stream]]), (line, cells)


def _gather(rows: Iterator[tuple[list[str], Row]]) -> Iterator[list[Row]]:
    """The rows of each key, in order of first appearance.

    They need not be adjacent (pandas' melt sorts by item), so they pass through a temporary
    database, which spills to disk.
    """
    try:
        with closing(sqlite3.connect("", check_same_thread=False)) as database:
            database.execute("CREATE TABLE rows (key, line INTEGER PRIMARY KEY, cells)")
            database.executemany(
                "INSERT INTO rows VALUES (?, ?, ?)",
                ((json.dumps(key), line, json.dumps(cells)) for key, (line, cells) in rows),
            )
            gathered = database.execute(
                "SELECT min(line) OVER (PARTITION BY key) AS first, line, cells FROM rows "
                "ORDER BY first, line"
            )
            for first, group in groupby(gathered, itemgetter(0)):
                ballot = [(n, json.loads(cells)) for _, n, cells in islice(group, MAX_BALLOT_ROWS)]
                if len(ballot) == MAX_BALLOT_ROWS:
                    raise UsageError(
                        f"the ballot on line {first} has {MAX_BALLOT_ROWS:,} rows or more; "
                        "check --ballot-columns"
                    )
                yield ballot
    except sqlite3.OperationalError as error:
        raise UsageError(f"cannot group its rows in a temporary file: {error}") from None
