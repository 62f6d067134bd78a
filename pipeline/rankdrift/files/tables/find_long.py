"""Finds the layout with one row per ballot and item, as in race results."""

from rankdrift.errors import UsageError
from rankdrift.files.options import FileOptions
from rankdrift.files.tables.table import Table
from rankdrift.mapping.layouts import Long
from rankdrift.mapping.numbers import to_rank

_RANK = r"((finish|finishing|final) )?(rank|ranking|position|pos|place|placing|placement)|finish"
_ITEM = (
    r"(item|candidate|alternative|option|product|driver|rider|runner|horse|athlete|player|team"
    r"|competitor|contestant|model)( id| name)?"
)
_BALLOT = (
    r"(ballot|voter|pollster|respondent|response|participant|user|judge|race|grand prix|heat|stage"
    r"|event|match|game|contest|session|query|question|season|year|round|week)( id| name| no)?"
)


def find_long(
    table: Table, options: FileOptions, time: int | None, stream: int | None
) -> Long | None:
    asked = options.layout == "long" or any(
        (options.item_column, options.rank_column, options.ballot_columns)
    )
    ranks, items = table.named(_RANK), table.named(_ITEM) or table.named("name")
    ranks = [c for c in ranks if any(to_rank(cell) is not None for cell in table.cells(c))]
    if not asked and (options.layout or options.columns or not ranks):
        return None
    if not asked and not items and len(table.named(r".*\d.*")) > 1:
        return None  # `position` may be a voter's job title, beside numbered columns.
    rank = table.choose(options.rank_column, "--rank-column", ranks, "each item's rank")
    item = table.choose(options.item_column, "--item-column", items, "the items")
    if options.ballot_columns:
        ballot = table.columns(options.ballot_columns, "--ballot-columns")
    else:
        ballot = _ballot_columns(table, item, rank, time, stream)
    return Long(ballot, item, rank)


def _ballot_columns(
    table: Table, item: int, rank: int, time: int | None, stream: int | None
) -> list[int]:
    def distinct(columns: list[int]) -> int:
        keys = columns if stream is None else [*columns, stream]
        return len({tuple(cells[column] for column in keys) for _, cells in table.sample})

    def separates(columns: list[int]) -> bool:
        """Whether the ballots that these columns make seldom list an item twice."""
        return bool(columns) and distinct([*columns, item]) >= 0.8 * len(table.sample)

    named = [column for column in table.named(_BALLOT) if column not in (item, rank)]
    if not named and distinct(ids := table.named("id")) < len(table.sample):
        named = ids
    # The time is a part of the key unless it splits ballots that the names already tell apart.
    if time is not None and not (separates(named) and distinct([*named, time]) > distinct(named)):
        named = sorted({*named, time})
    if not separates(named) or (
        distinct(named) == len(table.sample) and len(set(table.cells(item))) > 1
    ):
        raise UsageError(
            "has one row per ballot and item, but which rows make one ballot? Pass "
            f"--ballot-columns with some of {table.choices()}"
        )
    return named
