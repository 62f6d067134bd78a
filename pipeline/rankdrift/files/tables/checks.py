"""Refuses a reading of a table that is probably wrong, and warns of a doubtful one."""

from unicodedata import normalize

from rankdrift.errors import UsageError
from rankdrift.files.options import FileOptions, flag
from rankdrift.files.problems import Problems
from rankdrift.files.tables.table import Table
from rankdrift.mapping.duels import Pairs, Scores
from rankdrift.mapping.errors import quoted
from rankdrift.mapping.layouts import CastVotes, Lists, Long, Ranks, is_mark
from rankdrift.mapping.numbers import is_number, to_rank
from rankdrift.mapping.plan import Layout, Mapping
from rankdrift.mapping.text import LONGEST_NAME

_LAYOUT_NAMES = {Lists: "orderings", CastVotes: "orderings"}
_FLAGS_OF_LAYOUTS = {
    "features": ("orderings", "ranks"),
    "item_separator": ("orderings",),
    "columns": ("orderings", "ranks", "pairs"),
    **dict.fromkeys(["winner_column", "winner_values", "score_columns"], ("pairs",)),
    **dict.fromkeys(["item_column", "rank_column", "ballot_columns"], ("long",)),
}


def check_header(table: Table, options: FileOptions) -> None:
    """A first row whose cells recur as data is a ballot, and must not be lost as a header."""
    if table.typed:
        return
    if options.no_header:
        if not options.layout and not options.item_separator:
            raise UsageError("--no-header needs --layout, as no names tell what the columns hold")
        return
    names = [name for name in table.header if name]
    data = {cell for _, cells in table.sample for cell in cells}
    counting = [name for name in names if name.isdigit()]
    if counting and counting == [str(n + 1) for n in range(len(counting))]:
        return
    recurring = sum(name in data or (is_number(name) and not name.isdigit()) for name in names)
    duels = table.named("winner|result") or options.winner_column
    if 2 * recurring > len(names) and not duels:
        raise UsageError(
            f"line {table.header_line} looks like data, not a header. Pass --no-header, with "
            "--layout orderings if cells hold items, best first, or --layout ranks if they hold "
            "each item's rank"
        )


def check_flags(options: FileOptions, mapping: Mapping, duels: bool, problems: Problems) -> None:
    """A flag that would have no effect is a misunderstanding."""
    kind = type(mapping.layout)
    name = "pairs" if duels else _LAYOUT_NAMES.get(kind, kind.__name__.lower())
    for option, layouts in _FLAGS_OF_LAYOUTS.items():
        if getattr(options, option) and name not in layouts:
            raise UsageError(f"{flag(option)} does not go with the layout {name}")
    if options.layout not in (None, name):
        raise UsageError(f"--layout {options.layout} does not go with flags of the layout {name}")
    if duels and options.unranked == "below":
        raise UsageError("holds pairs, which are not top-k lists: leave out --unranked below")
    for role in ("weight", "voter", "home") if mapping.features else ():
        if role in mapping.roles:
            raise UsageError(f"examples have no {role}: leave out --{role}-column")
    if "count" in mapping.roles and "id" in mapping.roles:
        raise UsageError("copies that share an id are dropped as repeats: leave out --id-column")
    if mapping.features and options.unranked == "below":
        problems.once("unranked", "holds examples, and --unranked applies to ballots only")


def check_zeros(table: Table, options: FileOptions, layout: Layout) -> None:
    if options.zero_based or not isinstance(layout, Ranks | Long):
        return
    columns = layout.columns if isinstance(layout, Ranks) else [layout.rank]
    zeros = [
        line
        for line, cells in table.sample
        if any(cells[c] not in table.missing and to_rank(cells[c]) == 0 for c in columns)
    ]
    # A stray zero costs only its row.
    if len(zeros) > max(1, len(table.sample) // 100):
        raise UsageError(
            f"line {zeros[0]} has a rank of 0. Pass --zero-based if 0 is the best rank, or "
            "--missing 0 if it means unranked"
        )


def check_spelling(table: Table, layout: Layout, problems: Problems) -> None:
    if isinstance(layout, Ranks | Lists):
        return
    columns = [layout.item] if isinstance(layout, Long) else layout.columns
    columns = columns[:2] if isinstance(layout, Pairs | Scores) else columns
    spellings: dict[str, str] = {}
    for item in dict.fromkeys(item for column in columns for item in table.cells(column)):
        other = spellings.setdefault(
            normalize("NFKC", item[:LONGEST_NAME]).casefold().rstrip("."), item
        )
        if other != item and not (isinstance(layout, CastVotes) and is_mark(item)):
            problems.once("spelling", f"{quoted(other)} and {quoted(item)} count as two items")
