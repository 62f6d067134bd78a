"""Prints the answers of `streams list` and `streams show`."""

import sys
from datetime import datetime

import msgspec
from rich.table import Table

from rankdrift.cli.describe import order
from rankdrift.kafka.state.facts import StreamFacts
from rankdrift.terminal.common import console, plain


def print_list(found: list[StreamFacts], as_json: bool) -> None:
    if as_json:
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(found))
        return
    table = Table("stream", "input", box=None)
    for heading in "partition", "events", "items", "state", "":
        table.add_column(heading, justify="right")
    table.columns[0].overflow = "fold"
    for row in found:
        numbers = [f"{number:,}" for number in (row.partition, row.events, row.items)]
        table.add_row(plain(row.stream), row.input, *numbers, _size(row.bytes), "split" * row.split)
    console().print(table if found else "No worker has saved a stream yet.")


def print_stream(parts: list[dict[str, object]], as_json: bool) -> None:
    if as_json:
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(parts))
        return
    for details in parts:
        table = Table(show_header=False, box=None)
        for key, value in details.items():
            table.add_row(key.replace("bytes", "state"), plain(_words(key, value)))
        table.columns[1].overflow = "fold"
        console().print(table, "")


def _words(key: str, value: object) -> str:
    match value:
        case list():
            return order(value) if key == "ranking" else order(value).replace(" > ", ", ")
        case bool():
            return "yes" if value else "no"
        case int():
            return _size(value) if key == "bytes" else f"{value:,}"
        case float():
            return f"{value:.3g}"
        case datetime():
            return f"{value:%Y-%m-%d %H:%M:%S} UTC"
    return "unknown" if value is None else str(value)


def _size(count: int) -> str:
    return f"{count / 1e6:,.1f} MB" if count >= 1e6 else f"{count / 1e3:.0f} kB"
