"""What a user can say about a file. Whatever is left unset is detected, or asked for."""

from dataclasses import dataclass, fields
from typing import Literal

from rankdrift.errors import UsageError
from rankdrift.messages.inputs import Unranked
from rankdrift.settings.sources import check_time_format

Format = Literal["jsonl", "kcat", "preflib", "csv", "parquet", "xlsx"]
Layout = Literal["orderings", "ranks", "long", "pairs"]

_FOR_EVERY_FORMAT = {"unranked", "stream", "format", "encoding", "unordered", "sort_by_time"}
_FORMATS_OF = {"separator": ["csv"], "no_header": ["csv", "xlsx"], "sheet": ["xlsx"]}
# A source says where things are, but not how a file spells them.
_SPELLING = {*_FORMATS_OF, "source", "decimal", "time_format", "missing"}


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """One field per command-line flag. docs/files.md describes them."""

    unranked: Unranked | None = None
    stream: str | None = None
    format: Format | None = None
    encoding: str | None = None
    unordered: bool = False
    sort_by_time: bool = False

    source: str | None = None
    layout: Layout | None = None
    columns: str | None = None
    features: str | None = None
    ballot_columns: str | None = None
    item_column: str | None = None
    rank_column: str | None = None
    winner_column: str | None = None
    winner_values: str | None = None
    score_columns: str | None = None
    stream_column: str | None = None
    time_column: str | None = None
    weight_column: str | None = None
    count_column: str | None = None
    id_column: str | None = None
    voter_column: str | None = None
    home_column: str | None = None

    sheet: str | None = None
    separator: str | None = None
    item_separator: str | None = None
    no_header: bool = False
    decimal: Literal["point", "comma"] | None = None
    time_format: str | None = None
    missing: str | None = None
    zero_based: bool = False

    def table_flags(self) -> list[str]:
        """The fields that are set and only mean something for a table."""
        return [
            field.name
            for field in fields(self)
            if field.name not in _FOR_EVERY_FORMAT and getattr(self, field.name) != field.default
        ]

    def check(self, file_format: Format) -> None:
        """Refuse the flags that would have no effect."""
        for name in self.table_flags():
            if file_format not in _FORMATS_OF.get(name, ["csv", "xlsx", "parquet", "jsonl"]):
                meant = " or ".join(_FORMATS_OF.get(name, ["tables"]))
                raise UsageError(f"is read as {file_format}, and {flag(name)} is for {meant}")
            if self.source and name not in _SPELLING:
                raise UsageError(f"--source says where everything is: leave out {flag(name)}")
        if file_format == "kcat" and (self.unordered or self.sort_by_time):
            raise UsageError("is a dump, which is learned in the order of its offsets")
        try:
            check_time_format("--time-format", self.time_format)
        except ValueError as error:
            raise UsageError(str(error)) from None


def flag(field: str) -> str:
    return "--" + field.replace("_", "-")
