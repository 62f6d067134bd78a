"""Sorting more rows than memory holds."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

from rankdrift.errors import UsageError


def query_on_disk(columns: str, rows: Iterable[tuple[Any, ...]], query: str) -> Iterator[Any]:
    """Run a query over a temporary table `rows`, which spills to disk."""
    marks = ", ".join("?" * (columns.count(",") + 1))
    try:
        with closing(sqlite3.connect("", check_same_thread=False)) as database:
            database.execute(f"CREATE TABLE rows ({columns})")
            database.executemany(f"INSERT INTO rows VALUES ({marks})", rows)
            for row in database.execute(query):  # noqa: UP028 (a cursor must not outlive it)
                yield row
    except sqlite3.OperationalError as error:
        raise UsageError(f"cannot sort its rows in a temporary file: {error}") from None
