"""What a user can say about a file. Whatever is left unset is detected, or asked for."""

# ruff: noqa: RUF009 (`_option` returns a `field` whose default is None)

from dataclasses import dataclass, field, fields
from typing import Any, Literal, get_args

from rankdrift.errors import UsageError
from rankdrift.messages.inputs import Unranked
from rankdrift.settings.sources import Best, Unfinished, check_time_format

Format = Literal["jsonl", "kcat", "preflib", "blt", "csv", "parquet", "xlsx", "pgn"]
Layout = Literal["orderings", "ranks", "long", "pairs"]
NoWinner = Literal["tie", "skip"]

_ORDERS = ("in_order", "unordered", "sort_by_time")
_FOR_EVERY_FORMAT = {"unranked", "stream", "format", "encoding", *_ORDERS}
_TABLES = ["csv", "xlsx", "parquet", "jsonl", "pgn"]
_FORMATS_OF = {
    "separator": ["csv"],
    "no_header": ["csv", "xlsx"],
    "sheet": ["xlsx"],
    "records": ["jsonl"],
}
# The command line checks these too, but a call from Python would not.
_CHOICES = {
    "best": get_args(Best),
    "unfinished": get_args(Unfinished),
    "no_winner": get_args(NoWinner),
}
# A source says where things are, but not how a file spells them.
_SPELLING = {*_FORMATS_OF, "source", "decimal", "time_format", "missing"}


def _option(text: str, metavar: str | None = None) -> Any:
    """Without a `metavar`, the help lists the choices."""
    return field(default=None, metadata={"help": text, "metavar": metavar})


