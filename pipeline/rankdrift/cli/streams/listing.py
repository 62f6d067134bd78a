"""Prints the answers of `streams list` and `streams show`."""

import sys
from datetime import datetime

import msgspec
from rich.table import Table

from rankdrift.cli.describe import order
from rankdrift.kafka.state.facts import StreamFacts
from rankdrift.terminal.common import console, plain

_COLUMNS = {
    "partition": "partition",
    "events": "events",
    "items": "items",
    "state": "bytes",
    "reach": "journal_reach",
    "journal": "journal_bytes",
}


def print_list(found: list[StreamFacts], as_json: bool) -> None:
    if as_json:
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(found))
        return
    table = Table("stream", "input", box=None)
    for heading in *_COLUMNS, "":
        table.add_column(heading, justify="right")
    for row in found:
        facts = {key: getattr(row, key) for key in _COLUMNS.values()}
        cells = ["" if value is None else _words(key, value) for key, value in facts.items()]
        notes = ["split"] * row.split + ["rewinding"] * (row.events is None)
        table.add_row(plain(row.stream), row.input, *cells, ", ".join(notes))
    screen = console()
    screen.width = 10_000  # so that a long name cuts no number short
    screen.print(table if found else "No worker has saved a stream yet.")


def print_stream(parts: list[dict[str, object]], as_json: bool) -> None:
    if as_json:
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(parts))
        return
    for details in parts:
        table = Table(show_header=False, box=None)
        for key, value in details.items():
            if value is not None or not key.startswith("journal"):
                table.add_row("state" if key == "bytes" else key, plain(_words(key, value)))
        table.columns[1].overflow = "fold"
        console().print(table, "")


def _words(key: str, value: object) -> str:
    match value:
        case list() if key == "hidden":
            return ", ".join(value) or "none"
        case list():
            return order(value) if key == "ranking" else order(value).replace(" > ", ", ")
        case dict():
            return ", ".join(f"{old} → {new}" for old, new in value.items()) or "none"
        case bool():
            return "yes" if value else "no"
        case int():
            return _size(value) if key.endswith("bytes") else f"{value:,}"
        case float():
            return f"{value:.3g}"
        case datetime():
            return f"{value:%Y-%m-%d %H:%M:%S} UTC"
    return "unknown" if value is None else str(value)


def _size(count: int) -> str:
    return f"{count / 1e6:,.1f} MB" if count >= 1e6 else f"{count / 1e3:.0f} kB"
