"""Refuses a reading of a table that is probably wrong, and warns of a doubtful one."""

from contextlib import suppress
from unicodedata import normalize

from rankdrift.errors import UsageError
from rankdrift.files.options import FileOptions, flag
from rankdrift.files.problems import Problems
from rankdrift.files.questions import AmbiguousError, answer
from rankdrift.files.sampling import SAMPLE_ROWS
from rankdrift.files.tables.find_long import ballots_of
from rankdrift.files.tables.find_sides import opponents
from rankdrift.files.tables.table import Table
from rankdrift.mapping.cells import Cells
from rankdrift.mapping.errors import BadRowError, quoted
from rankdrift.mapping.games import Scores
from rankdrift.mapping.layouts import CastVotes, Lists, Ranks, is_mark
from rankdrift.mapping.long import Long
from rankdrift.mapping.numbers import is_number
from rankdrift.mapping.plan import Mapping
from rankdrift.mapping.text import LONGEST_NAME, words
from rankdrift.mapping.verdicts import SIDES
from rankdrift.messages.inputs import NO_LIMITS, flatten_ranking
from rankdrift.messages.rejections import BadRecordError

_LAYOUT_NAMES = {Lists: "orderings", CastVotes: "orderings"}
_FLAGS_OF_LAYOUTS = {
    "item_separator": ("orderings", "pairs"),
    **dict.fromkeys(["features", "transpose"], ("orderings", "ranks")),
    "columns": ("orderings", "ranks", "pairs"),
    "team_separator": ("orderings", "long", "pairs"),
    "best": ("ranks", "long", "pairs"),
    **dict.fromkeys(["winner_column", "loser_column", "winner_values"], ("long", "pairs")),
    **dict.fromkeys(["score_columns", "wins_columns"], ("pairs",)),
    "tie_column": ("orderings", "pairs"),
    **dict.fromkeys(["no_winner", "rows_per_game"], ("pairs",)),
    **dict.fromkeys(["item_column", "rank_column", "ballot_columns", "team_column"], ("long",)),
}
_LAYOUT_ANSWERS = [
    answer("cells hold items, best first", layout="orderings"),
    answer("cells hold each item's rank or score", layout="ranks"),
]


def check_header(table: Table, options: FileOptions) -> None:
    """A first row whose cells recur as data is a ballot, and must not be lost as a header."""
    if table.typed:
        return
    if options.no_header:
        if not options.says_where():
            doubt = "--no-header needs --layout, as no names tell what the columns hold"
            numbers = table.is_numeric(len(table.header) - 1)
            raise AmbiguousError(doubt, _LAYOUT_ANSWERS[:: -1 if numbers else 1])
        return
    names = [name for name in table.header if name]
    data = {cell for _, cells in table.sample for cell in cells}
    counting = [name for name in names if name.isdigit()]
    if counting and counting == [str(n + 1) for n in range(len(counting))]:
        return
    recurring = sum(name in data or (is_number(name) and not name.isdigit()) for name in names)
    duels = table.named("winner|result") or options.winner_column
    if 2 * recurring > len(names) and not duels:
        doubt = f"line {table.header_line} looks like data, not a header"
        raise AmbiguousError(doubt, [answer("it is data", no_header=True)])


def check_flags(options: FileOptions, mapping: Mapping, *, games: bool) -> None:
    """A flag that would have no effect is a misunderstanding."""
    layout = mapping.layout
    name = "pairs" if games else _LAYOUT_NAMES.get(type(layout), type(layout).__name__.lower())
    for option, layouts in _FLAGS_OF_LAYOUTS.items():
        if getattr(options, option) and name not in layouts:
            raise UsageError(f"{flag(option)} does not go with the layout {name}")
    if options.layout not in (None, name):
        raise UsageError(f"--layout {options.layout} does not go with flags of the layout {name}")
    valued = isinstance(layout, Ranks | Scores) or (
        isinstance(layout, Long) and layout.rank is not None
    )
    if "tie" in mapping.roles and not mapping.sides:
        raise UsageError("--tie-column needs a column for each side")
    if options.best == "lowest" and not valued:
        raise UsageError("holds winners, and no values for --best to put in order: leave it out")
    if games and options.unranked == "below":
        raise UsageError("holds pairs, which are not top-k lists: leave out --unranked below")
    for option in ("weight_column", "voter_column", "home_column", "team_separator", "covariate"):
        if mapping.features and getattr(options, option):
            raise UsageError(f"{flag(option)} is for ballots, and features make examples")


def check_result(table: Table, mapping: Mapping) -> None:
    """Refuse a reading under which most of the sample compares nothing. It is then not offered."""
    if isinstance(layout := mapping.layout, Long):
        ballots = [[(0, cells) for cells in rows] for rows in ballots_of(table, layout.ballot)]
    else:
        ballots = [[row] for row in table.sample]
    sizes = []
    for rows in ballots[:200]:
        with suppress(BadRowError, BadRecordError):
            sizes.append(len(flatten_ranking(mapping.ranking(rows), NO_LIMITS).ordering))
    # The sample of a long table that is sorted by item has only the start of each ballot.
    alone = max(sizes, default=0) < 2 and len(table.sample) < SAMPLE_ROWS and not mapping.unranked
    if alone or 2 * len(sizes) < len(ballots[:200]):
        raise UsageError("most of its rows hold no ballot")


def describes_a_duel(table: Table, layout: Lists | Ranks, taken: set[int]) -> bool:
    """Whether the supposed items are the sides, such as A and B, of a duel in other columns."""
    items: set[str] = set()
    for row in table.sample[:200]:
        with suppress(BadRowError, BadRecordError):
            ranking = layout.ranking([row], Cells(table.missing, zero_based=True))
            items.update(map(words, flatten_ranking(ranking, NO_LIMITS).ordering))
    sides = any(set(pair) <= {word for item in items for word in item.split()} for pair in SIDES)
    return (len(items) <= 2 or (sides and len(items) <= 6)) and bool(
        opponents(table, {*taken, *layout.columns})
    )


def check_spelling(table: Table, mapping: Mapping, problems: Problems) -> None:
    layout = mapping.layout
    columns = [layout.item] if isinstance(layout, Long) else mapping.sides
    spellings: dict[str, str] = {}
    for item in dict.fromkeys(item for column in columns for item in table.cells(column)):
        other = spellings.setdefault(
            normalize("NFKC", item[:LONGEST_NAME]).casefold().rstrip("."), item
        )
        if other != item and not (isinstance(layout, CastVotes) and is_mark(item)):
            problems.once("spelling", f"{quoted(other)} and {quoted(item)} count as two items")