def _switch(text: str) -> Any:
    return field(default=False, metadata={"help": text})


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """One field per command-line flag, with its help. docs/files.md says more."""

    unranked: Unranked | None = _option(
        "Items that a ballot leaves out: unknown (default), or below (top-k)."
    )
    stream: str | None = _option("The stream of events that name none. Default: default.", "NAME")
    format: Format | None = _option("Default: by the file's name and content.")
    encoding: str | None = _option("Such as cp1252. Default: UTF-8 or UTF-16.", "NAME")
    in_order: bool = _switch("The rows are in time order, although the table has no times.")
    unordered: bool = _switch("All rows count alike, although they have times.")
    sort_by_time: bool = _switch("Learn in time order, not in the order of the rows.")

    source: str | None = _option(
        "Map the rows as [sources.NAME] of the settings file does.", "NAME"
    )
    layout: Layout | None = _option(
        "Cells hold items, best first; cells hold each item's rank or score; a row per ballot and "
        "item; sides and their result."
    )
    columns: str | None = _option(
        "The ranking or the sides, as a,b,c or first..last or 'Q1_*'. + joins a team.", "COLUMNS"
    )
    best: Best | None = _option("Which end of the values is best: stars, or places and times.")
    transpose: bool = _switch("Rows are items, and columns are voters.")
    unfinished: Unfinished | None = _option("DNF and the like tie for last (default), or are out.")
    features: str | None = _option("Features, which make each row an example.", "COLUMNS")
    ballot_columns: str | None = _option(
        "Long: rows that agree in these are one ballot.", "COLUMNS"
    )
    item_column: str | None = _option("Long: the item.", "COLUMN")
    rank_column: str | None = _option("Long: its rank, score or time.", "COLUMN")
    team_column: str | None = _option("Long: its team.", "COLUMN")
    team_separator: str | None = _option("Between a team's members in one cell.", "TEXT")
    winner_column: str | None = _option("The winning or best item or side, or tie.", "COLUMN")
    loser_column: str | None = _option("The worst of the items shown.", "COLUMN")
    winner_values: str | None = _option(
        "Pairs: what the winner's column holds, such as 1,0.", "LEFT,RIGHT[,TIE]"
    )
    no_winner: NoWinner | None = _option("Pairs: a row that names no winner.")
    score_columns: str | None = _option("Pairs: each side's score.", "LEFT,RIGHT")
    wins_columns: str | None = _option(
        "Pairs: a row stands for this many games.", "LEFT,RIGHT[,TIES]"
    )
    tie_column: str | None = _option(
        "Pairs: true, or this value, where the game was drawn.", "COLUMN[=VALUE]"
    )
    rows_per_game: int | None = _option("Pairs: 2 if each game is listed from both sides.", "1|2")
    covariate: list[str] | None = _option(
        "Each side's value of what sways a vote but is not merit. May be repeated.",
        "NAME=LEFT,RIGHT",
    )
    stream_column: str | None = _option("The stream's name.", "COLUMN")
    time_column: str | None = _option("The event's time.", "COLUMN")
    weight_column: str | None = _option("The ballot's importance.", "COLUMN")
    count_column: str | None = _option("How many equal ballots the row stands for.", "COLUMN")
    id_column: str | None = _option("The event's id; repeats are dropped.", "COLUMN")
    voter_column: str | None = _option(
        "Who cast the ballot; bounds one account's influence.", "COLUMN"
    )
    home_column: str | None = _option("The item that had the side's advantage.", "COLUMN")

    sheet: str | None = _option("Of a spreadsheet. Default: the first visible one.", "NAME")
    records: str | None = _option("JSON: the key that holds the list of records.", "KEY")
    separator: str | None = _option("CSV: between cells; one character, tab or space.", "CHAR")
    item_separator: str | None = _option(
        "Between the items of a ranking in one cell, such as '>'.", "TEXT"
    )
    no_header: bool = _switch("The first row is data; columns are called 1, 2, ...")
    decimal: Literal["point", "comma"] | None = _option("The decimal mark.")
    time_format: str | None = _option(
        "dmy, mdy, s, ms, us, ns, excel, or a strptime pattern.", "FORMAT"
    )
    missing: str | None = _option("Cells that mean no answer, such as 0,skipped.", "TEXTS")
    zero_based: bool = _switch("Rank 0 is the best.")

    def covariates(self) -> dict[str, str]:
        """The columns of each covariate, by its name."""
        given = self.covariate or []
        named = {name.strip(): of for name, _, of in (text.partition("=") for text in given)}
        if not (all(named) and all(named.values()) and len(named) == len(given)):
            raise UsageError("--covariate takes NAME=LEFT,RIGHT, with each name once")
        return named

    def stated_values(self) -> list[str]:
        values = [value.strip() for value in (self.winner_values or "").split(",")]
        if not 2 <= len(values) <= 3:
            raise UsageError("--winner-values takes LEFT,RIGHT or LEFT,RIGHT,TIE")
        return values

    def says_long(self) -> bool:
        long = self.item_column, self.rank_column, self.ballot_columns, self.team_column
        return self.layout == "long" or any(long)

    def says_where(self) -> bool:
        """Whether a flag says where the rankings are, or in which layout."""
        results = self.winner_column, self.loser_column, self.score_columns, self.wins_columns
        others = self.layout, self.columns, self.features, self.item_separator
        return self.says_long() or any(results) or any(others)

    def needs_time(self) -> bool:
        return bool(self.time_column or self.sort_by_time)

    def table_flags(self) -> list[str]:
        """The fields that are set and only mean something for a table."""
        given = (f.name for f in fields(self) if getattr(self, f.name) != f.default)
        return [name for name in given if name not in _FOR_EVERY_FORMAT]

    def check(self, file_format: Format) -> None:
        """Refuse the flags that would have no effect."""
        for name in self.table_flags():
            if file_format not in _FORMATS_OF.get(name, _TABLES):
                meant = " or ".join(_FORMATS_OF.get(name, ["tables"]))
                raise UsageError(f"is read as {file_format}, and {flag(name)} is for {meant}")
            if self.source and name not in _SPELLING:
                raise UsageError(f"--source says where everything is: leave out {flag(name)}")
        if self.rows_per_game not in (None, 1, 2):
            raise UsageError("--rows-per-game takes 1 or 2")
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise UsageError(f"{flag(name)} takes {' or '.join(choices)}")
        if self.in_order and (self.unordered or self.sort_by_time):
            other = "--unordered" if self.unordered else "--sort-by-time"
            raise UsageError(f"pass --in-order or {other}, not both")
        if file_format == "kcat" and (self.unordered or self.sort_by_time):
            raise UsageError("is a dump, which is learned in the order of its offsets")
        try:
            check_time_format("--time-format", self.time_format)
        except ValueError as error:
            raise UsageError(str(error)) from None


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
