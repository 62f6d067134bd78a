"""What a user can say about a file. Whatever is left unset is detected, or asked for."""

from dataclasses import dataclass, fields
from typing import Literal

from rankdrift.messages.inputs import Unranked

Format = Literal["jsonl", "kcat", "preflib", "csv"]
Layout = Literal["orderings", "ranks", "long", "pairs"]

_FOR_EVERY_FORMAT = {"unranked", "stream", "format", "encoding"}


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """One field per command-line flag. docs/files.md describes them."""

    unranked: Unranked | None = None
    stream: str | None = None
    format: Format | None = None
    encoding: str | None = None

    layout: Layout | None = None
    columns: str | None = None
    features: str | None = None
    ballot_columns: str | None = None
    item_column: str | None = None
    rank_column: str | None = None
    winner_column: str | None = None
    stream_column: str | None = None
    time_column: str | None = None
    weight_column: str | None = None
    count_column: str | None = None
    id_column: str | None = None

    separator: str | None = None
    item_separator: str | None = None
    no_header: bool = False
    decimal: Literal["point", "comma"] | None = None
    time_format: str | None = None
    missing: str | None = None
    zero_based: bool = False

    def csv_flags(self) -> list[str]:
        """The flags that are set and only mean something for a CSV file."""
        return [
            flag(field.name)
            for field in fields(self)
            if field.name not in _FOR_EVERY_FORMAT and getattr(self, field.name) != field.default
        ]


def flag(field: str) -> str:
    return "--" + field.replace("_", "-")
